//! TIFF layouts and colour models, in files put together tag by tag.

use std::io::Cursor;

use rand::Rng;
use tiepoint_core::seeded_rng;
use tiepoint_image::{Image, Samples, Source};
use tiepoint_io::read_image;
use tiff::encoder::TiffEncoder;
use tiff::tags::Tag::{self, *};

use crate::files::{assert_refused, encode, image, noise, read_bytes, sample};

/// An 8-bit MinIsBlack file unless `tags` say otherwise. An empty chunk is a sparse one.
pub fn file([width, height]: [u16; 2], tags: &[(Tag, &[u16])], chunks: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    let mut directory = encoder.image_directory().unwrap();
    let mut place =
        |chunk: &[u8]| if chunk.is_empty() { 0 } else { directory.write_data(chunk).unwrap() as u32 };
    let offsets: Vec<u32> = chunks.iter().map(|chunk| place(chunk)).collect();
    let lengths: Vec<u32> = chunks.iter().map(|chunk| chunk.len() as u32).collect();
    let tiled = tags.iter().any(|(tag, _)| *tag == TileWidth);
    directory.write_tag(if tiled { TileOffsets } else { StripOffsets }, &offsets[..]).unwrap();
    directory.write_tag(if tiled { TileByteCounts } else { StripByteCounts }, &lengths[..]).unwrap();
    for (tag, value) in
        [(ImageWidth, width), (ImageLength, height), (BitsPerSample, 8), (PhotometricInterpretation, 1)]
    {
        directory.write_tag(tag, value).unwrap();
    }
    for &(tag, values) in tags {
        match tag {
            GdalNodata => directory.write_tag(tag, values[0].to_string().as_str()).unwrap(),
            _ => directory.write_tag(tag, values).unwrap(),
        }
    }
    directory.finish().unwrap();
    bytes.into_inner()
}

fn read(size: [u16; 2], tags: &[(Tag, &[u16])], chunks: &[&[u8]]) -> Image {
    read_bytes(&file(size, tags, chunks)).unwrap()
}

pub fn lzw(bytes: &[u8]) -> Vec<u8> {
    weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8).encode(bytes).unwrap()
}

/// A two-band image in planar LZW tiles that overhang both edges, and its file.
pub fn planar_tiles(seed: u64) -> (Image, Vec<u8>) {
    let mut rng = seeded_rng(seed);
    let values: Vec<u8> =
        (0..75 * 70 * 2).map(|_| if rng.random_bool(0.05) { rng.random() } else { 0 }).collect();
    let tile = |index: usize| {
        let value = |at: usize| {
            let (x, y) = (index % 2 * 64 + at % 64, index / 2 % 2 * 64 + at / 64);
            if x < 75 && y < 70 { values[(y * 75 + x) * 2 + index / 4] } else { 0 }
        };
        lzw(&(0..64 * 64).map(value).collect::<Vec<_>>())
    };
    let tiles: Vec<_> = (0..8).map(tile).collect();
    let tags: [(Tag, &[u16]); 5] = [
        (SamplesPerPixel, &[2]),
        (PlanarConfiguration, &[2]),
        (Compression, &[5]),
        (TileWidth, &[64]),
        (TileLength, &[64]),
    ];
    (image(75, 2, &values), file([75, 70], &tags, &tiles.iter().map(Vec::as_slice).collect::<Vec<_>>()))
}

#[test]
fn planar_lzw_tiles_are_put_in_place() {
    for seed in 0..20 {
        let (expected, file) = planar_tiles(seed);
        assert_eq!(read_bytes(&file).unwrap(), expected);
    }
}

#[test]
fn threads_share_the_tiles() {
    let values: Vec<u8> = (0..1000 * 1000).map(|index| (index % 251) as u8).collect();
    let large = image(1000, 1, &values);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    assert!(pool.install(|| read_bytes(&encode(&large, "tif").0)).unwrap() == large);
}

