//! The CPU device, through the back-end traits.

mod convoys;
mod faults;
mod process;
mod queues;
mod reach;
mod strips;
mod tiers;

use std::process::{Command, Output};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use gantry_abi::Dim3;
use gantry_cpu::CpuDevice;
use gantry_device::{
    Context, Device, Error, Extent, Fault, Launch, MemoryKind, Module, Pitched, Queue, QueueOrder,
    Result,
};
use gantry_image::Image;

const KERNELS: &str = include_str!("kernels.ptx");

struct Rig {
    context: Arc<dyn Context>,
    image: Arc<Image>,
    module: Arc<dyn Module>,
}

impl Rig {
    fn new() -> Self {
        Self::with(KERNELS)
    }

    fn with(ptx: &str) -> Self {
        let context = CpuDevice::new().unwrap().create_context().unwrap();
        let image = Arc::new(Image::from_ptx(ptx.as_bytes()).unwrap());
        Self { module: context.load(&image).unwrap(), context, image }
    }

    fn queue(&self, order: QueueOrder) -> Arc<dyn Queue> {
        self.context.create_queue(order, 0).unwrap()
    }

    fn launch_on(
        &self,
        queue: &dyn Queue,
        name: &str,
        grid: Dim3,
        threads: u32,
        pointer: u64,
    ) -> Result<()> {
        let kernel = self.module.kernel(self.image.kernel_index(name).unwrap())?;
        let (block, arguments) = (Dim3::new(threads, 1, 1), &pointer.to_le_bytes());
        let launch = Launch { block, ..launch_of(grid, arguments) };
        // SAFETY: the tests pass words that are never freed, or addresses that fault.
        unsafe { queue.launch(&kernel, &launch) }
    }

    /// Runs blocks of one thread on the default queue, and waits.
    fn run(&self, name: &str, blocks: u32, pointer: u64) -> Result<()> {
        self.launch_on(&*self.context.default_queue(), name, Dim3::new(blocks, 1, 1), 1, pointer)?;
        self.context.synchronize()
    }
}

/// Blocks of one thread.
fn launch_of(grid: Dim3, arguments: &[u8]) -> Launch<'_> {
    let block = Dim3::ONE;
    Launch {
        grid,
        block,
        dynamic_shared_bytes: 0,
        cooperative: false,
        cluster: None,
        preferred_cluster: None,
        may_overlap: false,
        arguments,
    }
}

/// Pinned words for kernels to use.
#[derive(Clone, Copy)]
struct Words(&'static [AtomicU32]);

impl Words {
    fn new(values: &[u32]) -> Self {
        let context = Box::leak(Box::new(CpuDevice::new().unwrap().create_context().unwrap()));
        let start = context.allocate(size_of_val(values) as u64, MemoryKind::Pinned).unwrap();
        // SAFETY: the memory has room for the values, and is never freed.
        unsafe {
            (start as *mut u32).copy_from(values.as_ptr(), values.len());
            Self(std::slice::from_raw_parts(start as *const AtomicU32, values.len()))
        }
    }

    fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }

    fn read(self) -> Vec<u32> {
        self.0.iter().map(|word| word.load(SeqCst)).collect()
    }
}

fn at(address: u64) -> Pitched {
    Pitched { address, row_pitch: 0, slice_pitch: 0 }
}

fn row(width: u64) -> Extent {
    Extent { width, height: 1, depth: 1 }
}

fn fault(result: Result<()>) -> Arc<Fault> {
    match result {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a fault, got {other:?}"),
    }
}

/// Runs the calling test again in a process of its own, where [`is_child`] holds.
fn rerun(variables: &[(&str, &str)]) -> Output {
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &test, "--nocapture"]).env("IS_CHILD", "1");
    command.envs(variables.iter().copied()).output().unwrap()
}

fn is_child() -> bool {
    std::env::var_os("IS_CHILD").is_some()
}

/// The output of a child that passed.
#[track_caller]
fn passed(output: Output) -> String {
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{}\n{text}", output.status);
    text
}

/// Runs `test` in a process for each number of workers.
fn with_workers(counts: &[&str], test: impl Fn()) {
    if is_child() {
        return test();
    }
    for count in counts {
        passed(rerun(&[("GANTRY_CPU_THREADS", count)]));
    }
}

#[test]
fn every_block_runs_once_with_any_shape() {
    with_workers(&["1", "5"], || {
        let (rig, words) = (Rig::new(), Words::new(&[0; 37 * 11 * 5]));
        // More block shapes than get code of their own.
        for threads in [1, 2, 3, 33, 64, 100] {
            let queue = rig.context.default_queue();
            rig.launch_on(&*queue, "count", Dim3::new(37, 11, 5), threads, words.address())
                .unwrap();
        }
        rig.context.synchronize().unwrap();
        assert_eq!(words.read(), [203; 37 * 11 * 5]);
    });
}

#[test]
fn variables_are_relocated_and_an_undefined_one_fails_only_its_users() {
    let (rig, words) = (Rig::new(), Words::new(&[0]));
    let error = rig.run("use_missing", 1, 0).unwrap_err().to_string();
    assert!(error.contains("`missing`"), "{error}");
    rig.run("follow", 1, words.address()).unwrap();
    assert_eq!(words.read(), [9]);
}

#[test]
fn allocations_are_aligned_apart_and_reused() {
    let (context, kind) = (Rig::new().context, MemoryKind::Device);
    let sizes = [1, 255, 257, 70_000, (1 << 20) - 1, 1 << 20, 5 << 20];
    let allocate = |&bytes: &u64| (context.allocate(bytes, kind).unwrap(), bytes);
    let mut blocks: Vec<_> = sizes.iter().cycle().take(70).map(allocate).collect();
    blocks.sort_unstable();
    assert!(blocks.iter().all(|(address, _)| address % 512 == 0));
    assert!(blocks.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
    let (small, _) = allocate(&300);
    // SAFETY: nothing uses the block.
    unsafe { context.free(small, 300, kind) }.unwrap();
    assert_eq!(allocate(&300).0, small);
    for bytes in [1 << 50, u64::MAX] {
        assert!(matches!(context.allocate(bytes, kind), Err(Error::OutOfMemory(_))));
    }
}
