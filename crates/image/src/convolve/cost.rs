//! Which way is the fastest. The answer follows from the sizes and the kind of device alone.

use super::fft::Blocks;
use super::{ConvolutionKernel, ConvolveMethod, Way, direct};

/// Picoseconds, as measured on 4096² on one thread and on an H100. Only their ratios matter.
struct Costs {
    /// The direct sums of one output, given the kernel's size.
    direct: fn([usize; 2]) -> f64,
    /// The sides of FFT blocks, each with the cost of one pixel of a block.
    blocks: &'static [(usize, f64)],
    /// Starting on one part of the kernel by FFT.
    part: f64,
}

const CPU: Costs = Costs {
    direct: |[width, height]| 600.0 + (24 * width * height + 30 * (width + height)) as f64,
    blocks: &[(64, 3300.0), (128, 3300.0), (256, 3300.0), (512, 4700.0), (1024, 4700.0)],
    part: 1e7,
};
const GPU: Costs = Costs { direct: direct::cuda::cost, blocks: &[(256, 7.6), (1024, 7.4)], part: 1e7 };

pub(super) fn cheapest(
    on_gpu: bool,
    kernel: &ConvolutionKernel,
    method: ConvolveMethod,
    size: [usize; 2],
) -> Way {
    let costs = if on_gpu { GPU } else { CPU };
    let ([width, height], pixels) = (kernel.size(), (size[0] * size[1]) as f64);
    let mut ways = Vec::new();
    if method != ConvolveMethod::Fft {
        ways.push((Way::Direct, pixels * (costs.direct)([width, height])));
        let both = (costs.direct)([width, 1]) + (costs.direct)([1, height]);
        ways.extend(kernel.factors.is_some().then_some((Way::Separable, pixels * both)));
    }
    for &(side, cost) in costs.blocks.iter().filter(|_| method != ConvolveMethod::Direct) {
        for blocks in [side / 2 + 1, side * 3 / 4].map(|longest| Blocks::new(side, kernel.size(), longest)) {
            let ([across, down], parts) = (blocks.pairs(size), blocks.parts[0] * blocks.parts[1]);
            let part = costs.part + cost * (2 * across * down * side * side) as f64;
            ways.push((Way::Fft(blocks), parts as f64 * part));
        }
    }
    ways.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("each method has a way").0
}
