//! Finding NVRTC and compiling kernels with it.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use super::info::OLDEST_ARCHITECTURE;
use crate::{Error, Result};

/// Names the NVRTC library file, in place of the search.
const OVERRIDE: &str = "TIEPOINT_NVRTC";
/// Fusing is left to explicit `fmaf` calls, so that a kernel rounds as its CPU twin does.
pub(super) const FLAGS: [&str; 2] = ["--std=c++17", "--fmad=false"];
const COMMON_HEADER: (&str, &str) = ("common.cuh", include_str!("common.cuh"));

/// An environment of Python packages that is searched for NVRTC too.
pub static PREFIX: OnceLock<PathBuf> = OnceLock::new();

/// CUDA source embedded in the binary.
pub struct Module {
    /// Unique among modules.
    pub name: &'static str,
    /// The source. It can include `common.cuh` and `headers`, and nothing else.
    pub source: &'static str,
    /// Further headers, as name and text.
    pub headers: &'static [(&'static str, &'static str)],
}

impl Module {
    pub(super) fn text(&self) -> Text<'static> {
        Text { name: self.name, source: self.source, headers: self.headers }
    }
}

/// As a [`Module`], for source that is only known at run time.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// What the compiler's messages and the cache call it.
    pub name: &'a str,
    /// As [`Module::source`].
    pub source: &'a str,
    /// As [`Module::headers`].
    pub headers: &'a [(&'a str, &'a str)],
}

impl<'a> Text<'a> {
    pub(super) fn all_headers(&self) -> impl Iterator<Item = &(&'a str, &'a str)> {
        self.headers.iter().chain([&COMMON_HEADER])
    }
}

/// What to compile to. The number is the compute capability times ten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Machine code for one architecture.
    Cubin(u32),
    /// PTX, which the driver finishes for any later architecture.
    Ptx(u32),
}

/// A loaded NVRTC library.
pub struct Nvrtc {
    library: Library,
    pub(super) version: (c_int, c_int),
}

type Program = *mut c_void;

/// Calls a function of the library, given its argument types.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $type:ty),*) => {
        match $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name) {
            Ok(function) => function($($argument),*),
            Err(_) => -1,
        }
    };
}

