//! The AMDGPU kernarg segment: explicit arguments, then hidden ones that the runtime fills in.

use crate::{ArgumentError, Dim3, Signature, TailPadding};

/// What a hidden argument holds. An axis is 0, 1 or 2 for x, y or z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HiddenKind {
    /// Whole blocks along an axis.
    BlockCount(usize),
    /// Threads of a block along an axis.
    GroupSize(usize),
    /// Threads of the partial last block along an axis.
    Remainder(usize),
    /// The first thread's index along an axis.
    GlobalOffset(usize),
    /// How many axes the launch has.
    GridDims,
    /// Bytes of dynamic shared memory.
    DynamicLdsSize,
    /// A service of the runtime, such as the printf buffer, which the launch shape does not decide.
    Service,
}

/// A hidden argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hidden {
    /// Its `.value_kind`, such as `hidden_block_count_x`.
    pub name: String,
    /// Its place in the segment.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
}

impl Hidden {
    /// What its name says that it holds.
    pub fn kind(&self) -> HiddenKind {
        let name = self.name.strip_prefix("hidden_").unwrap_or(&self.name);
        let (stem, last) = name.rsplit_once('_').unwrap_or_default();
        match (stem, ["x", "y", "z"].iter().position(|&axis| axis == last)) {
            ("block_count", Some(axis)) => HiddenKind::BlockCount(axis),
            ("group_size", Some(axis)) => HiddenKind::GroupSize(axis),
            ("remainder", Some(axis)) => HiddenKind::Remainder(axis),
            ("global_offset", Some(axis)) => HiddenKind::GlobalOffset(axis),
            _ if name == "grid_dims" => HiddenKind::GridDims,
            _ if name == "dynamic_lds_size" => HiddenKind::DynamicLdsSize,
            _ => HiddenKind::Service,
        }
    }
}

/// The shape of a launch, as hidden arguments describe it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// Blocks in the grid.
    pub grid: Dim3,
    /// Threads in a block.
    pub block: Dim3,
    /// Dynamic shared memory for each block.
    pub dynamic_shared_bytes: u32,
}

impl Dispatch {
    /// The value of a hidden argument. Grids are whole blocks and start at the origin, so
    /// remainders and offsets are 0; so is a service, which means that it is absent.
    pub fn hidden_value(&self, kind: HiddenKind) -> u64 {
        let (grid, block) = (self.grid.to_array(), self.block.to_array());
        match kind {
            HiddenKind::BlockCount(axis) => grid[axis].into(),
            HiddenKind::GroupSize(axis) => block[axis].into(),
            HiddenKind::GridDims => {
                (0..3).rfind(|&axis| grid[axis] > 1 || block[axis] > 1).unwrap_or(0) as u64 + 1
            }
            HiddenKind::DynamicLdsSize => self.dynamic_shared_bytes.into(),
            HiddenKind::Remainder(_) | HiddenKind::GlobalOffset(_) | HiddenKind::Service => 0,
        }
    }
}

/// A kernel's kernarg segment, as its code object describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernarg {
    /// The segment's size, which may be 0.
    pub size: u32,
    /// The segment's alignment.
    pub align: u32,
    /// The hidden arguments that the kernel uses, in rising order.
    pub hidden: Vec<Hidden>,
}

/// The hidden block of code object versions 5 and 6: name, offset in the block, size.
const HIDDEN_BLOCK: [(&str, u32, u32); 23] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("remainder_x", 18, 2),
    ("remainder_y", 20, 2),
    ("remainder_z", 22, 2),
    ("global_offset_x", 40, 8),
    ("global_offset_y", 48, 8),
    ("global_offset_z", 56, 8),
    ("grid_dims", 64, 2),
    ("printf_buffer", 72, 8),
    ("hostcall_buffer", 80, 8),
    ("multigrid_sync_arg", 88, 8),
    ("heap_v1", 96, 8),
    ("default_queue", 104, 8),
    ("completion_action", 112, 8),
    ("dynamic_lds_size", 120, 4),
    ("private_base", 192, 4),
    ("shared_base", 196, 4),
    ("queue_ptr", 200, 8),
];
const HIDDEN_BLOCK_BYTES: u32 = 256;
const HIDDEN_BLOCK_ALIGN: u32 = 8;

impl Kernarg {
    /// The segment of a version 5 or 6 kernel that uses every hidden argument. An optimised kernel
    /// lists some of them, at these offsets, or has no hidden block at all.
    pub fn with_every_hidden_argument(signature: &Signature) -> Self {
        let start = signature.param_bytes().next_multiple_of(HIDDEN_BLOCK_ALIGN);
        let hidden = HIDDEN_BLOCK.iter().map(|&(name, offset, size)| Hidden {
            name: format!("hidden_{name}"),
            offset: start + offset,
            size,
        });
        let align = signature.align().max(HIDDEN_BLOCK_ALIGN);
        Self { size: start + HIDDEN_BLOCK_BYTES, align, hidden: hidden.collect() }
    }

    /// The segment for one launch, from packed explicit arguments. Their tail padding is dropped,
    /// since hidden arguments may lie there.
    pub fn fill(
        &self,
        signature: &Signature,
        arguments: &[u8],
        dispatch: &Dispatch,
    ) -> Result<Vec<u8>, ArgumentError> {
        let mut segment = signature.check_buffer(arguments, TailPadding::Ignore)?.to_vec();
        segment.resize(segment.len().max(self.size as usize), 0);
        for hidden in &self.hidden {
            let value = dispatch.hidden_value(hidden.kind()).to_le_bytes();
            let slot = segment.iter_mut().skip(hidden.offset as usize).take(hidden.size as usize);
            slot.zip(value).for_each(|(to, from)| *to = from);
        }
        Ok(segment)
    }
}
