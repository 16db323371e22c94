use serde_json::json;
use tiepoint::{Image, Samples};

use crate::Desk;

fn floats(image: &Image) -> &[f32] {
    let Samples::F32(values) = image.samples() else { panic!("{:?}", image.sample_type()) };
    values
}

#[test]
fn histogram_takes_a_negative_range_and_writes_table_and_plot() {
    let desk = Desk::new();
    desk.save("in.npy", &Image::new(3, 1, 2, vec![-2.0f32, 5.0, -1.0, 6.0, f32::NAN, 7.0]).unwrap());
    let report = desk.json("histogram in.npy --range -2,6 --bins 2 -o counts.CSV --plot plot.png", 0);
    assert_eq!((&report["counts"], &report["ranges"][1]), (&json!([[2, 0], [0, 2]]), &json!([-2.0, 6.0])));
    assert_eq!(desk.read("counts.CSV"), b"band,from,to,count\n1,-2,2,2\n1,2,6,0\n2,-2,2,0\n2,2,6,2\n");
    assert_eq!(desk.image("plot.png").width(), 1280);
    assert!(desk.run("histogram a.tif").stdout.starts_with("band 1: 294912 samples in 65536 bins"));
}

#[test]
fn convolve_reads_a_kernel_of_integers() {
    let desk = Desk::new();
    desk.save("in.png", &Image::new(3, 1, 1, vec![1u8, 2, 4]).unwrap());
    desk.save("k.npy", &Image::new(2, 1, 1, vec![1i32, -10]).unwrap());
    assert_eq!(desk.json("convolve in.png --kernel k.npy --border WRAP -o out.npy", 0)["method"], "direct");
    assert_eq!(floats(&desk.image("out.npy")), [-8.0, -16.0, -39.0]);
}

#[test]
fn lapped_goes_there_and_back_and_shows_what_a_step_does() {
    let desk = Desk::new();
    let values: Vec<u8> = (0..93 * 75).map(|at| (60 + at % 93 + at / 93) as u8).collect();
    desk.save("in.png", &Image::new(93, 75, 1, values).unwrap());
    assert!(desk.run("lapped forward in.png -o c.npy --block 16").stdout.contains("--size 93x75"));
    desk.json("lapped inverse c.npy -o back.png --block 16 --size 93X75", 0);
    assert!(desk.image("back.png") == desk.image("in.png"));
    let unsaid = desk.run("lapped inverse c.npy -o wrong.npy");
    assert!(unsaid.status == 1 && unsaid.stderr.contains("blocks of 16") && !desk.path("wrong.npy").exists());
    assert!(desk.run("lapped inverse c.npy -o wrong.npy --block 8").stderr.contains("blocks of 16"));
    desk.save("gap.npy", &Image::new(2, 1, 1, vec![1.0, f32::NAN]).unwrap());
    assert!(desk.run("lapped forward gap.npy -o c.npy").stderr.contains("not finite"));
    let report = desk.json("lapped forward a.tif --step 900 --preview p.png", 0);
    let [own, plain] = [&report, &report["block_dct"]].map(|coding| coding["psnr_db"].as_f64().unwrap());
    assert!(own > plain && desk.image("p.png").width() > 1500, "{report}");
}

#[test]
fn tiles_give_the_same_files_and_the_ground_stays_put() {
    let desk = Desk::new();
    let place = |name: &str| desk.image(name).georeference.unwrap().map_from_pixel().unwrap();
    let commands = [
        ("convolve --gaussian 2.5", 1.0),
        ("convolve --gaussian 9 --method fft", 1.0),
        ("lapped forward", 1.0),
        ("upscale", 2.0),
    ];
    for (command, factor) in commands {
        desk.json(&format!("{command} a.tif -o whole.tif --device cpu"), 0);
        desk.json(&format!("{command} a.tif -o tiled.tif --device cpu --memory 2M --threads 3"), 0);
        assert!(desk.read("whole.tif") == desk.read("tiled.tif"), "{command}");
        assert_eq!(
            place("tiled.tif"),
            place("a.tif").map(|[along, down, origin]| [along / factor, down / factor, origin])
        );
    }
}

#[test]
fn bad_input_is_named_and_leaves_no_file() {
    let desk = Desk::new();
    desk.save("k.npy", &Image::new(2, 1, 1, vec![1.0, f64::INFINITY]).unwrap());
    let cases = [
        ("histogram a.tif --bins 0", 2, "bins is 0"),
        ("histogram a.tif --range 6,-2", 2, "the lower first"),
        ("convolve a.tif --kernel k.npy -o o.tif", 1, "k.npy: the kernel has no finite"),
        ("convolve a.tif --kernel k.npy -o k.npy", 1, "input"),
        ("convolve a.tif --gaussian -1 -o o.tif", 2, "sigma is -1"),
        ("lapped forward a.tif --step -1", 2, "step is -1"),
        ("lapped forward a.tif -o o.png", 1, "cannot hold coefficients"),
        ("lapped inverse k.npy -o o.npy", 1, "k.npy: coefficients of 2 x 1 are not whole blocks of 8"),
        ("upscale a.tif --factor 3 -o o.tif", 2, "2 or 4"),
    ];
    for (line, status, cause) in cases {
        let done = desk.run(line);
        assert!(
            done.status == status && done.stderr.contains(cause),
            "{line}: {} {}",
            done.status,
            done.stderr
        );
    }
    assert_eq!(desk.files(), ["a.tif", "b.tif", "k.npy"]);
}

#[test]
fn filters_keep_what_still_holds_of_a_bands_label() {
    let (desk, mut image) = (Desk::new(), Image::new(3, 1, 1, vec![1u16, 2, 4]).unwrap());
    let mut label = tiepoint::BandLabel::default();
    (label.name, label.scale, label.offset) = ("red".into(), 0.5, -4.0);
    image.labels = vec![label];
    desk.save("in.tif", &image);
    desk.save("k.npy", &Image::new(2, 1, 1, vec![1i32, 2]).unwrap());
    let jobs = [
        ("convert", 0.5, -4.0),
        ("upscale", 0.5, -4.0),
        ("convolve --kernel k.npy", 0.5, -12.0),
        ("wallis", 1.0, 0.0),
    ];
    for (job, scale, offset) in jobs {
        desk.json(&format!("{job} in.tif -o out.tif"), 0);
        let own = &desk.image("out.tif").labels[0];
        assert_eq!((own.name.as_str(), own.scale, own.offset), ("red", scale, offset), "{job}");
    }
}
