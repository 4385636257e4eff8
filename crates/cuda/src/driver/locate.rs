//! Finds NVIDIA's driver without asking the loader, which under `gantry run` would find gantry's.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

const SONAME: &str = "libcuda.so.1";
/// Where the loader looks last, and where WSL and NixOS keep the driver.
const FOLDERS: [&str; 6] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/lib/wsl/lib",
    "/run/opengl-driver/lib",
];
/// A library's dynamic symbols come first, and gantry's fit in this.
const HEAD_BYTES: u64 = 256 << 10;

/// What a file turns out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// gantry's stand-in for the driver, or the core behind it.
    Gantry,
    /// Any other 64-bit library.
    Foreign,
    /// Nothing that this process could load. Container images often hold an empty file.
    Unloadable,
}

pub fn identify(path: &Path) -> std::io::Result<Identity> {
    let mut head = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(if !head.starts_with(b"\x7fELF\x02") {
        Identity::Unloadable
    } else if memmem::find(&head, b"gantry_cuda_cuInit").is_some() {
        Identity::Gantry
    } else {
        Identity::Foreign
    })
}

/// The drivers on this machine that are not gantry's, in the loader's order.
pub fn candidates() -> Vec<PathBuf> {
    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    candidates_in(&search_path, &fs::read("/etc/ld.so.cache").unwrap_or_default(), &FOLDERS)
}

fn candidates_in(search_path: &OsStr, loader_cache: &[u8], last: &[&str]) -> Vec<PathBuf> {
    let first = std::env::split_paths(search_path).filter(|folder| folder.is_absolute());
    let places = (first.map(|folder| folder.join(SONAME)))
        .chain(cached(loader_cache))
        .chain(last.iter().map(|folder| Path::new(folder).join(SONAME)));
    let mut found = Vec::new();
    for path in places.filter(|path| identify(path).is_ok_and(|it| it == Identity::Foreign)) {
        let path = path.canonicalize().unwrap_or(path);
        if !found.contains(&path) {
            found.push(path);
        }
    }
    found
}

/// Every version of the loader's cache ends in a table of C strings that holds whole paths.
fn cached(cache: &[u8]) -> Vec<PathBuf> {
    let ending = format!("/{SONAME}\0");
    let path = |at: usize| {
        let start = memchr::memrchr(0, &cache[..at]).map_or(0, |nul| nul + 1);
        PathBuf::from(OsStr::from_bytes(&cache[start..at + ending.len() - 1]))
    };
    memmem::find_iter(cache, &ending).map(path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_foreign_64_bit_libraries_are_found_and_each_once() {
        let root = tempfile::tempdir().unwrap();
        let library = |folder: &str, contents: &[u8]| {
            let folder = root.path().canonicalize().unwrap().join(folder);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join(SONAME), contents).unwrap();
            folder.to_str().unwrap().to_owned()
        };
        let ours = library("ours", b"\x7fELF\x02\0cuInit\0gantry_cuda_cuInit\0");
        let (empty, narrow) = (library("empty", b""), library("narrow", b"\x7fELF\x01"));
        let [a, b, c] = ["a", "b", "c"].map(|folder| library(folder, b"\x7fELF\x02\0cuInit\0"));

        let search_path = format!("{ours}::/absent:{empty}:{a}");
        let cache =
            format!("head\0{narrow}/{SONAME}\0{b}/{SONAME}\0{c}/{SONAME}.2\0{a}/{SONAME}\0");
        let found = candidates_in(search_path.as_ref(), cache.as_bytes(), &[&ours, &c]);
        assert_eq!(found, [a, b, c].map(|folder| Path::new(&folder).join(SONAME)));
    }
}
