//! `cargo xtask fuzz`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::packages;
use crate::process::{Run, cargo, repository, target_folder};

const TARGETS: [&str; 3] = ["ptx", "image", "compiler"];

/// Runs one target, or each in turn, until the time is up or an input shows a fault.
pub fn run(only: Option<&str>, seconds: &str) -> Result<()> {
    let seconds: u32 = seconds.parse().with_context(|| format!("`{seconds}` is not seconds"))?;
    ensure!(only.is_none_or(|name| TARGETS.contains(&name)), "the targets are {TARGETS:?}");
    packages::install(packages::FOR_FUZZING)?;
    let mut build = cargo();
    build.args("build --locked --package gantry-fuzz --features libfuzzer".split(' '));
    build.env("RUSTC_WORKSPACE_WRAPPER", repository().join("fuzz/instrument")).run()?;

    let (target, folder) = (target_folder()?, target_folder()?.join("fuzz"));
    for name in TARGETS.into_iter().filter(|name| only.is_none_or(|only| only == *name)) {
        let corpus = folder.join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        let mut fuzzer = Command::new(target.join("debug/guided"));
        fuzzer.args([".", "-max_len=8192", "-timeout=30"]);
        fuzzer.args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]);
        fuzzer.arg(format!("-max_total_time={seconds}"));
        fuzzer.arg(format!("-artifact_prefix={}/{name}-", folder.display()));
        fuzzer.env("FUZZ_TARGET", name).current_dir(corpus).run()?;
    }
    Ok(())
}
