//! Holds the tables against the originals' headers and against the docs. What the functions do is
//! tested through C programs, by the command's tests.

mod headers;
mod support_list;

use crate::edge::Export;

/// Both names of a row.
fn names(export: &Export) -> impl Iterator<Item = String> {
    let suffixes = [Some(""), export.twin.as_ref().map(|twin| twin.suffix)];
    suffixes.into_iter().flatten().map(|suffix| format!("{}{suffix}", export.name))
}
