//! `cargo xtask clients`: runs frameworks that others wrote over gantry's CUDA driver.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::packages;
use crate::process::{Run, cargo, repository, target_folder};

const NUMPY: &str = "numpy==2.4.6";
const NVRTC: &str = "nvidia-cuda-nvrtc==13.0.88";

struct Client {
    name: &'static str,
    /// What pip installs for it.
    wheels: &'static [&'static str],
    /// A Python program or a Cargo package in `tests/frameworks`.
    program: &'static str,
    variables: &'static [(&'static str, &'static str)],
}

const CLIENTS: [Client; 5] = [
    Client {
        name: "tinygrad",
        wheels: &["tinygrad==0.14.0", NUMPY],
        program: "tinygrad_training.py",
        variables: &[("DEV", "CUDA:PTX")],
    },
    Client {
        name: "taichi",
        wheels: &["taichi==1.7.4", NUMPY],
        program: "taichi_kernels.py",
        variables: &[],
    },
    Client {
        name: "halide",
        wheels: &["halide==21.0.0", NUMPY],
        program: "halide_pipelines.py",
        variables: &[("HL_JIT_TARGET", "host-cuda")],
    },
    Client { name: "cudarc", wheels: &[NVRTC], program: "cudarc", variables: &[] },
    Client {
        name: "numba",
        wheels: &["numba==0.68.1", "cffi==2.1.1", NUMPY, NVRTC],
        program: "numba_suite.py",
        // numba's default is older than CUDA 13 compiles for, and one test takes
        // as much host memory as the device has.
        variables: &[("NUMBA_CUDA_DEFAULT_PTX_CC", "7.5"), ("GANTRY_CPU_MEMORY_MIB", "2048")],
    },
];

/// Runs the client that the first word names, or all. Further words choose numba's modules.
pub fn run(words: &[&str]) -> Result<()> {
    let named = |client: &&Client| words.first().is_none_or(|&name| name == client.name);
    let chosen: Vec<_> = CLIENTS.iter().filter(named).collect();
    ensure!(!chosen.is_empty(), "the clients are {}", CLIENTS.map(|it| it.name).join(", "));

    packages::install(packages::FOR_CLIENTS)?;
    cargo().args(["build", "--locked", "--workspace", "--bins"]).run()?;
    let folder = target_folder()?.join("clients");
    if !folder.join("bin/pip").exists() {
        Command::new("python3").args(["-m", "venv"]).arg(&folder).run()?;
    }
    let failed = |client: &&Client| {
        let outcome = client.run(&folder, words.get(1..).unwrap_or_default());
        outcome.inspect_err(|error| eprintln!("error: {error:#}")).is_err()
    };
    let failed: Vec<_> = chosen.into_iter().filter(failed).map(|client| client.name).collect();
    ensure!(failed.is_empty(), "these clients failed: {}", failed.join(", "));
    Ok(())
}

impl Client {
    /// `folder` is a virtual environment, which takes the logs and Cargo's output too.
    fn run(&self, folder: &Path, filters: &[&str]) -> Result<()> {
        let python = folder.join("bin/python");
        Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(self.wheels).run()?;

        let mut gantry = Command::new(target_folder()?.join("debug/gantry"));
        gantry.args(["run", "--fetch-toolkit", "--device", "cpu", "--", "sh", "-c"]);
        gantry.args([r#"NUMBA_CUDA_INCLUDE_PATH="$CUDA_HOME/include" exec "$@""#, "sh"]);
        gantry.envs(self.variables.iter().copied()).env("GANTRY_CPU_DEVICES", "2");
        if self.wheels.contains(&NVRTC) {
            let others = env::var_os("LD_LIBRARY_PATH");
            let others = others.iter().flat_map(env::split_paths);
            let folders = [nvrtc_folder(&python)?].into_iter().chain(others);
            gantry.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
        }
        let program = repository().join("tests/frameworks").join(self.program);
        if program.is_dir() {
            let mut build = cargo();
            build.args(["build", "--locked", "--target-dir"]).arg(folder);
            build.current_dir(program).run()?;
            gantry.arg(folder.join(format!("debug/{}-client", self.name)));
        } else {
            gantry.arg(python).arg(program).arg(folder.join("logs")).args(filters);
        }
        gantry.run()
    }
}

/// The wheel's libraries, with the unversioned name that numba looks for.
fn nvrtc_folder(python: &Path) -> Result<PathBuf> {
    let script = "import sysconfig; print(sysconfig.get_path('platlib'))";
    let folder =
        Path::new(&Command::new(python).args(["-c", script]).read()?).join("nvidia/cu13/lib");
    let link = folder.join("libnvrtc.so");
    if fs::symlink_metadata(&link).is_err() {
        symlink("libnvrtc.so.13", link).context("NVRTC's wheel has changed its layout")?;
    }
    Ok(folder)
}

/// Installs CUDA 12's runtime and headers for the tests, and returns the library's folder.
pub fn install_cuda_12() -> Result<PathBuf> {
    let wheel = target_folder()?.join("cuda-12.9.79");
    if !wheel.join("nvidia").exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--target"]).arg(&wheel);
        pip.env("PIP_ROOT_USER_ACTION", "ignore").arg("nvidia-cuda-runtime-cu12==12.9.79").run()?;
    }
    Ok(wheel.join("nvidia/cuda_runtime/lib"))
}