impl Nvrtc {
    /// The newest NVRTC whose major version is at most `driver`. The first answer holds for the process.
    pub fn find(driver: u32) -> Result<&'static Self> {
        static FOUND: OnceLock<Result<Nvrtc, String>> = OnceLock::new();
        let found = FOUND.get_or_init(|| match env::var_os(OVERRIDE) {
            Some(path) => Self::load(Path::new(&path))
                .ok_or_else(|| format!("{OVERRIDE} is {path:?}, which is not an NVRTC library; correct or unset it")),
            None => (12..=driver.min(13)).rev().flat_map(candidates).find_map(|path| Self::load(&path)).ok_or_else(|| {
                let package = if driver >= 13 { "nvidia-cuda-nvrtc" } else { "nvidia-cuda-nvrtc-cu12" };
                format!("the kernel compiler NVRTC was not found; run `pip install {package}`, or set {OVERRIDE} to its file")
            }),
        });
        found.as_ref().map_err(|problem| Error::Device(problem.clone()))
    }

    fn load(path: &Path) -> Option<Self> {
        let mut version = (0, 0);
        // SAFETY: NVRTC's initialisers have no preconditions, and `nvrtcVersion` has this signature in nvrtc.h.
        unsafe {
            let library = Library::new(path).ok()?;
            let status =
                call!(library, "nvrtcVersion", &mut version.0 => *mut c_int, &mut version.1 => *mut c_int);
            // NVRTC opens its built-ins by name, which finds one outside the loader's path only if it is loaded.
            let (major, minor) = version;
            let builtins = if cfg!(windows) {
                format!("nvrtc-builtins64_{major}{minor}.dll")
            } else {
                format!("libnvrtc-builtins.so.{major}.{minor}")
            };
            std::mem::forget(Library::new(path.with_file_name(builtins)));
            (status == 0).then_some(Self { library, version })
        }
    }

    /// Machine code for `architecture`, or PTX if the GPU is newer than this compiler.
    pub(super) fn target_for(&self, architecture: u32) -> Target {
        let mut count = 0;
        // SAFETY: the signatures are those of nvrtc.h, and `known` has the length that the library asked for.
        let known = unsafe {
            call!(self.library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int);
            let mut known: Vec<c_int> = vec![0; count as usize];
            call!(self.library, "nvrtcGetSupportedArchs", known.as_mut_ptr() => *mut c_int);
            known
        };
        match known.into_iter().map(|known| known as u32).filter(|&known| known <= architecture).max() {
            Some(known) if known == architecture => Target::Cubin(architecture),
            older => Target::Ptx(older.unwrap_or(OLDEST_ARCHITECTURE)),
        }
    }

    /// Compiles `module` to an image that the driver loads.
    pub fn compile(&self, module: &Module, target: Target) -> Result<Vec<u8>> {
        self.run(module.text(), target).map_err(|log| {
            Error::Device(format!(
                "NVRTC cannot compile {} ({target:?}): {log}; use --device cpu",
                module.name
            ))
        })
    }

    /// As [`compile`](Self::compile), where a failure is the fault of the caller's source.
    pub fn compile_text(&self, text: Text, target: Target) -> Result<Vec<u8>> {
        let mut parts =
            text.headers.iter().flat_map(|&(name, header)| [name, header]).chain([text.name, text.source]);
        if parts.any(|part| part.contains('\0')) {
            return Err(Error::InvalidInput("the CUDA source holds a NUL character; remove it".into()));
        }
        self.run(text, target)
            .map_err(|log| Error::InvalidInput(format!("the CUDA source does not compile: {log}")))
    }

    /// The code, or the compiler's message on one line. `module` holds no NUL.
    fn run(&self, module: Text, target: Target) -> Result<Vec<u8>, String> {
        let (architecture, product) = match target {
            Target::Cubin(number) => (format!("-arch=sm_{number}"), "CUBIN"),
            Target::Ptx(number) => (format!("-arch=compute_{number}"), "PTX"),
        };
        let main = CStrings::new([module.source, module.name]);
        let names = CStrings::new(module.all_headers().map(|header| header.0));
        let texts = CStrings::new(module.all_headers().map(|header| header.1));
        let flags = CStrings::new(FLAGS.into_iter().chain([architecture.as_str()]));
        let mut program: Program = std::ptr::null_mut();
        // SAFETY: the signatures are those of nvrtc.h; every string is terminated and outlives the program,
        // which is destroyed once, last. NVRTC answers a null program with an error code.
        let compiled = unsafe {
            call!(self.library, "nvrtcCreateProgram", &mut program => *mut Program,
                main.pointers[0] => *const c_char, main.pointers[1] => *const c_char,
                names.pointers.len() as c_int => c_int,
                texts.pointers.as_ptr() => *const *const c_char, names.pointers.as_ptr() => *const *const c_char);
            let status = call!(self.library, "nvrtcCompileProgram", program => Program,
                flags.pointers.len() as c_int => c_int, flags.pointers.as_ptr() => *const *const c_char);
            let compiled = if status == 0 {
                Ok(self.fetch(program, product))
            } else {
                Err(self.fetch(program, "ProgramLog"))
            };
            call!(self.library, "nvrtcDestroyProgram", &mut program => *mut Program);
            compiled
        };
        compiled.map_err(|log| {
            let log = String::from_utf8_lossy(&log).replace('\0', "");
            log.split_whitespace().collect::<Vec<_>>().join(" ")
        })
    }

    /// Calls the pair `nvrtcGet{product}Size` and `nvrtcGet{product}`.
    ///
    /// # Safety
    /// `program` is live or null, and NVRTC has such a pair.
    unsafe fn fetch(&self, program: Program, product: &str) -> Vec<u8> {
        let mut size = 0;
        // SAFETY: all such pairs share these signatures, and `bytes` has the size that NVRTC gave.
        unsafe {
            call!(self.library, format!("nvrtcGet{product}Size").as_str(), program => Program, &mut size => *mut usize);
            let mut bytes = vec![0; size];
            call!(self.library, format!("nvrtcGet{product}").as_str(), program => Program, bytes.as_mut_ptr() => *mut u8);
            bytes
        }
    }
}

/// An array of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let owners: Vec<_> =
            texts.into_iter().map(|text| CString::new(text).expect("source has no NUL")).collect();
        Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners }
    }
}

/// Where NVRTC of one major version may be: the loader's path, toolkits, then Python installations.
fn candidates(major: u32) -> impl Iterator<Item = PathBuf> {
    let file = if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") };
    let named = ["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let search_path = env::var_os("PATH").unwrap_or_default();
    let programs = env::split_paths(&search_path).filter_map(|folder| folder.parent().map(Path::to_owned));
    let prefixes =
        named.map(PathBuf::from).chain(programs).chain(dirs::home_dir().map(|home| home.join(".local")));
    // The Python that has loaded us need not be on the path.
    let prefixes = prefixes.chain(PREFIX.get().cloned());
    let mut folders = vec!["/usr/local/cuda*/lib64".to_owned(), "/opt/cuda/lib64".to_owned()];
    for prefix in prefixes.filter(|prefix| prefix.is_absolute()) {
        let prefix = glob::Pattern::escape(&prefix.to_string_lossy());
        let inside: &[&str] = if cfg!(windows) {
            &["bin", "bin/x64", "Lib/site-packages/nvidia/*/bin", "Lib/site-packages/nvidia/*/bin/x86_64"]
        } else {
            &["lib64", "lib", "lib/python3*/*-packages/nvidia/*/lib"]
        };
        folders.extend(inside.iter().map(|folder| format!("{prefix}/{folder}")));
    }
    let on_loader_path = PathBuf::from(&file);
    let found = folders
        .into_iter()
        .flat_map(move |folder| glob::glob(&format!("{folder}/{file}")))
        .flatten()
        .flatten();
    std::iter::once(on_loader_path).chain(found)
}
