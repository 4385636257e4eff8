//! Builds `libgantry.so` with a second Cargo, since stable Cargo has no artifact dependencies.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::stand_ins::CORE;
use crate::{Result, run};

/// Whether the Cargo that runs this script only checks or documents. It tells a build script no
/// such thing, so this reads its command line; any doubt means a real build.
pub fn outer_build_makes_no_code() -> bool {
    let parent = std::os::unix::process::parent_id();
    let line = fs::read_to_string(format!("/proc/{parent}/cmdline")).unwrap_or_default();
    let subcommand = line.split('\0').skip(1).find(|word| !word.starts_with(['-', '+']));
    matches!(subcommand, Some("check" | "c" | "doc" | "d" | "rustdoc"))
}

/// Builds the library in the outer build's profile and returns its path.
pub fn build_core(out: &Path) -> Result<PathBuf> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    // `out` changes with the command's features and flags; this folder does not.
    let profile_folder = out
        .ancestors()
        .find(|folder| folder.ends_with("build"))
        .and_then(Path::parent)
        .ok_or("OUT_DIR is not inside a `build` folder")?;
    let profile = profile_folder.file_name().ok_or("OUT_DIR names no profile")?;
    let target_folder = profile_folder.join("dropin");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["rustc", "--locked", "--package", "gantry-dropin", "--crate-type", "cdylib"]);
    cargo.arg("--manifest-path").arg(workspace.join("Cargo.toml"));
    cargo.arg("--profile").arg(if profile == "debug" { "dev".as_ref() } else { profile });
    // The outer Cargo holds the locks on its own folders.
    cargo.arg("--target-dir").arg(&target_folder).env("CARGO_BUILD_BUILD_DIR", &target_folder);
    let target = env::var("TARGET")?;
    cargo.args(["--target", &target]);
    cargo.args(["--", "-Cstrip=debuginfo"]);
    // Calls inside the library need no look-up at start, and its threads outlive `dlclose`.
    cargo.arg(format!("-Clink-arg=-Wl,-soname,{CORE},-Bsymbolic,-z,nodelete"));
    run(&mut cargo)?;

    let library = target_folder.join(target).join(profile).join("libgantry_dropin.so");
    watch_inputs(&workspace, &library.with_extension("d"))?;
    Ok(library)
}

/// Has the outer Cargo watch every source of the nested build, and the manifests.
fn watch_inputs(workspace: &Path, dependency_file: &Path) -> Result<()> {
    let rule = fs::read_to_string(dependency_file)?;
    let (_, sources) = rule.split_once(": ").ok_or("Cargo's dependency file has no rule")?;
    let sources = sources.replace("\\ ", "\0");
    let sources = sources.split_whitespace().map(|path| workspace.join(path.replace('\0', " ")));
    let mut inputs: Vec<PathBuf> = sources.collect();
    inputs.extend([workspace.join("Cargo.toml"), workspace.join("Cargo.lock")]);
    for member in fs::read_dir(workspace.join("crates"))? {
        inputs.push(member?.path().join("Cargo.toml"));
    }
    // Generated sources are written during this very run, so they would always look new.
    let generated = dependency_file.ancestors().nth(3).ok_or("no nested target folder")?;
    for input in inputs.iter().filter(|input| input.exists() && !input.starts_with(generated)) {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    Ok(())
}
