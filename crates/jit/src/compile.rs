//! From a kernel's PTX to code that can be called.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use gantry_device::{Error, Result};
use gantry_image::Image;
use gantry_image::mangled::demangle;
use gantry_interpreter::Program;
use gantry_model::Model;
use gantry_os::{address_space_note, with_default_floats};
use gantry_ptx::Module;
use gantry_simt::bytecode::Bytecode;
use gantry_simt::runtime::{ENTRY, Layout};
use gantry_simt::{Compiled, ErrorKind, Options};
use twox_hash::XxHash3_128;

use crate::cache::{Cache, Entry};
use crate::host::{self, Processor};
use crate::llvm::{self, Helpers, Target};
use crate::loader::Executable;
use crate::ptxas::Ptxas;
use crate::settings::Settings;
use crate::upgrade::Upgrade;
use crate::{debugger, registers, spinner};

/// Compiles the kernels of a process. A kernel is named by its index in its image's list.
pub struct Jit {
    /// What the code is for.
    pub processor: Processor,
    settings: &'static Settings,
    cache: &'static Cache,
}

/// What runs kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// The interpreter, until an [`Upgrade`] or the cache has compiled code.
    Auto,
    /// Only the interpreter.
    Interpreter,
    /// Only compiled code.
    Compiler,
}

/// One variant of a kernel, ready to run.
#[derive(Clone)]
pub struct Built {
    /// What it expects of its caller.
    pub layout: Layout,
    /// Its code.
    pub body: Body,
    /// Whether it came from the disk cache.
    pub was_cached: bool,
}

/// A kernel's code, in one tier.
#[derive(Clone)]
pub enum Body {
    /// Mapped machine code.
    Compiled(Arc<Executable>),
    /// Bytecode, and the way on unless it is to stay that.
    Interpreted(Arc<Program>, Option<Arc<Upgrade>>),
}

/// What to build.
pub(crate) struct Variant {
    jit: &'static Jit,
    image: Arc<Image>,
    kernel: usize,
    options: Options,
}

impl Jit {
    /// LLVM starts on first use.
    pub fn from_environment() -> Self {
        let settings = Settings::get();
        Self { processor: Processor::detect(), settings, cache: Cache::get() }
    }

    /// The registers that a thread would need on a GPU, from the machine code beside the kernel's
    /// PTX, from ptxas, or from its directives. `None` if none of them tells.
    pub fn registers(&self, image: &Image, kernel: usize, model: Model) -> Option<u32> {
        let by_directives = || registers::by_directives(image, kernel, model);
        let ask = || Ptxas::new(image, kernel, model)?.registers(self.cache);
        let stated = image.stated_registers(&image.kernels()[kernel].name);
        // Either may parse the kernel.
        stated.or_else(|| with_default_floats(|| ask().or_else(by_directives)))
    }

    /// Whether [`registers`](Self::registers) would run ptxas.
    pub fn must_ask_for_registers(&self, image: &Image, kernel: usize, model: Model) -> bool {
        image.stated_registers(&image.kernels()[kernel].name).is_none()
            && Ptxas::new(image, kernel, model).is_some_and(|it| !it.has_told_registers(self.cache))
    }

    /// Takes what the cache has, and otherwise does as little as the tier allows.
    pub fn build(
        &'static self,
        image: &Arc<Image>,
        kernel: usize,
        options: &Options,
        tier: Tier,
    ) -> Result<Built> {
        let built = self.build_as_given(image, kernel, options, tier)?;
        // Only the first build tells whether a kernel recurses, and few do.
        let ask = || Ptxas::new(image, kernel, options.model)?.frames(self.cache);
        let stacked = &built.layout.stacked;
        let Some(frames) = stacked.first().and_then(|_| with_default_floats(ask)) else {
            return Ok(built);
        };
        let frame = |index: usize| stacked.get(index).and_then(|name| frames.get(name));
        let frame_bytes = std::array::from_fn(|index| frame(index).copied().unwrap_or(0));
        self.build_as_given(image, kernel, &Options { frame_bytes, ..*options }, tier)
    }

    fn build_as_given(
        &'static self,
        image: &Arc<Image>,
        kernel: usize,
        options: &Options,
        tier: Tier,
    ) -> Result<Built> {
        let variant = Variant { jit: self, image: image.clone(), kernel, options: *options };
        let is_dumped = self.settings.dump_folder.is_some();
        if tier != Tier::Interpreter
            && !is_dumped
            && let Some(built) = variant.load_compiled()
        {
            return built;
        }
        if tier == Tier::Compiler || tier == Tier::Auto && is_dumped {
            return spinner::during(variant.name(), || variant.compile());
        }
        let (code, layout, was_cached) = spinner::during(variant.name(), || variant.bytecode())?;
        // SAFETY: they were made together, and for no extension beyond this processor's.
        let program = unsafe { Program::new(code, layout.clone(), options.isa.min(host::isa())) };
        let upgrade = (tier == Tier::Auto).then(|| Upgrade::new(variant, program.size()));
        Ok(Built { layout, body: Body::Interpreted(Arc::new(program), upgrade), was_cached })
    }
}

impl Variant {
    pub fn name(&self) -> &str {
        &self.image.kernels()[self.kernel].name
    }

