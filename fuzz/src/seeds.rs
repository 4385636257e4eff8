//! Inputs to start from.

use std::fs;
use std::path::Path;

#[path = "../../crates/image/tests/image/build.rs"]
mod containers;

const STRINGS: [&str; 7] = [
    "_Z5scalePis",
    "_ZN2ns4sortIfLi128EEEvPKT_PS1_RKNS_4PairIjxEE",
    "_Z5applyIZ4mainEUliE_EvT_PA4_dPFviE",
    "_Z4packIJicEEvDpT_",
    "__nv_static_4_unit__Z6hiddenPVKh",
    "%-08.3f %% %*.*s %c",
    "%#llx %+hhd %p %5.La %n",
];

/// Whole kernels, written to reach each part of the compiler.
pub fn kernels() -> Vec<Vec<u8>> {
    ptx_in(&["fuzz/seeds", "crates/gantry/examples/kernels"])
}

pub fn ptx() -> Vec<Vec<u8>> {
    [kernels(), ptx_in(&["crates/ptx/tests/ptx", "crates/gantry/tests/api"])].concat()
}

pub fn images() -> Vec<Vec<u8>> {
    [
        containers::samples(),
        vec![containers::ptx("sm_80"), bitcode()],
        STRINGS.map(Vec::from).into(),
    ]
    .concat()
}

/// A module with a triple and an attribute group, which is as much as gantry reads itself.
fn bitcode() -> Vec<u8> {
    type Bits = Vec<bool>;
    fn fixed(value: usize, width: usize) -> Bits {
        (0..width).map(|place| value >> place & 1 == 1).collect()
    }
    fn word_aligned(mut bits: Bits) -> Bits {
        bits.resize(bits.len().next_multiple_of(32), false);
        bits
    }
    let record = |code, text: &str| {
        let letters = text.bytes().map(usize::from);
        let letters = letters.flat_map(|it| [fixed(it % 32 + 32, 6), fixed(it / 32, 6)].concat());
        [fixed(3, 2), fixed(code, 6), fixed(text.len(), 6), letters.collect()].concat()
    };
    let block = |id, contents: Bits| {
        let header = word_aligned([fixed(1, 2), fixed(id, 8), fixed(2, 4)].concat());
        let body = word_aligned([contents, fixed(0, 2)].concat());
        [header, fixed(body.len() / 32, 32), body].concat()
    };
    let attributes = block(10, record(3, "target-cpu\0sm_80\0"));
    let module = block(8, [attributes, record(2, "nvptx64-nvidia-cuda")].concat());
    let bytes =
        module.chunks(8).map(|bits| bits.iter().rfold(0, |it, &bit| it << 1 | u8::from(bit)));
    b"BC\xC0\xDE".iter().copied().chain(bytes).collect()
}

fn ptx_in(folders: &[&str]) -> Vec<Vec<u8>> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let entries = folders.iter().flat_map(|folder| fs::read_dir(repository.join(folder)).unwrap());
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "ptx"));
    files.sort();
    files.iter().map(|file| fs::read(file).unwrap()).collect()
}
