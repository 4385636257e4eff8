//! Inputs to start from.

use std::fs;
use std::path::Path;

#[path = "../../crates/image/tests/image/build.rs"]
mod containers;

const SYMBOLS: [&str; 5] = [
    "_Z5scalePis",
    "_ZN2ns4sortIfLi128EEEvPKT_PS1_RKNS_4PairIjxEE",
    "_Z5applyIZ4mainEUliE_EvT_PA4_dPFviE",
    "_Z4packIJicEEvDpT_",
    "__nv_static_4_unit__Z6hiddenPVKh",
];

/// Whole kernels, written to reach each part of the compiler.
pub fn kernels() -> Vec<Vec<u8>> {
    ptx_in(&["fuzz/seeds", "crates/gantry/examples/kernels"])
}

pub fn ptx() -> Vec<Vec<u8>> {
    [kernels(), ptx_in(&["crates/ptx/tests/ptx", "crates/gantry/tests/api"])].concat()
}

pub fn images() -> Vec<Vec<u8>> {
    [containers::samples(), vec![containers::ptx("sm_80")], SYMBOLS.map(Vec::from).into()].concat()
}

fn ptx_in(folders: &[&str]) -> Vec<Vec<u8>> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let entries = folders.iter().flat_map(|folder| fs::read_dir(repository.join(folder)).unwrap());
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "ptx"));
    files.sort();
    files.iter().map(|file| fs::read(file).unwrap()).collect()
}
