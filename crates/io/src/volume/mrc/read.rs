//! Opens an MRC file of any age.

use std::path::Path;

use tiepoint_image::Header;

use super::extended::Extended;
use super::{HEADER_BYTES, Record, field, permuted};
use crate::image::{Number, Raw};
use crate::problem::{Problem, Reading, open_file};
use crate::shared_file::SharedFile;
use crate::volume::Stack;

const IMOD_STAMP: u32 = 1_146_047_817;
const USUAL_AXES: [usize; 3] = [0, 1, 2];
const MODES: [u32; 9] = [0, 1, 2, 3, 4, 6, 12, 16, 101];

struct Mrc {
    file: SharedFile,
    length: u64,
    header: Vec<u8>,
    big_endian: bool,
}

impl Mrc {
    /// Old files have no mark, and many a machine stamp is wrong. So the numbers show both the format and the order.
    fn recognise(path: &Path) -> Reading<Self> {
        let (file, length) = open_file(path)?;
        let (file, mut header) = (SharedFile::new(file), vec![0; HEADER_BYTES.min(length as usize)]);
        file.read_at(0, &mut header)?;
        let words = |big_endian| {
            let starts = (field::SIZE..=field::MODE).step_by(4).chain((field::AXES..field::LEAST).step_by(4));
            starts.map(|at| Record { bytes: &header, big_endian }.word(at)).collect::<Vec<_>>()
        };
        let weight =
            |big_endian| words(big_endian).iter().map(|word| word.checked_ilog2().unwrap_or(0)).sum::<u32>();
        let big_endian = weight(true) < weight(false);
        let words = words(big_endian);
        let plausible = words[..3].iter().all(|size| (1..1 << 24).contains(size))
            && MODES.contains(&words[3])
            && words[4..].iter().all(|&axis| axis <= 3);
        match plausible || header.get(field::MAP..field::MAP + 3) == Some(b"MAP") && header.contains(&0) {
            true => Ok(Self { file, length, header, big_endian }),
            false => {
                Err(Problem::Mistyped("is not an MRC, TIFF or NPY stack; convert it to one of these".into()))
            }
        }
    }
}

/// Whether the file has the header of an MRC file.
pub fn is_mrc(path: &Path) -> bool {
    Mrc::recognise(path).is_ok_and(|mrc| !crate::image::is_image(&mrc.header))
}

pub fn open(path: &Path) -> Reading<Stack> {
    let Mrc { file, length, header, big_endian } = Mrc::recognise(path)?;
    if header.len() < HEADER_BYTES {
        return Err(Problem::CutShort);
    }
    let header = Record { bytes: &header, big_endian };
    let [width, height, count] = [0, 4, 8].map(|at| header.word(field::SIZE + at) as usize);
    let (number, offset) =
        (number(header)?, HEADER_BYTES as u64 + u64::from(header.word(field::EXTENDED_BYTES)));
    let image = Header::new([width, height], 1, number.widest());
    let first = Raw { path: path.to_owned(), file: file.clone(), offset, number, big_endian, header: image };
    let (mut sections, axes) = (first.clone().stack(count, length)?, axes(header)?);
    if axes != USUAL_AXES {
        let mut size = [0; 3];
        axes.iter().zip([width, height, count]).for_each(|(&axis, length)| size[axis] = length);
        sections = permuted::sections(first, size, axes);
    }
    let Extended { angles, pixel_size, old_fei } = Extended::read(&file, header, sections.len())?;
    // Unlike the size, the cell and its sampling are given along x, y and z in any file.
    let spacing = header.single(field::CELL) / f64::from(header.word(field::SAMPLING));
    let [spacing, pixel_size] =
        [spacing, pixel_size].map(|size| Some(size).filter(|size| *size > 0.0 && size.is_finite()));
    Ok(Stack { sections, angles, pixel_size: true_pixel_size(spacing, pixel_size, old_fei) })
}

/// Which of x, y and z, as 0, 1 and 2, the columns, rows and sections run along: MAPC, MAPR and MAPS.
fn axes(header: Record) -> Reading<[usize; 3]> {
    let stated = [0, 4, 8].map(|at| (header.word(field::AXES + at) as i32).unsigned_abs() as usize);
    match stated {
        _ if (1..=3).all(|axis| stated.contains(&axis)) => Ok(stated.map(|axis| axis - 1)),
        // Some programs do not fill them in.
        [a, b, c] if a == b && b == c => Ok(USUAL_AXES),
        [a, b, c] => {
            Err(Problem::damaged(format!("its axis order is {a}, {b}, {c}, not an order of 1, 2 and 3")))
        }
    }
}

fn number(header: Record) -> Reading<Number> {
    // The standard's bytes are signed. IMOD's are not unless a flag says so, nor are those of older programs.
    let unsigned_bytes = match header.word(field::IMOD_STAMP) {
        IMOD_STAMP => header.word(field::IMOD_FLAGS) & 1 == 0,
        _ => header.single(field::GREATEST) > 127.0,
    };
    Ok(match header.word(field::MODE) {
        0 if unsigned_bytes => Number::Unsigned(1),
        0 => Number::Signed(1),
        1 => Number::Signed(2),
        2 => Number::Float(4),
        6 => Number::Unsigned(2),
        12 => Number::Float(2),
        mode => {
            return Err(Problem::unsupported(format!("MRC mode {mode}"), "save it in mode 0, 1, 2, 6 or 12"));
        }
    })
}

/// FEI's older programs measure the cell in the camera's pixels, so a spacing may be a binning, not ångströms.
fn true_pixel_size(spacing: Option<f64>, of_camera: Option<f64>, old_fei: bool) -> Option<f64> {
    let is_whole = |value: f64| value > 0.5 && (value - value.round()).abs() < 1e-3;
    match (spacing, of_camera) {
        (Some(binning), Some(size))
            if binning == 1.0 || old_fei && is_whole(binning) && !is_whole(binning / size) =>
        {
            Some(binning * size)
        }
        _ => spacing.or(of_camera),
    }
}
