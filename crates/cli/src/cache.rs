//! The user's cache folder, which several processes may be filling at once.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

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
    let root = std::path::absolute(root)?;
    ["lib", "builds", "driver", "toolkit"]
        .iter()
        .try_for_each(|name| require_private(&root.join(name)))?;
    Ok(root)
}

/// What is in these folders gets run, so nobody but the user and root may be able to change it.
fn require_private(folder: &Path) -> Result<()> {
    let Ok(found) = fs::metadata(folder) else { return Ok(()) };
    let is_trusted = [0, nix::unistd::geteuid().as_raw()].contains(&found.uid());
    ensure!(
        is_trusted && found.mode() & 0o022 == 0,
        "another user can write to {}, so gantry will not run what is in it\n  \
         help: remove it, or set GANTRY_CACHE_DIR to a folder of your own",
        folder.display()
    );
    Ok(())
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

/// Removes the entries of `folder` that are older than `lifetime`, and the oldest beyond `bytes`.
/// Failing to tidy up is no reason to fail.
pub fn trim(folder: &Path, lifetime: Duration, bytes: u64) {
    /// Another process may be about to run an entry that is younger than this.
    const GRACE: Duration = Duration::from_secs(60 * 60);
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    // Taking the lock renews its time, so an entry that is being made is young.
    let aged = paths.filter(|path| path.is_dir()).filter_map(|entry| {
        let lock = lock_path(&entry.with_extension(""));
        Some((fs::metadata(&lock).ok()?.modified().ok()?.elapsed().ok()?, entry, lock))
    });
    let mut entries: Vec<_> = aged.collect();
    entries.sort();
    let mut total = 0;
    for (age, entry, lock) in entries {
        total += size(&entry);
        if age > lifetime || (total > bytes && age > GRACE) {
            let _ = fs::remove_dir_all(&entry).and_then(|()| fs::remove_file(&lock));
        }
    }
}

fn size(folder: &Path) -> u64 {
    let sizes = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let found = entry.metadata().ok()?;
        Some(if found.is_dir() { size(&entry.path()) } else { found.len() })
    });
    sizes.sum()
}
