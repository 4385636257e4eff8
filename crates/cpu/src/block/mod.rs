//! Runs the blocks of a launch.

mod area;
mod collective;
mod convoy;
mod deadlock;
mod failure;
mod frame;
mod member;
mod pointers;
mod reach;
mod registers;
mod scheduler;
mod strips;
mod tiers;
mod totals;
mod turns;
mod warp;

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

pub use failure::Failure;
pub use frame::{Frame, Multiprocessor, Progress};
use gantry_device::{DeviceInfo, Error, Launch, Result};
use gantry_simt::runtime::Schedule;
use gantry_simt::runtime::service::asynchronous::Operation;
pub use member::Call;
pub use reach::Reacher;
use smallvec::SmallVec;
pub use totals::WorkerTotals;

use crate::code::Code;
use crate::context::Scope;
use crate::kernel::HARMLESS_REGISTERS;

/// A queued launch.
pub struct Grid {
    pub code: Arc<Code>,
    pub shape: [u32; 3],
    pub block: [u32; 3],
    /// With no clusters, each block is one.
    cluster: [u32; 3],
    dynamic_shared_bytes: u32,
    id: u64,
    arguments: SmallVec<[u8; 64]>,
    targets: pointers::Targets,
    /// What workers can keep totals for.
    counters: OnceLock<Option<Range<u64>>>,
    workspace: Option<Arc<Workspace>>,
    handover: tiers::Handover,
    /// Whether it may start before the kernel in front of it has ended. It never does.
    pub may_overlap: bool,
    pub checked: Option<Arc<gantry_check::Launch>>,
}

/// What `cooperative_groups` expects of a cooperative launch: a size that it ignores, then the
/// word that the grid's barrier counts in.
#[derive(Default)]
#[repr(align(128))]
struct Workspace([AtomicU32; 2]);

impl Grid {
    pub fn new(code: Arc<Code>, launch: &Launch<'_>, scope: &Scope, id: u64) -> Result<Self> {
        if let Some(checker) = &code.program.process.checker {
            checker.hide_device_memory();
        }
        let (code, targets) = pointers::variant_for(code, launch, scope)?;
        let (shape, block) = (launch.grid.to_array(), launch.block.to_array());
        let cluster = launch.cluster.map_or([1; 3], |it| it.to_array());
        let pointer = |source| pointers::value(&code, launch.arguments, source);
        let check = |it| Arc::new(gantry_check::Launch::new(it, [shape, cluster, block], pointer));
        let grid = Self {
            checked: code.subject.as_ref().map(check),
            may_overlap: launch.may_overlap,
            code,
            targets,
            counters: OnceLock::new(),
            shape,
            block,
            cluster,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            id,
            arguments: SmallVec::from_slice(launch.arguments),
            workspace: launch.cooperative.then(Arc::default),
            handover: tiers::Handover::default(),
        };
        let most = grid.code.program.device.shared_bytes_per_multiprocessor;
        match grid.shared_bytes() {
            bytes if bytes <= most.into() => Ok(grid),
            bytes => Err(Error::OverLimit(format!(
                "a block needs {bytes} bytes of shared memory, and a multiprocessor has {most}"
            ))),
        }
    }

    pub fn clusters(&self) -> u64 {
        self.shape_in_clusters().into_iter().product()
    }

    pub fn blocks_per_cluster(&self) -> u32 {
        self.cluster.into_iter().product()
    }

    fn shape_in_clusters(&self) -> [u64; 3] {
        match self.cluster {
            [1, 1, 1] => self.shape.map(u64::from),
            sides => [0, 1, 2].map(|axis| (self.shape[axis] / sides[axis]).into()),
        }
    }

    /// The id of the block with this rank in the cluster with this number.
    pub fn block_id(&self, cluster: u64, rank: u32) -> [u32; 3] {
        let axis = self.axis();
        axis.first(gantry_device::cluster::block_id(
            axis.first(self.shape),
            self.cluster,
            cluster,
            rank,
        ))
    }

    /// The id of the first block of the next cluster. Blocks can be so short that a division would show.
    #[inline]
    fn cluster_after(&self, id: [u32; 3]) -> [u32; 3] {
        let axis = self.axis();
        let ([x, y, z], shape) = (axis.first(id), axis.first(self.shape));
        axis.first(if x + self.cluster[0] < shape[0] {
            [x + self.cluster[0], y, z]
        } else if y + self.cluster[1] < shape[1] {
            [0, y + self.cluster[1], z]
        } else {
            [0, 0, z + self.cluster[2]]
        })
    }

    /// Whether each block is one call, and leaves nothing for the runtime to finish or to clear.
    fn has_plain_blocks(&self) -> bool {
        let layout = &self.code.layout;
        layout.schedule == Schedule::Lockstep
            && self.cluster == [1; 3]
            && layout.requests.is_empty()
            && layout.matrix_instructions.is_empty()
            && layout.reserved_shared.is_empty()
            && self.checked.is_none()
    }

    pub fn is_cooperative(&self) -> bool {
        self.workspace.is_some()
    }

    pub fn cancels_clusters(&self) -> bool {
        self.code
            .layout
            .requests
            .iter()
            .any(|it| matches!(it.operation, Operation::TryCancel { .. }))
    }

    /// How many of its blocks a multiprocessor is known to keep resident.
    pub fn resident_blocks(&self, device: &DeviceInfo) -> u32 {
        device.resident_blocks(self.threads(), HARMLESS_REGISTERS, self.shared_bytes()).max(1)
    }

    pub fn threads(&self) -> u32 {
        self.block.into_iter().product()
    }

    pub fn shared_bytes(&self) -> u64 {
        // What the layout adds, such as the gaps in checked code, must not change what can be launched.
        let fixed = self.code.program.image.kernels()[self.code.kernel].static_shared_bytes;
        u64::from(fixed) + u64::from(self.dynamic_shared_bytes)
    }
}
