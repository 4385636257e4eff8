//! Runs other programs, and knows where things are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// Cargo's target folder, wherever it has been configured to be.
pub fn target_folder() -> Result<PathBuf> {
    let xtask = env::current_exe()?;
    Ok(xtask.ancestors().nth(2).context("xtask is not in a target folder")?.to_owned())
}

/// The cargo that started this task, in the checkout.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(repository());
    // These describe xtask. Build scripts that watch them would run again at every plain `cargo`.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|ours| name.to_string_lossy().starts_with(ours))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds the command in release mode, unless `XTASK_GANTRY` names one to use in its place.
pub fn release_gantry() -> Result<PathBuf> {
    if let Some(command) = env::var_os("XTASK_GANTRY") {
        return Ok(std::path::absolute(command)?);
    }
    cargo().args(["build", "--locked", "--release", "--package", "gantry-cli"]).run()?;
    Ok(target_folder()?.join("release/gantry"))
}

/// Such as `x86_64-unknown-linux-gnu`.
pub fn host_triple() -> Result<String> {
    Command::new("rustc").args(["--print", "host-tuple"]).current_dir(repository()).read()
}

/// Ways to run a command to its end.
pub trait Run {
    /// Shows the command and its output, and fails if it does.
    fn run(&mut self) -> Result<()>;
    /// Returns its standard output, trimmed, and fails if it does.
    fn read(&mut self) -> Result<String>;
    /// Whether it exists and succeeds. Nothing is shown.
    fn works(&mut self) -> bool;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        eprintln!("$ {line}");
        let output = self.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run `{line}`"))?;
        ensure!(output.status.success(), "`{line}` failed ({})", output.status);
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    fn works(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }
}
