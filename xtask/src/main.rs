//! Development tasks, run as `cargo xtask`.
#![forbid(unsafe_code)]

mod install;
mod packages;
mod process;
mod race;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use process::{Run, cargo, target_folder};

const USAGE: &str = "Usage: cargo xtask TASK

  test [ARGS]     Install what the tests need and run them all. ARGS go to `cargo test`
  race [FILTER]   Install Intel's OpenCL runtime and PoCL, and race gantry against them
  check-install   Install HEAD from a clone, remove the clone, and run the CUDA programs";

fn main() -> ExitCode {
    let words: Vec<String> = env::args().skip(1).collect();
    let outcome = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test", ref arguments @ ..] => test(arguments),
        ["race"] => race::run(None),
        ["race", filter] => race::run(Some(filter)),
        ["check-install"] => install::check(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn test(arguments: &[&str]) -> Result<()> {
    packages::install(packages::FOR_TESTS)?;
    // This makes the command too, and with the tests' features, so nothing is compiled twice.
    cargo().args(["test", "--locked", "--workspace", "--no-run"]).run()?;
    let mut gantry = Command::new(target_folder()?.join("debug/gantry"));
    let nvcc =
        gantry.args(["run", "--fetch-toolkit", "--", "sh", "-c", "command -v nvcc"]).read()?;
    let tools = Path::new(&nvcc).parent().context("gantry did not say where nvcc is")?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([tools.to_owned()].into_iter().chain(env::split_paths(&path)))?;

    let mut tests = cargo();
    tests.args(["test", "--locked", "--workspace", "--no-fail-fast"]).args(arguments);
    if !arguments.contains(&"--") {
        tests.arg("--");
    }
    tests.arg("--include-ignored").env("PATH", path).run()
}
