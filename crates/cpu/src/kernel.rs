//! Kernels, and the variants of their code.

use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use gantry_abi::Dim3;
use gantry_device::cluster::ClusterSettings;
use gantry_device::{Error, Kernel, KernelInfo, Result};
use gantry_os::lock;
use gantry_ptx::Statement;
use gantry_simt::runtime::service::texture::KnownTextures;
use gantry_simt::{BlockShape, Options};

use crate::code::Code;
use crate::program::Program;

/// The most that keep no thread out of a multiprocessor. A kernel whose count is unknown has these.
pub const HARMLESS_REGISTERS: u32 = 32;
/// How many block shapes get code of their own. Further ones share more general code.
const EXACT_SHAPES: usize = 4;
/// The same for the settings of the textures that are passed.
const TEXTURE_VARIANTS: usize = 4;
/// CUDA's default, for each thread.
pub const USUAL_STACK_BYTES: u32 = 1024;
const PARSER_STACK_BYTES: usize = 16 << 20;

pub struct CpuKernel {
    pub program: Arc<Program>,
    /// In the image's list of kernels.
    index: usize,
    registers: OnceLock<Option<u32>>,
    max_dynamic_shared_bytes: AtomicU32,
    cluster_settings: Mutex<ClusterSettings>,
    variants: RwLock<Vec<Variant>>,
    /// Held while compiling, so that threads that want the same variant wait for one another.
    compiling: Mutex<()>,
}

/// What a launch's code is made for, besides its blocks.
#[derive(Clone, PartialEq, Eq)]
pub struct Needs {
    pub cluster: Option<[u32; 3]>,
    pub stack_bytes: u32,
    pub allows_strips: bool,
    /// Code that is made for none takes any.
    pub textures: Option<Box<KnownTextures>>,
}

struct Variant {
    shape: BlockShape,
    needs: Needs,
    code: Result<Arc<Code>>,
}

impl CpuKernel {
    pub fn new(program: Arc<Program>, index: usize) -> Self {
        let shared = program.device.default_dynamic_shared_bytes(&program.image.kernels()[index]);
        let (registers, variants, compiling) = Default::default();
        Self {
            program,
            index,
            registers,
            max_dynamic_shared_bytes: shared.into(),
            cluster_settings: Mutex::default(),
            variants,
            compiling,
        }
    }

    pub fn declaration(&self) -> &gantry_image::Kernel {
        &self.program.image.kernels()[self.index]
    }

    /// What each thread would need on a GPU. The first call may have to run ptxas.
    pub fn registers(&self) -> u32 {
        let Program { process, image, device, .. } = &*self.program;
        let count = || process.jit.registers(image, self.index, device.model());
        self.registers.get_or_init(count).unwrap_or(HARMLESS_REGISTERS)
    }

    /// Machine code for another GPU is too weak a ground to refuse a block on, but is worth a word.
    fn warn_of_registers(&self, block: [u32; 3]) {
        let (kernel, threads) = (self.declaration(), block.iter().product::<u32>());
        if self.registers.get() == Some(&None)
            && let Some(registers) = self.program.image.registers_elsewhere(&kernel.name)
            && threads > self.program.device.threads_with_registers(registers)
        {
            let _ = writeln!(
                std::io::stderr(),
                "gantry: warning: a GPU would probably refuse blocks of {threads} threads for \
                 `{}`, whose machine code for another GPU has {registers} registers\n  \
                 help: put ptxas on PATH, and gantry will know",
                gantry_image::mangled::brief(&kernel.name)
            );
        }
    }

    /// PTX for a later GPU runs in place of the device's own machine code. If the source left the
    /// kernel out for that GPU, it would do nothing without a word.
    fn check_stands_for_cubin(&self) -> Result<()> {
        /// Machine code that only returns has no more.
        const IDLE_REGISTERS: u32 = 4;
        let (Program { image, device, .. }, name) = (&*self.program, &self.declaration().name);
        if image.target().ptx_runs_on(device.compute_capability) {
            return Ok(());
        }
        // A kernel that cannot be read is refused when it is compiled.
        let Ok((module, function)) = image.ptx_of(self.index) else { return Ok(()) };
        let works = |statement: &Statement| match statement {
            Statement::Instruction(it) => it.opcode != "ret",
            other => matches!(other, Statement::Block(_)),
        };
        if module.functions[function].body.iter().flatten().any(works)
            || image.stated_registers(name).is_none_or(|count| count <= IDLE_REGISTERS)
        {
            return Ok(());
        }
        let (major, minor) = device.compute_capability;
        Err(Error::Unsupported(format!(
            "the kernel `{}` is empty in its PTX, which is for {}, but not in the machine code that \
             a GPU of compute capability {major}.{minor} would run\n  \
             help: choose another `--model`, or embed the PTX of this one",
            gantry_image::mangled::brief(name),
            image.target()
        )))
    }

    pub fn cluster_settings(&self) -> ClusterSettings {
        *lock(&self.cluster_settings)
    }

