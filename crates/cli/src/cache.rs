//! The user's cache folder, which several processes may be filling at once.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::search::variable;

/// The absolute path of `GANTRY_CACHE_DIR`, `$XDG_CACHE_HOME/gantry` or `~/.cache/gantry`.
pub fn root() -> Result<PathBuf> {
    let under = |name, folder| variable(name).map(|base| Path::new(&base).join(folder));
    let root = variable("GANTRY_CACHE_DIR")
        .map(PathBuf::from)
        .or_else(|| under("XDG_CACHE_HOME", "gantry"))
        .or_else(|| under("HOME", ".cache/gantry"))
        .context(
            "gantry needs a cache folder, and HOME is not set\n  help: set GANTRY_CACHE_DIR",
        )?;
    Ok(std::path::absolute(root)?)
}

/// Waits until no other process is changing `entry`, and keeps them out until the result is dropped.
pub fn lock(entry: &Path) -> Result<File> {
    let acquire = || {
        DirBuilder::new().recursive(true).mode(0o700).create(entry.parent().unwrap_or(entry))?;
        let file = File::create(lock_path(entry))?;
        file.lock().map(|()| file)
    };
    acquire().with_context(|| {
        format!(
            "cannot write to {} (set GANTRY_CACHE_DIR to keep the cache elsewhere)",
            entry.display()
        )
    })
}

/// The file that [`lock`] holds.
pub fn lock_path(entry: &Path) -> PathBuf {
    entry.with_added_extension("lock")
}

/// Has `fill` make `folder` unless it is `complete`. The folder appears whole or not at all.
pub fn fill_once(
    folder: &Path,
    complete: impl Fn(&Path) -> bool,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    if complete(folder) {
        return Ok(());
    }
    let _lock = lock(folder)?;
    if complete(folder) {
        return Ok(());
    }
    // Either may be there: one after a kill, the other after a cache cleaner has been at it.
    let staging = folder.with_added_extension("partial");
    for stale in [&staging, folder].into_iter().filter(|stale| stale.exists()) {
        fs::remove_dir_all(stale).with_context(|| format!("cannot remove {}", stale.display()))?;
    }
    fs::create_dir(&staging).with_context(|| format!("cannot create {}", staging.display()))?;
    let filled = fill(&staging).and_then(|()| Ok(fs::rename(&staging, folder)?));
    if filled.is_err() {
        let _ = fs::remove_dir_all(&staging);
    }
    filled
}
