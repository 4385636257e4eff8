//! Makes the linker take gantry's static runtime, wherever the build says that NVIDIA's is.
//!
//! Shared libraries need no help: they are chosen again, by name, when the program starts.

use std::ffi::OsString;
use std::path::Path;

pub fn adapt(arguments: Vec<OsString>, libraries: &Path) -> Vec<OsString> {
    let ours = libraries.join("libcudart_static.a");
    let is_static_runtime = |argument: &OsString| {
        argument == "-lcudart_static"
            || argument == "-l:libcudart_static.a"
            || Path::new(argument).file_name() == ours.file_name()
    };
    let replace =
        |argument| if is_static_runtime(&argument) { ours.clone().into() } else { argument };
    arguments.into_iter().map(replace).collect()
}

#[cfg(test)]
mod tests {
    use super::super::words;
    use super::*;

    #[test]
    fn the_static_runtime_is_replaced_by_name_and_by_path() {
        let line = words("a.o -L/cuda/lib -lcudart_static /cuda/lib/libcudart_static.a -lm");
        let wanted = words("a.o -L/cuda/lib /g/libcudart_static.a /g/libcudart_static.a -lm");
        assert_eq!(adapt(line, Path::new("/g")), wanted);
    }
}
