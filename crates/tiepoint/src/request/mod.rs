//! Each job as the command line, Python and the Dask command see it. This is no part of the promised API.
//!
//! A job's file ends in a module `request`, with two types:
//!
//! - Its request has a field for each argument. clap derives the flags, their defaults and their help from it, and
//!   serde reads Python's keywords into it. Its `run` calls the job.
//! - Its report has the fields of the JSON, which are also those of Python's result. It goes into a [`Reply`],
//!   beside the summary for a person and the arrays for a program.
//!
//! The table in `jobs/mod.rs` names each request once, and makes [`Request`] of them.

mod reply;
mod values;

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tiepoint_image::gpu::GpuImage;

pub use self::reply::{Data, Reply};
pub use self::values::FilePath;
pub(crate) use self::values::one_of;
pub use crate::jobs::{GivenObjective, Request};
use crate::jobs::{ImageInput, Input, Report};
use crate::{Context, ContextOptions, Result};

/// What the module `request` of a job needs.
pub(crate) mod prelude {
    pub(crate) use clap::Args;
    pub(crate) use serde::{Deserialize, Serialize};

    pub(crate) use super::values::{
        Auto, Crs, FilePath, NumberOr, choice, coordinate_system, named_system, numbers, owned, refuse_option,
    };
    pub(crate) use super::{Data, Reply, Session};
    pub(crate) use crate::Result;
    pub(crate) use crate::jobs::Report;
}

/// Inputs in memory. A request names one as it would a file, by `<name>`.
#[derive(Default)]
pub struct Given(HashMap<PathBuf, Box<dyn Any + Send + Sync>>);

impl Given {
    /// Has `<name>` stand for `data`.
    pub fn add<T: Send + Sync + 'static>(&mut self, name: &str, data: T) {
        let input = Input::given(name, data);
        self.0.insert(input.path().to_owned(), Box::new(input));
    }
}

/// What a request runs with besides its own fields.
pub struct Session<'a> {
    /// The devices, open or not.
    pub context: &'a ContextOptions,
    /// Seeds every random choice.
    pub seed: u64,
    /// The inputs that are no files.
    pub given: &'a Given,
    /// Whether the caller takes [`Data`]. A job leaves out what is costly if not.
    pub wants_data: bool,
}

impl Session<'_> {
    /// The data that is given under the name `path`, or else that file.
    pub(crate) fn input<T: Clone + 'static>(&self, path: &Path) -> Input<T> {
        let given = self.given.0.get(path).and_then(|input| input.downcast_ref());
        given.cloned().unwrap_or_else(|| path.into())
    }

    pub(crate) fn optional<T: Clone + 'static>(&self, path: &Option<FilePath>) -> Option<Input<T>> {
        path.as_deref().map(|path| self.input(path))
    }

    /// The reply of `filter`, if `input` is on a GPU, the result goes to no file, and `filter` can keep it there.
    pub(crate) fn on_gpu(
        &self,
        input: &ImageInput,
        output: Option<&Path>,
        filter: impl FnOnce(&Context, &GpuImage) -> Result<Option<GpuImage>>,
    ) -> Result<Option<Report<Reply>>> {
        let Some(image) = input.data().and_then(|source| source.on_gpu()).filter(|_| output.is_none()) else {
            return Ok(None);
        };
        let context = Context::new(self.context)?;
        let filtered = filter(&context, image)?;
        context.wait()?;
        Ok(filtered.map(|image| Reply::default().data("image", Data::GpuImage(image)).on(context.device())))
    }
}

/// Makes `Request` of a list of variants, each with its line of help and its job's request.
macro_rules! requests {
    ($($(#[$attribute:meta])* $name:ident($request:ty),)*) => {
        /// A job and its arguments. Both front ends call it by the name of its variant, in kebab case.
        #[doc(hidden)]
        #[derive(clap::Subcommand, serde::Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Request {
            $($(#[$attribute])* $name($request),)*
        }

        impl Request {
            /// Runs the job.
            pub fn run(&self, session: &crate::request::Session) -> crate::Result<Report<crate::request::Reply>> {
                match self {
                    $(Self::$name(request) => request.run(session),)*
                }
            }
        }
    };
}

pub(crate) use requests;