#[test]
fn colour_models_become_grey_or_rgb() {
    let model = PhotometricInterpretation;
    assert_eq!(read([2, 1], &[(model, &[0])], &[&[0, 55]]), image(2, 1, &[255u8, 200]));
    let bilevel = read([3, 2], &[(model, &[0]), (BitsPerSample, &[1])], &[&[0xA0, 0x40]]);
    assert_eq!(bilevel, image(3, 1, &[0u8, 255, 0, 255, 0, 255]));
    let levels = [1, 2, 3, 4, 5, 6].map(|level| level * 257);
    let palette = read([2, 1], &[(model, &[3]), (BitsPerSample, &[1]), (ColorMap, &levels)], &[&[0x80]]);
    assert_eq!(palette, image(2, 3, &[2u8, 4, 6, 1, 3, 5]));
    let cmyk = read([1, 1], &[(model, &[5]), (SamplesPerPixel, &[4])], &[&[0, 255, 55, 51]]);
    assert_eq!(cmyk, image(1, 3, &[204u8, 0, 160]));
}

#[test]
fn a_band_after_rgb_is_kept_and_its_predictor_undone() {
    let tags: [(Tag, &[u16]); 4] =
        [(PhotometricInterpretation, &[2]), (SamplesPerPixel, &[4]), (ExtraSamples, &[0]), (Predictor, &[2])];
    let rgbn = read([2, 1], &tags, &[&[1, 2, 3, 4, 1, 1, 1, 1]]);
    assert_eq!(rgbn.samples(), &Samples::U8(vec![1, 2, 3, 4, 2, 3, 4, 5]));
    assert_eq!([0, 3].map(|band| rgbn.header().colour(band).to_owned()), ["Red", "Undefined"]);
    assert!(!rgbn.alpha && !read([1, 1], &tags[..2], &[&[1, 2, 3, 0]]).alpha);
}

#[test]
fn a_sparse_strip_is_nodata() {
    let sparse = read([2, 2], &[(RowsPerStrip, &[1]), (GdalNodata, &[9])], &[&[], &[1, 2]]);
    assert_eq!((sparse.nodata, sparse.samples()), (Some(9.0), &Samples::U8(vec![9, 9, 1, 2])));
}

#[test]
fn the_orientation_tag_is_applied() {
    assert_eq!(read([2, 1], &[(Orientation, &[8])], &[&[1, 2]]), image(1, 1, &[2u8, 1]));
}

#[test]
fn a_jpeg_strip_reads_as_the_jpeg_does() {
    let jpeg = encode(&noise::<u8>(3, 255.0), "jpg").0;
    let tags: [(Tag, &[u16]); 3] =
        [(PhotometricInterpretation, &[6]), (SamplesPerPixel, &[3]), (Compression, &[7])];
    assert_eq!(read([37, 21], &tags, &[&jpeg]), read_bytes(&jpeg).unwrap());
}

#[test]
fn what_cannot_be_read_is_named() {
    let cases = [
        (Compression, 34887, "LERC"),
        (Compression, 34925, "LZMA"),
        (BitsPerSample, 24, "24 bits"),
        (PhotometricInterpretation, 8, "L*a*b*"),
        (FillOrder, 2, "FillOrder"),
    ];
    for (tag, value, cause) in cases {
        assert_refused(read_bytes(&file([1, 1], &[(tag, &[value])], &[&[0, 0]])), cause);
    }
}

#[test]
fn a_geotiff_keeps_its_place() {
    let mut scene = read_image(&sample("landsat8_224077_B4.tif")).unwrap();
    let place = scene.georeference.as_ref().unwrap();
    assert_eq!((scene.width(), scene.height(), scene.sample_type().name()), (576, 512, "uint16"));
    assert_eq!(place.pixel_scale[..2], [30.0, 30.0]);
    assert!(place.keys.chunks(4).any(|key| key == [3072, 0, 1, 32621]));
    scene.nodata = Some(f32::MIN.into());
    let (bytes, warnings) = encode(&scene, "tif");
    assert!(warnings.is_empty() && read_bytes(&bytes).unwrap() == scene);
}
