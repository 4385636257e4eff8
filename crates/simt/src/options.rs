//! What a compilation is specialised for.

use gantry_model::Model;
use serde::{Deserialize, Serialize};

use crate::runtime::count::Counting;
use crate::runtime::service::texture::KnownTextures;

/// The numbers of threads that a gang can have.
pub const GANG_WIDTHS: [u32; 5] = [4, 8, 16, 32, 64];

/// How many functions of a kernel can have their frames stated.
pub const MOST_STACKED: usize = 32;

/// Everything besides the PTX that the generated code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// The GPU that the code acts as.
    pub model: Model,
    /// The processor's vector extension.
    pub isa: Isa,
    /// Whose processors to be fastest on. The results are the same for all.
    pub tuning: Tuning,
    /// The blocks that the code must run.
    pub block: BlockShape,
    /// The blocks of a cluster in x, y and z, if the launch has clusters.
    pub cluster: Option<[u32; 3]>,
    /// Each thread's stack, for calls that stay calls and for `alloca`.
    pub stack_bytes: u32,
    /// The frame that a GPU gives each function of [`Layout::stacked`](crate::runtime::Layout::stacked),
    /// or 0 where that is not known.
    pub frame_bytes: [u32; MOST_STACKED],
    /// Forces one of the [`GANG_WIDTHS`] on kernels that allow a choice.
    pub gang_width: Option<u32>,
    /// Off, only the passes that correctness needs are run. The results must be the same.
    pub optimize: bool,
    /// Whether the code reports what it does, as [`crate::runtime::check`] describes.
    pub check: bool,
    /// What the code counts, as [`crate::runtime::count`] describes.
    pub counting: Counting,
    /// Whether the code is [for a debugger](crate::compile_for_debugger). Each gang is then a warp.
    pub debug: bool,
    /// What every launch of the code vouches for.
    pub trust: Trust,
    /// The textures that every launch of the code passes.
    pub textures: KnownTextures,
}

impl Options {
    /// Optimised code, with CUDA's default stack of 1 KiB.
    pub fn new(isa: Isa, block: BlockShape) -> Self {
        Self {
            model: Model::DEFAULT,
            isa,
            tuning: Tuning::Generic,
            block,
            cluster: None,
            stack_bytes: 1024,
            frame_bytes: [0; MOST_STACKED],
            gang_width: None,
            optimize: true,
            check: false,
            counting: Counting::default(),
            debug: false,
            trust: Trust::Separation,
            textures: KnownTextures::default(),
        }
    }
}

/// A vector extension, as far as it changes the IR that is best to emit. Oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Isa {
    /// Any processor: no target intrinsics are used.
    Portable,
    /// x86-64 with AVX2, FMA and F16C.
    Avx2,
    /// x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl Isa {
    /// The size of a vector register, or the one to suppose.
    pub(crate) fn register_bits(self) -> u32 {
        if self == Self::Avx512 { 512 } else { 256 }
    }
}

/// What a launch vouches for. Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Trust {
    /// Every access is tested.
    Nothing,
    /// [`Layout::pointers`](crate::runtime::Layout::pointers), and at most
    /// [so many](crate::runtime::reach::MOST_TRUSTED_THREADS) threads along x.
    Reach,
    /// [`Layout::apart`](crate::runtime::Layout::apart).
    Separation,
}

/// A family of processors, where families differ in what is fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tuning {
    /// As measured on AMD's.
    Generic,
    /// The same, but 256 bits take twice as long as 128, as on Zen 1.
    Halved,
    /// Gathers are fast, and the divider is slow.
    Intel,
}

/// How much is known about the blocks of a launch. The more, the faster the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BlockShape {
    /// Exactly this many threads in x, y and z.
    Exact([u32; 3]),
    /// The same, run in [strips](crate::runtime::strips) if the kernel suits that.
    Strip([u32; 3]),
    /// Any number of threads in x, and one in y and z.
    Line,
    /// Any block.
    Any,
}
