//! `wallis`, `convolve` and `upscale`.

use super::{Convolution, Filtered, Weights, convolve, upscale, wallis};
use crate::request::prelude::*;
use crate::{Border, ConvolveMethod, ConvolveOptions, Convolver, UpscaleOptions, WallisOptions};

#[derive(Args, Deserialize)]
pub struct Wallis {
    /// The image to filter, band by band
    #[arg(value_name = "INPUT")]
    image: FilePath,
    /// The image to write, of the same sample type
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Option<FilePath>,
    /// The window's side in pixels: odd, from 3 to 4095
    #[arg(long, default_value_t = WallisOptions::default().window)]
    window: usize,
    /// The wanted mean [default: 127 for 8-bit data, else the middle of the data's range]
    #[arg(long)]
    mean: Option<f64>,
    /// The wanted deviation [default: 50 for 8-bit data, else that share of the data's range]
    #[arg(long)]
    std: Option<f64>,
    /// From 0 to 1. The gain is at most c / (1 - c)
    #[arg(long, default_value_t = WallisOptions::default().contrast)]
    contrast: f64,
    /// From 0 to 1: how far the local mean is moved to the wanted one
    #[arg(long, default_value_t = WallisOptions::default().brightness)]
    brightness: f64,
}

impl Wallis {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (input, output) = (session.input(&self.image), self.output.as_deref());
        let mut options = WallisOptions::default();
        (options.window, options.mean, options.std) = (self.window, self.mean, self.std);
        (options.contrast, options.brightness) = (self.contrast, self.brightness);
        if let Some(report) =
            session.on_gpu(&input, output, |context, image| image.wallis(context, &options))?
        {
            return Ok(report);
        }
        let report = wallis(session.context, input, output, &options)?;
        Ok(report.reply(|reply, filtered| reply.filtered(filtered, &self.output)))
    }
}

#[derive(Args, Deserialize)]
pub struct Convolve {
    /// The image to filter, band by band
    #[arg(value_name = "INPUT")]
    image: FilePath,
    /// The float32 image to write
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Option<FilePath>,
    /// The weights, as they are to be used: an .npy file or an image of one band, up to 2049 on a side
    #[arg(long, value_name = "FILE", required_unless_present = "gaussian", conflicts_with = "gaussian")]
    kernel: Option<FilePath>,
    /// Blur with a Gaussian of this deviation in pixels, up to 256
    #[arg(long, value_name = "SIGMA")]
    gaussian: Option<f64>,
    /// What lies outside an image of the pixels a b c d
    #[arg(long, value_name = "NAME", default_value = "reflect", ignore_case = true)]
    border: BorderName,
    /// How the sums are taken
    #[arg(long, value_name = "NAME", default_value = "auto", ignore_case = true)]
    method: MethodName,
}

choice!(BorderName: Border {
    /// b a | a b c d | d c
    Reflect => Border::Reflect,
    /// 0 0 | a b c d | 0 0
    Constant => Border::Constant,
    /// a a | a b c d | d d
    Nearest => Border::Nearest,
    /// c d | a b c d | a b
    Wrap => Border::Wrap,
});

choice!(MethodName: ConvolveMethod {
    /// The fastest for this kernel, image and device
    Auto => ConvolveMethod::Auto,
    /// Tap by tap, or as a row and a column if the kernel is their product
    Direct => ConvolveMethod::Direct,
    /// By FFT, in overlapping blocks
    Fft => ConvolveMethod::Fft,
});

#[derive(Serialize)]
struct ConvolveReport {
    kernel_width: usize,
    kernel_height: usize,
    method: &'static str,
}

impl Convolve {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (input, output) = (session.input(&self.image), self.output.as_deref());
        let weights = match (session.optional(&self.kernel), self.gaussian) {
            (Some(kernel), None) => Weights::Image(kernel),
            (None, Some(sigma)) => Weights::Gaussian(sigma),
            _ => return refuse_option("expected either kernel or gaussian"),
        };
        let mut options = ConvolveOptions::default();
        (options.border, options.method) = (self.border.into(), self.method.into());
        let on_gpu = session.on_gpu(&input, output, |context, image| {
            image.convolve(&Convolver::new(context, &weights.kernel()?, &options))
        });
        if let Some(report) = on_gpu? {
            return Ok(report);
        }
        let report = convolve(session.context, input, &weights, output, &options)?;
        Ok(report.reply(
            |reply, Convolution { kernel_size: [kernel_width, kernel_height], method, filtered }| {
                reply
                    .report(ConvolveReport { kernel_width, kernel_height, method })
                    .line(format!("kernel of {kernel_width} x {kernel_height}, method {method}"))
                    .filtered(filtered, &self.output)
            },
        ))
    }
}

#[derive(Args, Deserialize)]
pub struct Upscale {
    /// The image to enlarge
    #[arg(value_name = "INPUT")]
    image: FilePath,
    /// The image to write, of the same sample type
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Option<FilePath>,
    /// 2 or 4
    #[arg(long, value_name = "N", default_value_t = UpscaleOptions::default().factor)]
    factor: usize,
}

impl Upscale {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (input, output) = (session.input(&self.image), self.output.as_deref());
        let mut options = UpscaleOptions::default();
        options.factor = self.factor;
        if let Some(report) = session.on_gpu(&input, output, |_, image| image.upscale(&options))? {
            return Ok(report);
        }
        let report = upscale(session.context, input, output, &options)?;
        Ok(report.reply(|reply, filtered| reply.size(filtered.header.size).filtered(filtered, &self.output)))
    }
}

#[derive(Serialize)]
struct SizeReport {
    width: usize,
    height: usize,
}

impl Reply {
    /// Adds an image's size to the report and to the summary.
    pub(in crate::jobs) fn size(self, [width, height]: [usize; 2]) -> Self {
        self.report(SizeReport { width, height }).line(format!("{width} x {height} pixels"))
    }

    /// Adds an image, or else the `output` that it went to.
    pub(in crate::jobs) fn filtered(self, filtered: Filtered, output: &Option<FilePath>) -> Self {
        self.wrote([output]).data("image", filtered.image.map(Data::Image))
    }
}
