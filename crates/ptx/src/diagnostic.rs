//! Messages that point into PTX text.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::Span;

/// Text that is not PTX. It displays as a whole diagnostic, with the line and an excerpt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rendered}")]
pub struct Error {
    /// What is wrong, in one line.
    pub message: String,
    /// Where.
    pub span: Span,
    /// The line of the span's start, counted from 1.
    pub line: u32,
    rendered: String,
}

impl Error {
    /// An error at a place in `source`.
    pub fn new(source: &str, message: String, span: Span) -> Self {
        let rendered = render_diagnostic(source, &message, span);
        Self { message, span, line: line_of(source, span.start), rendered }
    }
}

pub(crate) fn line_of(source: &str, offset: u32) -> u32 {
    source.bytes().take(offset as usize).filter(|&byte| byte == b'\n').count() as u32 + 1
}

/// Renders `PTX line N: message`, then that line with the span underlined. There is no leading
/// `error:`, so that the text can follow a caller's own words.
pub fn render_diagnostic(source: &str, message: &str, span: Span) -> String {
    /// Generated PTX has lines of megabytes; this much is shown on each side of the span's start.
    const REACH: usize = 200;
    let start = source.floor_char_boundary((span.start as usize).min(source.trim_end().len()));
    let line_start = source[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = source[start..].find(['\r', '\n']).map_or(source.len(), |end| start + end);
    let from = line_start.max(source.floor_char_boundary(start.saturating_sub(REACH)));
    let to = line_end.min(source.floor_char_boundary(start + REACH));
    let end = source.floor_char_boundary(span.end as usize).clamp(start, to);

    let line = line_of(source, start as u32);
    let snippet = Snippet::source(&source[from..to])
        .line_start(line as usize)
        .fold(false)
        .annotation(AnnotationKind::Primary.span(start - from..end - from));
    let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
    format!("PTX line {line}: {message}\n{}", excerpt.trim_end())
}