    pub fn max_dynamic_shared_bytes(&self) -> u32 {
        self.max_dynamic_shared_bytes.load(Ordering::Relaxed)
    }

    /// The code for blocks of this shape, compiled if need be.
    pub fn code(&self, block: [u32; 3], needs: &Needs) -> Result<Arc<Code>> {
        if let Ok(code) = self.find(block, needs) {
            return code;
        }
        if needs.textures.is_some() && self.has_enough_texture_variants() {
            return self.code(block, &Needs { textures: None, ..*needs });
        }
        let _compiling = lock(&self.compiling);
        let shape = match self.find(block, needs) {
            Ok(code) => return code,
            Err(shape) => shape,
        };
        self.check_stands_for_cubin()?;
        self.warn_of_registers(block);
        let settings = &self.program.process.settings;
        let mut options = Options::new(settings.isa, shape);
        if let (BlockShape::Exact(size), true) = (shape, needs.allows_strips) {
            options.block = BlockShape::Strip(size);
        }
        options.model = self.program.device.model();
        options.tuning = gantry_jit::host::tuning();
        options.cluster = needs.cluster;
        options.stack_bytes = needs.stack_bytes;
        options.textures = needs.textures.as_deref().copied().unwrap_or_default();
        options.gang_width = settings.gang_width;
        options.optimize = settings.optimize && !settings.debug;
        options.debug = settings.debug;
        options.counting =
            self.program.process.counts.as_ref().map(|it| it.counting).unwrap_or_default();
        options.check = self.program.process.checker.is_some();
        let code = Code::build(&self.program, self.index, &options).map(Arc::new);
        // A missing or crashed LLVM may work next time. Bad code stays bad.
        if !matches!(code, Err(Error::System(_) | Error::NoCompiler(_) | Error::OutOfMemory(_))) {
            let mut variants = self.variants.write().unwrap_or_else(PoisonError::into_inner);
            variants.push(Variant { shape, needs: needs.clone(), code: code.clone() });
        }
        code
    }

    fn has_enough_texture_variants(&self) -> bool {
        let variants = self.variants.read().unwrap_or_else(PoisonError::into_inner);
        variants.iter().filter(|it| it.needs.textures.is_some()).count() >= TEXTURE_VARIANTS
    }

    /// The variant that runs such blocks, or else the shape to compile for.
    fn find(
        &self,
        block: [u32; 3],
        needs: &Needs,
    ) -> std::result::Result<Result<Arc<Code>>, BlockShape> {
        let variants = self.variants.read().unwrap_or_else(PoisonError::into_inner);
        let usable = || variants.iter().filter(|it| it.needs == *needs);
        let with = |shape| {
            let variant = usable().find(|variant| variant.shape == shape);
            variant.map(|variant| variant.code.clone()).ok_or(shape)
        };
        with(BlockShape::Exact(block)).or_else(|exact| match block {
            _ if usable().count() < EXACT_SHAPES => Err(exact),
            [_, 1, 1] => with(BlockShape::Line),
            _ => with(BlockShape::Any),
        })
    }
}

impl Kernel for CpuKernel {
    fn info(&self) -> KernelInfo {
        let (kernel, device, registers) =
            (self.declaration(), &self.program.device, self.registers());
        let fitting = device.max_block_threads.min(device.threads_with_registers(registers));
        let bounds = kernel.required_block.into_iter().chain(kernel.max_block);
        let most_threads = bounds.map(|block| block.volume());
        KernelInfo {
            max_block_threads: most_threads.fold(fitting.into(), u64::min) as u32,
            registers,
            local_bytes: kernel.local_bytes,
        }
    }

    /// Makes the code that the launch most likely needs, while ptxas counts registers.
    fn foresee_launch(&self, block: Dim3) {
        let (program, index) = (self.program.clone(), self.index);
        let (jit, model) = (&program.process.jit, program.device.model());
        // Code is made for the textures that are passed.
        if program.owner.has_textures.load(Ordering::Relaxed)
            || self.registers.get().is_some()
            || !jit.must_ask_for_registers(&program.image, index, model)
        {
            return;
        }
        let count = move || jit.registers(&program.image, index, model);
        let Ok(counting) = gantry_os::spawn("gantry-ptxas", PARSER_STACK_BYTES, count) else {
            return;
        };
        let needs = Needs {
            cluster: None,
            stack_bytes: USUAL_STACK_BYTES,
            allows_strips: true,
            textures: None,
        };
        // The launch itself reports any error.
        _ = self.code(block.to_array(), &needs);
        counting.join().into_iter().for_each(|count| _ = self.registers.set(count));
    }

    fn set_max_dynamic_shared_bytes(&self, bytes: u32) {
        self.max_dynamic_shared_bytes.store(bytes, Ordering::Relaxed);
    }

    fn set_cluster_settings(&self, settings: ClusterSettings) {
        *lock(&self.cluster_settings) = settings;
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let shared =
            u64::from(self.declaration().static_shared_bytes) + u64::from(dynamic_shared_bytes);
        Ok(self.program.device.resident_blocks(threads, self.registers(), shared))
    }
}
