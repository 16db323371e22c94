use std::io::Cursor;

use rand::Rng;
use tiepoint_core::{Result, seeded_rng};
use tiepoint_image::with_samples;
use tiepoint_io::{Stack, open_stack, write_mrc};
use tiepoint_scene::Volume;
use tiff::encoder::{Compression, TiffEncoder, colortype::Gray16};

use crate::folder::{Folder, assert_refused};

/// Three sections of 4 x 2 values.
struct Mrc {
    bytes: Vec<u8>,
    big_endian: bool,
}

impl Mrc {
    fn new(mode: i32, big_endian: bool, extended: usize) -> Self {
        let mut mrc = Self { bytes: vec![0; 1024 + extended], big_endian };
        for (at, word) in
            [(0, 4), (4, 2), (8, 3), (12, mode), (28, 4), (64, 1), (68, 2), (72, 3), (92, extended as i32)]
        {
            mrc.put(at, &word.to_le_bytes());
        }
        for value in 0..24 {
            let (value, at) = (if mode == 6 { value } else { value - 5 }, mrc.bytes.len());
            match mode {
                0 => mrc.put(at, &[value as u8]),
                1 | 6 => mrc.put(at, &(value as i16).to_le_bytes()),
                12 => mrc.put(at, &half::f16::from_f32(value as f32).to_le_bytes()),
                _ => mrc.put(at, &(value as f32).to_le_bytes()),
            }
        }
        mrc
    }

    fn put(&mut self, at: usize, little: &[u8]) {
        self.bytes.resize(self.bytes.len().max(at + little.len()), 0);
        self.bytes[at..][..little.len()].copy_from_slice(little);
        if self.big_endian {
            self.bytes[at..][..little.len()].reverse();
        }
    }
}

fn open(bytes: &[u8]) -> Result<Stack> {
    open_stack(&Folder::new().file("stack", bytes), 0)
}

fn values(stack: &Stack) -> Vec<f64> {
    let images = stack.sections.iter().map(|section| section.read(section.header().rect()).unwrap());
    images.flat_map(|image| with_samples!(image.samples(), values => values.iter().map(|&value| Into::<f64>::into(value)).collect::<Vec<_>>())).collect()
}

fn counting(first: i32) -> Vec<f64> {
    (first..first + 24).map(f64::from).collect()
}

#[test]
fn every_mode_reads_in_either_byte_order() {
    for (mode, big_endian) in [0, 1, 2, 6, 12].into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
        let stack = open(&Mrc::new(mode, big_endian, 100).bytes).unwrap();
        assert_eq!(values(&stack), counting(if mode == 6 { 0 } else { -5 }), "{mode}");
        assert!(
            stack.sections[0].header().size == [4, 2] && stack.angles.is_none() && stack.pixel_size.is_none()
        );
    }
    let mut imod = Mrc::new(0, false, 0);
    imod.put(152, b"IMOD");
    assert_eq!(values(&open(&imod.bytes).unwrap())[0], 251.0);
    imod.put(156, &[1]);
    assert_eq!(values(&open(&imod.bytes).unwrap())[0], -5.0);
}

#[test]
fn extended_headers_give_the_angles_and_the_pixel_size() {
    let angles = [-60.5, 0.0, 12.25];
    let with = |big_endian,
                kind: &[u8],
                [integers, reals]: [i16; 2],
                cell: f32,
                step: usize,
                record: &dyn Fn(&mut Mrc, usize, f64)| {
        let mut mrc = Mrc::new(1, big_endian, 5 * step);
        mrc.bytes[104..][..kind.len()].copy_from_slice(kind);
        mrc.put(128, &integers.to_le_bytes());
        mrc.put(130, &reals.to_le_bytes());
        mrc.put(40, &cell.to_le_bytes());
        (0..3).for_each(|section| record(&mut mrc, 1024 + section * step, angles[section]));
        let stack = open(&mrc.bytes).unwrap();
        assert!(stack.angles.as_deref() == Some(&angles) && values(&stack) == counting(-5));
        (stack.pixel_size.unwrap() * 100.0).round() / 100.0
    };
    for big_endian in [false, true] {
        let serialem = |mrc: &mut Mrc, at, angle| mrc.put(at, &((100.0 * angle) as i16).to_le_bytes());
        assert_eq!(with(big_endian, b"", [8, 1 + 4 + 8], 10.0, 8, &serialem), 2.5);
        let agard = |mrc: &mut Mrc, at, angle| mrc.put(at + 8, &(angle as f32).to_le_bytes());
        assert_eq!(with(big_endian, b"AGAR", [2, 1], 10.0, 12, &agard), 2.5);
    }
    let old_fei = |mrc: &mut Mrc, at, angle| {
        mrc.put(at, &(angle as f32).to_le_bytes());
        mrc.put(at + 44, &3.3e-10f32.to_le_bytes());
    };
    assert_eq!([4.0, 8.0, 26.4].map(|cell| with(false, b"", [0, 32], cell, 128, &old_fei)), [3.3, 6.6, 6.6]);
    let fei = |mrc: &mut Mrc, at, angle: f64| {
        mrc.put(at, &768i32.to_le_bytes());
        mrc.put(at + 100, &angle.to_le_bytes());
        mrc.put(at + 156, &1.7e-10f64.to_le_bytes());
    };
    assert_eq!([0.0, 40.0].map(|cell| with(false, b"FEI1", [0, 0], cell, 768, &fei)), [1.7, 10.0]);
}

