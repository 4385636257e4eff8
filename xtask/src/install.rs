//! `cargo xtask check-install`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{Run, cargo, repository};

/// Shows that an installed `gantry` needs nothing from the checkout or its target folder.
pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [clone, target, root, cache] =
        ["clone", "target", "root", "cache"].map(|name| scratch.path().join(name));
    Command::new("git").args(["clone", "--quiet"]).arg(repository()).arg(&clone).run()?;

    // Cargo builds a checkout of its own, under `git` in its home. A new home lets us remove that too.
    let home = scratch.path().join("cargo-home");
    fs::create_dir(&home)?;
    if let Some(real_home) = std::env::var_os("CARGO_HOME") {
        let shared = ["registry", "config.toml"]
            .map(|name| (std::path::Path::new(&real_home).join(name), name));
        for (original, name) in shared.into_iter().filter(|(original, _)| original.exists()) {
            std::os::unix::fs::symlink(original, home.join(name))?;
        }
    }
    let mut install = cargo();
    install.args([
        "install",
        "--locked",
        "--git",
        &format!("file://{}", clone.display()),
        "gantry-cli",
    ]);
    install
        .arg("--root")
        .arg(&root)
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_HOME", &home)
        .run()?;
    [clone, target, home].iter().try_for_each(fs::remove_dir_all)?;

    let mut programs = vec![repository().join("examples/saxpy.cu")];
    for entry in fs::read_dir(repository().join("tests/programs"))? {
        programs.push(entry?.path());
    }
    for program in programs.iter().filter(|path| path.extension() == Some("cu".as_ref())) {
        // Those with flags of their own are the test suite's business.
        if fs::read_to_string(program)?.contains("flags:") {
            continue;
        }
        let mut gantry = Command::new(root.join("bin/gantry"));
        gantry.args(["run", "--fetch-toolkit", "--device", "cpu"]);
        gantry.arg(program).env("GANTRY_CACHE_DIR", &cache);
        let output = gantry.current_dir(scratch.path()).read()?;
        ensure!(output.ends_with("PASS"), "{} printed: {output}", program.display());
    }
    eprintln!("The installed gantry ran every program.");
    Ok(())
}
