//! The registers that a kernel's directives fix, which is the last resort without ptxas.

use gantry_image::Image;
use gantry_image::ptx::Statement;
use gantry_model::Model;
use gantry_simt::runtime::WARP;

use crate::ptxas::RELOCATABLE;

const REGISTER_FILES: u64 = 4;
const REGISTER_STEP: u32 = 8;
const MAX_REGISTERS: u32 = 255;

/// A kernel that trades registers with `setmaxnreg` starts with all that its directives allow.
pub fn by_directives(image: &Image, index: usize, model: Model) -> Option<u32> {
    let kernel = &image.kernels()[index];
    let block = kernel.required_block.or(kernel.max_block);
    let (most, is_relocatable) =
        (kernel.max_registers, image.assembler_options().contains(RELOCATABLE));
    if is_relocatable || most.is_none() && kernel.min_resident_blocks.is_none() {
        return None;
    }
    let (module, function) = image.ptx_of(index).ok()?;
    let trades = |statement: &Statement| matches!(statement, Statement::Instruction(it) if it.opcode == "setmaxnreg");
    module.functions[function].statements().find(|it| trades(it))?;
    most.or_else(|| {
        let warps = block?.volume().div_ceil(WARP as u64);
        let blocks = kernel.min_resident_blocks?;
        let in_each_file = warps.checked_mul(blocks.into())?.div_ceil(REGISTER_FILES);
        let file = u64::from(model.gpu().registers_per_block) / REGISTER_FILES;
        let each = (file / WARP as u64).checked_div(in_each_file)? as u32;
        Some((each - each % REGISTER_STEP).min(MAX_REGISTERS))
    })
}
