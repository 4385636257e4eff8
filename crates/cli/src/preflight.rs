//! Refuses a program whose kernels could never run, before it can print a wrong answer.
//!
//! Only what is certain is refused. The libraries report the rest when the program gets there.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Result, ensure};
use gantry_image::{Entry, Format, HOW_TO_ADD_PTX};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ReadCache};

const OR_REBUILD: &str = "a build that runs under `gantry run --` needs no flag";

/// Checks `program` if it is an executable with CUDA kernels.
pub fn check(program: &Path) -> Result<()> {
    let Some(bytes) = read_if_cuda(program) else { return Ok(()) };
    let Ok(images) = gantry_image::open(&bytes) else { return Ok(()) };
    // nvcc links its runtime and an empty image even into programs that use neither.
    let has_kernels = || images.iter().any(defines_a_kernel);
    let name = program.display();
    ensure!(
        !gantry_image::has_static_cudart(&bytes) || !has_kernels(),
        "{name} has NVIDIA's CUDA runtime linked in statically, where gantry cannot replace it\n  \
         help: link it with `-cudart shared`\n  note: {OR_REBUILD}"
    );
    ensure!(
        images.iter().any(|image| image.format == Format::Ptx) || !has_kernels(),
        "{name} holds its kernels only as GPU machine code, and gantry needs their PTX\n  \
         help: {HOW_TO_ADD_PTX}\n  note: {OR_REBUILD}"
    );
    Ok(())
}

/// Most commands are not CUDA programs, and only their section headers are read.
fn read_if_cuda(program: &Path) -> Option<Vec<u8>> {
    let file = ReadCache::new(File::open(program).ok()?);
    ElfFile64::<Endianness, _>::parse(&file).ok()?.section_by_name(".nvFatBinSegment")?;
    fs::read(program).ok()
}

fn defines_a_kernel(entry: &Entry) -> bool {
    entry.load().is_ok_and(|image| !image.kernels().is_empty())
}
