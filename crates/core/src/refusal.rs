//! Why an operation that ran has no result that it can trust.
//!
//! Operations raise a refusal with [`RefusalKind::error`]. The promised [`Error::NoReliableResult`] holds only the
//! reason, so each promised operation is a view, through [`Error::without_kind`], of a twin named `…_with_kind`, which
//! the jobs call.

use std::fmt;

use crate::Error;

/// What stands in the way of a result, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RefusalKind {
    /// An input is blank, blurred or too small, or has too few points.
    TooFewFeatures,
    /// The inputs show different things, or share too little to rule out chance.
    NoOverlap,
    /// Several results fit about equally well, as in a repeated or symmetric scene.
    Ambiguous,
    /// The geometry leaves the result undetermined, as a plane does the pose of a scan.
    Degenerate,
    /// The inputs seem to show two different things that look alike.
    LookAlike,
    /// The inputs differ in scale or in their units.
    WrongScale,
    /// One input is the mirror image of the other.
    Mirrored,
    /// Parts of the scene move in different ways, and nothing tells which is wanted.
    SeveralMotions,
    /// The inputs belong together, but the model misses them by more than is allowed.
    PoorFit,
    /// The inputs contradict each other or the options, as a wrong camera, angle or control point does.
    InconsistentInput,
    /// A photo shows no face, or one that is too small, cut off or turned too far.
    UnsuitablePhoto,
    /// None of the others.
    Other,
}

impl RefusalKind {
    /// As in the JSON's `kind`, such as `no_overlap`.
    pub fn name(self) -> &'static str {
        match self {
            Self::TooFewFeatures => "too_few_features",
            Self::NoOverlap => "no_overlap",
            Self::Ambiguous => "ambiguous",
            Self::Degenerate => "degenerate",
            Self::LookAlike => "look_alike",
            Self::WrongScale => "wrong_scale",
            Self::Mirrored => "mirrored",
            Self::SeveralMotions => "several_motions",
            Self::PoorFit => "poor_fit",
            Self::InconsistentInput => "inconsistent_input",
            Self::UnsuitablePhoto => "unsuitable_photo",
            Self::Other => "other",
        }
    }

    /// A refusal of this kind.
    #[doc(hidden)]
    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal { kind: self, reason: reason.into() }
    }

    /// A refusal of this kind, as an error.
    #[doc(hidden)]
    pub fn error(self, reason: impl Into<String>) -> Error {
        Error::Refused(self.because(reason))
    }
}

/// Why a job found nothing that it can trust.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// For a program.
    pub kind: RefusalKind,
    /// For a person: one line with the cause and the cure. Its words may change.
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

#[doc(hidden)]
impl Error {
    /// The error as the promised API gives it.
    pub fn without_kind(self) -> Self {
        match self {
            Self::Refused(refusal) => Self::NoReliableResult(refusal.reason),
            other => other,
        }
    }

    /// The refusal that this is, or else the error itself.
    pub fn into_refusal(self) -> Result<Refusal, Self> {
        match self {
            Self::Refused(refusal) => Ok(refusal),
            Self::NoReliableResult(reason) => Ok(RefusalKind::Other.because(reason)),
            other => Err(other),
        }
    }
}
