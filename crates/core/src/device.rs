//! Naming devices, and listing those of this machine.

use std::fmt;
use std::str::FromStr;

use crate::{Error, cuda};

/// Where work runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first usable GPU if the job is long enough to repay its start-up, else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The NVIDIA GPU with this index.
    Cuda(usize),
}

impl Device {
    /// Fails, with the cause and the cure, if this is a GPU that cannot be used. It opens nothing.
    pub fn check(self) -> Result<(), Error> {
        match self {
            Self::Cuda(index) => cuda::GpuInfo::find(index)?.compiler().map(drop),
            Self::Auto | Self::Cpu => Ok(()),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => other
                .strip_prefix("cuda:")
                .and_then(|index| index.parse().ok())
                .map(Self::Cuda)
                .ok_or_else(|| {
                    Error::InvalidOption(format!("{text:?} is not a device; use auto, cpu, cuda or cuda:N"))
                }),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// One line of [`devices`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// The device.
    pub device: Device,
    /// The hardware, for a person.
    pub description: String,
    /// Why it cannot be used and what cures that; `None` if it can be.
    pub reason: Option<String>,
}

/// The CPU, then every NVIDIA GPU. With no GPU or no driver, `cuda:0` is listed with that as its reason.
pub fn devices() -> Vec<DeviceStatus> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let description = format!("{threads} threads, {}", instruction_set(fearless_simd::Level::new()));
    let cpu = DeviceStatus { device: Device::Cpu, description, reason: None };
    let gpus = (0..cuda::GpuInfo::count().unwrap_or(1)).map(|index| {
        let info = cuda::GpuInfo::find(index);
        DeviceStatus {
            device: Device::Cuda(index),
            description: info.as_ref().map(ToString::to_string).unwrap_or_default(),
            reason: info.and_then(|info| info.compiler()).err().map(|error| error.to_string()),
        }
    });
    std::iter::once(cpu).chain(gpus).collect()
}

fn instruction_set(level: fearless_simd::Level) -> String {
    let name = format!("{level:?}");
    name.split('(').next().unwrap_or_default().to_uppercase().replace('_', ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_in_any_case() {
        assert_eq!("CUDA".parse::<Device>().unwrap(), Device::Cuda(0));
        assert_eq!(" cuda:3".parse::<Device>().unwrap().to_string(), "cuda:3");
        assert!("cuda:-1".parse::<Device>().is_err());
        assert!("gpu".parse::<Device>().unwrap_err().to_string().contains("cuda:N"));
    }

    #[test]
    fn the_cpu_is_usable_and_a_gpu_is_always_listed() {
        let listed = devices();
        assert_eq!((listed[0].device, &listed[0].reason), (Device::Cpu, &None));
        assert_eq!(listed[1].device, Device::Cuda(0));
    }
}
