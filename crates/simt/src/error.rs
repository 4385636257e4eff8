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
    pub(crate) fn unsupported(message: impl Into<String>, span: Span) -> Self {
        Self { kind: ErrorKind::Unsupported, message: message.into(), span }
    }
}
