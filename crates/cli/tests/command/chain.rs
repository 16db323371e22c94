//! Several jobs of the library on one open context, held against the same jobs from file to file.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use tiepoint::jobs::{self, BandInput, ImageInput, PairOutputs, Verdict};
use tiepoint::{
    Context, Header, Image, MatchOptions, Rect, RefusalKind, Result, Source, UpscaleOptions, WallisOptions,
};

use super::Desk;

/// An image that notes the threads that read it.
struct Watched(Image, Arc<Mutex<HashSet<ThreadId>>>);

impl Source for Watched {
    fn header(&self) -> Header {
        self.0.header()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.1.lock().unwrap().insert(std::thread::current().id());
        self.0.read(window)
    }
}

fn jobs_share_a_context_and_hand_results_on_in_memory(context: &Context) {
    let (desk, open, readers) = (Desk::new(), context.options(), Arc::default());
    let given = |image: Image| ImageInput::given("made", Arc::new(Watched(image, Arc::clone(&readers))));
    let scene = desk.image("a.tif").read(Rect { start: [0, 0], end: [200, 160] }).unwrap();
    desk.save("part.npy", &scene);

    let even = jobs::wallis(open, given(scene), None, &WallisOptions::default()).unwrap();
    let large =
        jobs::upscale(open, given(even.result.image.unwrap()), None, &UpscaleOptions::default()).unwrap();
    let image = large.result.image.unwrap();
    let pair = |second: Image| {
        let bands = [image.clone(), second].map(|image| BandInput::of(given(image)));
        jobs::match_pair(open, &bands, &PairOutputs::default(), &MatchOptions::default()).unwrap()
    };
    let refused = pair(Image::new(64, 64, 1, vec![0u8; 64 * 64]).unwrap());
    let matched = pair(image.read(Rect { start: [20, 10], end: [400, 320] }).unwrap());

    assert_eq!([even.device, large.device, refused.device, matched.device], [context.device(); 4]);
    let threads = context.install(|| rayon::broadcast(|_| std::thread::current().id()));
    let readers = readers.lock().unwrap();
    assert!(!readers.is_empty() && readers.iter().all(|reader| threads.contains(reader)));
    assert!(matched.timings.iter().all(|(stage, _)| *stage != "upscale"), "each job reports its own stages");

    let refusal = refused.refusal.unwrap();
    assert_eq!(refusal.kind, RefusalKind::TooFewFeatures);
    assert!(matches!(refused.result, Verdict::Refused(reason) if reason == refusal.reason));
    assert!(matches!(matched.result, Verdict::Trusted(pair) if (pair.model.matrix[0][2] + 20.0).abs() < 0.1));

    let device = context.device();
    desk.json(&format!("wallis part.npy -o even.npy --device {device}"), 0);
    desk.json(&format!("upscale even.npy -o large.npy --device {device}"), 0);
    assert!(desk.image("large.npy").samples() == image.samples());
}

tiepoint_core::device_tests!(pipeline: jobs_share_a_context_and_hand_results_on_in_memory);
