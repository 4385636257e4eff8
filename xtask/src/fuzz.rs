//! `cargo xtask fuzz`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::packages;
use crate::process::{Run, cargo, host_triple, target_folder};

const TARGETS: [&str; 3] = ["ptx", "image", "compiler"];

/// The coverage that guides libFuzzer, and the checks that turn silent faults into panics.
const FLAGS: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares \
    -Cdebug-assertions -Coverflow-checks -Copt-level=1 -Cdebuginfo=0";

/// Runs one target, or each in turn, until the time is up or an input shows a fault.
pub fn run(only: Option<&str>, seconds: &str) -> Result<()> {
    let seconds: u32 = seconds.parse().with_context(|| format!("`{seconds}` is not seconds"))?;
    ensure!(only.is_none_or(|name| TARGETS.contains(&name)), "the targets are {TARGETS:?}");
    packages::install(packages::FOR_FUZZING)?;
    let (folder, triple) = (target_folder()?.join("fuzz"), host_triple()?);
    let mut build = cargo();
    build.args("build --locked --package gantry-fuzz --features libfuzzer".split(' '));
    // Naming the triple keeps the flags from build scripts.
    build.args(["--target", &triple, "--target-dir"]).arg(&folder).env("RUSTFLAGS", FLAGS).run()?;

    for name in TARGETS.into_iter().filter(|name| only.is_none_or(|only| only == *name)) {
        let corpus = folder.join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        let mut fuzzer = Command::new(folder.join(&triple).join("debug/guided"));
        fuzzer.args([".", "-max_len=8192", "-timeout=30", "-print_final_stats=1", "-verbosity=0"]);
        fuzzer.arg(format!("-max_total_time={seconds}"));
        fuzzer.arg(format!("-artifact_prefix={}/{name}-", folder.display()));
        fuzzer.env("FUZZ_TARGET", name).current_dir(corpus).run()?;
    }
    Ok(())
}
