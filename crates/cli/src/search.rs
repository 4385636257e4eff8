//! Looks things up in the environment.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A variable's value, unless it is unset or empty.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The file that a shell would run for `name`.
pub fn program(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let name = name.as_ref();
    if name.as_bytes().contains(&b'/') {
        return Some(PathBuf::from(name)).filter(|path| is_executable(path));
    }
    path_folders().into_iter().map(|folder| folder.join(name)).find(|path| is_executable(path))
}

/// The folders in `PATH`.
pub fn path_folders() -> Vec<PathBuf> {
    variable("PATH").iter().flat_map(env::split_paths).collect()
}

/// Whether `path` is a file that someone may execute.
pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
