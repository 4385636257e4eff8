//! Why a kernel does not compile.

use gantry_ptx::Span;

/// A reason that a kernel does not compile, and its place in the PTX.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// One line that names the cause.
    pub message: String,
    /// The instruction or declaration concerned.
    pub span: Span,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The PTX is wrong, and a GPU would refuse it too.
    Invalid,
    /// The PTX may be right, but the CPU lacks what it asks for.
    Unsupported,
    /// The kernel is over one of the compiler's limits.
    OverLimit,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>, span: Span) -> Self {
        Self { kind, message: message.into(), span }
    }

    pub(crate) fn invalid(message: impl Into<String>, span: Span) -> Self {
        Self::new(ErrorKind::Invalid, message, span)
    }

    pub(crate) fn unsupported(message: impl Into<String>, span: Span) -> Self {
        Self::new(ErrorKind::Unsupported, message, span)
    }

    pub(crate) fn over_limit(message: impl Into<String>, span: Span) -> Self {
        Self::new(ErrorKind::OverLimit, message, span)
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