#[test]
fn damaged_files_are_refused_and_never_panic() {
    let sound = Mrc::new(2, false, 384).bytes;
    let with = |at: usize, word: i32| open(&[&sound[..at], &word.to_le_bytes(), &sound[at + 4..]].concat());
    assert_refused(open(&sound[..sound.len() - 1]), "truncated");
    assert_refused(open(&sound[..500]), "truncated");
    assert_refused(with(92, -1), "truncated");
    assert_refused(with(8, 100_000), "limit of 1 to 16384");
    assert_refused(with(12, 4), "mode 4");
    assert_refused(open(b"-60\n-58\n-56\n"), "is not an MRC");
    let mut rng = seeded_rng(1);
    for _ in 0..500 {
        let mut bytes = sound.clone();
        for at in [
            rng.random_range(0..16),
            rng.random_range(92..108),
            rng.random_range(128..132),
            rng.random_range(128..132),
        ] {
            bytes[at] = if rng.random() { rng.random::<u8>() >> rng.random_range(0..8) } else { bytes[at] };
        }
        assert!(open(&bytes).map_or(true, |stack| !values(&stack).is_empty()));
    }
}

#[test]
fn tiff_pages_and_npy_planes_are_stacks() {
    let (mut tiff, all) = (Vec::new(), (0..24).collect::<Vec<u16>>());
    let mut encoder =
        TiffEncoder::new(Cursor::new(&mut tiff)).unwrap().with_compression(Compression::Packbits);
    all.chunks(8).for_each(|page| encoder.write_image::<Gray16>(4, 2, page).unwrap());
    let header = format!("{:117}\n", "{'descr': '<u2', 'fortran_order': False, 'shape': (3, 2, 4), }");
    let npy = [&b"\x93NUMPY\x01\x00\x76\x00"[..], header.as_bytes(), bytemuck::cast_slice(&all)].concat();
    for bytes in [tiff, npy] {
        let stack = open(&bytes).unwrap();
        assert!(values(&stack) == counting(0) && stack.sections[2].header().size == [4, 2]);
        assert_refused(open(&bytes[..bytes.len() - 20]), "truncated");
    }
}

fn write(folder: &Folder, name: &str, slabs: &[usize]) -> Vec<u8> {
    let value = |x: usize, y: usize, z: usize| (20 * z + 4 * y + x) as f32 / 8.0 - 1.0;
    let written = write_mrc(&folder.output(name), [4, 5, 3], Some(6.5), |file| {
        slabs.windows(2).try_for_each(|ends| {
            let rows =
                (0..3).flat_map(|z| (ends[0]..ends[1]).map(move |y| [0, 1, 2, 3].map(|x| value(x, y, z))));
            file.add(&Volume::new([4, ends[1] - ends[0], 3], rows.flatten().collect())?)
        })
    });
    written.unwrap().0.commit().unwrap();
    std::fs::read(folder.path(name)).unwrap()
}

#[test]
fn slabs_give_the_file_of_the_whole() {
    let folder = Folder::new();
    let whole = write(&folder, "a.mrc", &[0, 5]);
    assert_eq!(whole, write(&folder, "b.REC", &[0, 2, 3, 5]));
    let stack = open(&whole).unwrap();
    assert_eq!(values(&stack), (0..60).map(|at| f64::from(at) / 8.0 - 1.0).collect::<Vec<_>>());
    assert_eq!(stack.pixel_size, Some(6.5));
    assert!(write_mrc(&folder.output("c.mrc"), [4, 5, 3], None, |_| Ok(())).is_err());
}

#[test]
#[cfg_attr(not(mrcfile_tests), ignore = "needs Python's mrcfile")]
fn mrcfile_validates_what_we_write() {
    let folder = Folder::new();
    write(&folder, "a.mrc", &[0, 2, 5]);
    let done = std::process::Command::new("mrcfile-validate").arg(folder.path("a.mrc")).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stdout));
}

#[test]
fn an_mrc_file_gives_the_same_stack_in_any_axis_order() {
    const SIZE: [usize; 3] = [4, 2, 3];
    for axes in [[0, 1, 2], [1, 0, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let (mut mrc, [columns, rows, _]) = (Mrc::new(6, axes[0] == 1, 0), axes.map(|axis| SIZE[axis]));
        for (place, axis) in axes.into_iter().enumerate() {
            mrc.put(4 * place, &(SIZE[axis] as i32).to_le_bytes());
            mrc.put(64 + 4 * place, &(axis as i32 + 1).to_le_bytes());
            mrc.put(28 + 4 * axis, &(SIZE[axis] as i32).to_le_bytes());
            mrc.put(40 + 4 * axis, &([2.5, 2.5, 7.0][axis] * SIZE[axis] as f32).to_le_bytes());
        }
        for index in 0..24 {
            let stored = [index % columns, index / columns % rows, index / columns / rows];
            let value: usize = stored.iter().zip(axes).map(|(along, axis)| along * [1, 4, 8][axis]).sum();
            mrc.put(1024 + 2 * index, &(value as u16).to_le_bytes());
        }
        let stack = open(&mrc.bytes).unwrap();
        assert_eq!(
            (values(&stack), stack.sections.len(), stack.pixel_size),
            (counting(0), 3, Some(2.5)),
            "{axes:?}"
        );
        let window =
            stack.sections[2].read(tiepoint_image::tiling::Rect { start: [1, 1], end: [3, 2] }).unwrap();
        assert!(*window.samples() == tiepoint_image::Samples::U16(vec![21, 22]));
    }
    let mut mrc = Mrc::new(6, false, 0);
    mrc.put(64, &2i32.to_le_bytes());
    assert_refused(open(&mrc.bytes), "axis order is 2, 2, 3");
}
