//! Runs compilers in a scratch folder.

use std::process::Command;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::write(folder.0.path().join(name), text).unwrap();
        }
        folder
    }

    /// Runs a shell command, and returns the file `out` that it writes.
    pub fn run(&self, command: &str) -> Vec<u8> {
        let output =
            Command::new("sh").args(["-c", command]).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
        std::fs::read(self.0.path().join("out")).unwrap()
    }
}