    /// Runs LLVM, and keeps what it makes in the cache.
    pub fn compile(&self) -> Result<Built> {
        let (Jit { settings, cache, .. }, key) = (self.jit, self.key(Tier::Compiler));
        let dump = |extension: &str, bytes: &[u8]| match &settings.dump_folder {
            Some(folder) => dump(folder, self.name(), key, extension, bytes),
            None => Ok(()),
        };
        Helpers::get().warm_up(settings);
        let lowering = if self.options.debug { debugger::compile } else { gantry_simt::compile };
        let Compiled { llvm_ir, llvm_passes, layout } = self.lower(lowering)?;
        dump("ll", llvm_ir.as_bytes())?;
        let object = llvm::object(&llvm_ir, llvm_passes, Target::host(self.options.isa))?;
        dump("o", &object)?;
        let entry = Entry { library: self.library(), layout, object };
        cache.store(key, &entry);
        map(entry, false)
    }

    /// In how many runs it has been hot, and yet left no compiled code.
    pub fn hot_runs(&self) -> u32 {
        self.jit.cache.load_value(self.key(Tier::Auto)).unwrap_or(0)
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn count_hot_run(&self) {
        self.jit.cache.store_value(self.key(Tier::Auto), &self.hot_runs().saturating_add(1));
    }

    fn load_compiled(&self) -> Option<Result<Built>> {
        // With no LLVM at hand, code from any version is better than none.
        let is_current = |entry: &Entry| self.library().is_none_or(|it| Some(it) == entry.library);
        Some(map(self.jit.cache.load(self.key(Tier::Compiler), is_current)?, true))
    }

    /// Also says whether the cache had it.
    fn bytecode(&self) -> Result<(Bytecode, Layout, bool)> {
        let (cache, key) = (&self.jit.cache, self.key(Tier::Interpreter));
        if let Some((code, layout)) = cache.load_value(key) {
            return Ok((code, layout, true));
        }
        let translated = self.lower(gantry_simt::translate)?;
        cache.store_value(key, &translated);
        Ok((translated.0, translated.1, false))
    }

    fn key(&self, tier: Tier) -> u128 {
        let Self { jit, image, kernel, options } = self;
        let made_by = (env!("GANTRY_CODE_FINGERPRINT"), &jit.processor.identity, tier);
        let identity = (made_by, image.hash_of(*kernel), kernel, options);
        XxHash3_128::oneshot(format!("{identity:?}").as_bytes())
    }

    fn library(&self) -> Option<String> {
        Helpers::get().preferred_library(self.jit.settings).and_then(describe_library)
    }

    fn lower<T: Send + 'static>(&self, lowering: Lowering<T>) -> Result<T> {
        lower(&self.image, self.kernel, self.options, lowering)
    }
}

fn map(Entry { layout, object, .. }: Entry, was_cached: bool) -> Result<Built> {
    let body = Body::Compiled(Arc::new(Executable::load(&object, ENTRY)?));
    Ok(Built { layout, body, was_cached })
}

type Lowering<T> = fn(&Module, usize, &Options) -> std::result::Result<T, gantry_simt::Error>;

/// Runs the compiler on a thread of its own: the caller's stack may be small, and its rounding
/// mode would change how constants fold.
fn lower<T: Send + 'static>(
    image: &Arc<Image>,
    kernel: usize,
    options: Options,
    lowering: Lowering<T>,
) -> Result<T> {
    let start = |stack_bytes| {
        let image = image.clone();
        gantry_os::spawn("gantry-compile", stack_bytes, move || {
            let (ptx, function) =
                image.ptx_of(kernel).map_err(|it| Error::InvalidCode(it.to_string()))?;
            lowering(&ptx, function, &options).map_err(|error| in_words(&ptx, &error))
        })
    };
    let thread = start(512 << 20).or_else(|_| start(32 << 20)).map_err(|error| {
        let note = address_space_note();
        Error::System(format!("cannot start the compiler's thread: {error}{note}"))
    })?;
    thread.join().map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let reason = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        Error::Unsupported(format!("a bug in gantry stopped its compiler: {reason}"))
    })?
}

fn in_words(ptx: &Module, error: &gantry_simt::Error) -> Error {
    let text = ptx.diagnostic(&with_demangled_names(&error.message), error.span);
    match error.kind {
        ErrorKind::Invalid => Error::InvalidCode(text),
        ErrorKind::Unsupported => Error::Unsupported(text),
        ErrorKind::OverLimit => Error::OverLimit(text),
    }
}

/// Messages quote names in backticks. The excerpt that follows shows them as the PTX has them.
fn with_demangled_names(message: &str) -> String {
    message.split('`').map(demangle).collect::<Vec<_>>().join("`")
}

/// Tells one build of LLVM from another without loading it.
fn describe_library(path: &Path) -> Option<String> {
    let bytes = fs::metadata(path).ok()?.len();
    Some(format!("{} {bytes}", path.file_name()?.display()))
}

fn dump(folder: &Path, kernel: &str, key: u128, extension: &str, bytes: &[u8]) -> Result<()> {
    let name: String = kernel.chars().take(160).collect();
    let path = folder.join(format!("{name}-{:08x}.{extension}", key as u32));
    fs::create_dir_all(folder).and_then(|()| fs::write(&path, bytes)).map_err(|error| {
        Error::System(format!("GANTRY_CPU_DUMP: cannot write {}: {error}", path.display()))
    })
}
