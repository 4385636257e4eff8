//! Compiled kernels on disk. Any failure here only costs a compilation, so none is reported.
//!
//! A file is a checksum, the key, then the entry. It is written under another name and renamed,
//! so processes need no lock.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_simt::runtime::Layout;
use twox_hash::XxHash3_128;

use crate::sys::private_folder;

/// The folder is measured whenever a process has added this share of the limit.
const TRIM_SHARE: u64 = 8;

#[derive(Debug, PartialEq)]
pub struct Entry {
    /// The LLVM that made it.
    pub library: Option<String>,
    pub layout: Layout,
    pub object: Vec<u8>,
}

pub struct Cache {
    folder: Option<PathBuf>,
    limit: u64,
    /// Bytes that this process may add before it measures the folder again.
    allowance: AtomicU64,
    writes: AtomicU64,
}

impl Cache {
    pub fn new(folder: Option<PathBuf>, limit: u64) -> Self {
        Self { folder, limit, allowance: AtomicU64::new(0), writes: AtomicU64::new(0) }
    }

    /// The folder, unless someone else could have put code in it.
    fn folder(&self) -> Option<&Path> {
        self.folder.as_deref().filter(|folder| private_folder(folder).is_ok())
    }

    pub fn load(&self, key: u128) -> Option<Entry> {
        let file = fs::read(self.folder()?.join(format!("{key:032x}"))).ok()?;
        let (checksum, checked) = file.split_first_chunk()?;
        if u128::from_le_bytes(*checksum) != XxHash3_128::oneshot(checked) {
            return None;
        }
        let mut rest = checked.strip_prefix(&key.to_le_bytes())?;
        let (library, layout) = rmp_serde::from_read(&mut rest).ok()?;
        Some(Entry { library, layout, object: rest.to_vec() })
    }

    pub fn store(&self, key: u128, entry: &Entry) {
        let Some(folder) = self.folder() else { return };
        let Ok(header) = rmp_serde::to_vec(&(&entry.library, &entry.layout)) else { return };
        let checked = [&key.to_le_bytes(), &header[..], &entry.object].concat();
        let bytes = [&XxHash3_128::oneshot(&checked).to_le_bytes(), &checked[..]].concat();
        if bytes.len() as u64 > self.limit.min(crate::host::largest_file()) {
            return;
        }

        let spend = |allowance: u64| allowance.checked_sub(bytes.len() as u64);
        if self.allowance.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            let allowance = self.limit / TRIM_SHARE;
            let _ = trim(folder, (self.limit - allowance).saturating_sub(bytes.len() as u64));
            self.allowance.store(allowance, Ordering::Relaxed);
        }

        let write = self.writes.fetch_add(1, Ordering::Relaxed);
        let partial = folder.join(format!("{key:032x}.{}.{write}", std::process::id()));
        let written = (File::options().write(true).create_new(true).mode(0o600).open(&partial))
            .and_then(|mut file| file.write_all(&bytes))
            .and_then(|()| fs::rename(&partial, folder.join(format!("{key:032x}"))));
        if written.is_err() {
            let _ = fs::remove_file(partial);
        }
    }
}

/// Removes our least recently used files, abandoned partial ones included, down to `bytes`.
fn trim(folder: &Path, bytes: u64) -> io::Result<()> {
    let is_ours = |file: &fs::DirEntry| {
        let name = file.file_name().into_encoded_bytes();
        name.get(..32).is_some_and(|key| key.iter().all(u8::is_ascii_hexdigit))
    };
    let mut files: Vec<_> = (fs::read_dir(folder)?.flatten().filter(is_ours))
        .filter_map(|file| {
            let it = file.metadata().ok()?;
            let used = (it.atime(), it.atime_nsec()).max((it.mtime(), it.mtime_nsec()));
            Some((used, it.len(), file.path()))
        })
        .collect();
    files.sort();
    let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
    for (_, size, path) in files {
        if total <= bytes {
            break;
        }
        // Another process may be trimming too.
        let _ = fs::remove_file(path);
        total -= size;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use gantry_simt::{BlockShape, Isa, Options};

    use super::*;

    #[test]
    fn the_cache_is_bounded_and_private() {
        let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }";
        let image = gantry_image::Image::from_ptx(ptx.as_bytes()).unwrap();
        let options = Options::new(Isa::Portable, BlockShape::Any);
        let layout = gantry_simt::compile(image.ptx().unwrap(), 0, &options).unwrap().layout;
        let entry = Entry { library: None, layout, object: vec![7; 1000] };
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("code");
        let cache = Cache::new(Some(folder.clone()), 20_000);
        for key in 0..100 {
            cache.store(key, &entry);
            let sizes =
                fs::read_dir(&folder).unwrap().map(|it| it.unwrap().metadata().unwrap().len());
            assert!(sizes.sum::<u64>() <= 20_000);
        }
        assert_eq!((cache.load(0), cache.load(99)), (None, Some(entry)));
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(cache.load(99), None);
    }
}
