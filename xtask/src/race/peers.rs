//! Installs the OpenCL runtimes that gantry is raced against.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;

const POCL: &str = "pocl=7.1";
/// The runtime needs the second package, but does not declare it.
const INTEL: [&str; 2] = ["intel-opencl-rt==2026.2.1", "intel-cmplr-lib-rt==2026.2.1"];

/// Returns the folder of the peers' ICD files. Each is written last, and marks its peer installed.
pub fn install(peers: &Path) -> Result<PathBuf> {
    let vendors = peers.join("vendors");
    fs::create_dir_all(&vendors).with_context(|| format!("cannot create {}", vendors.display()))?;

    let (pocl, pocl_icd) = (peers.join("pocl"), vendors.join("pocl.icd"));
    if !pocl_icd.exists() {
        let installed = |name: &&str| Command::new(name).arg("--version").works();
        let conda = ["micromamba", "mamba", "conda"].into_iter().find(installed);
        let conda =
            conda.context("PoCL comes from conda-forge: install micromamba, mamba or conda")?;
        Command::new(conda)
            .args(["create", "-y", "-c", "conda-forge", POCL, "-p"])
            .arg(&pocl)
            .run()?;
        fs::copy(pocl.join("etc/OpenCL/vendors/pocl.icd"), pocl_icd)
            .context("PoCL has no ICD file")?;
    }

    let (intel, intel_icd) = (peers.join("intel"), vendors.join("intel.icd"));
    if !intel_icd.exists() {
        Command::new("python3").args(["-m", "venv"]).arg(&intel).run()?;
        Command::new(intel.join("bin/pip")).arg("install").args(INTEL).run()?;
        // Intel's own ICD file holds a placeholder.
        fs::write(intel_icd, format!("{}\n", intel.join("lib/libintelocl.so").display()))?;
    }
    Ok(vendors)
}
