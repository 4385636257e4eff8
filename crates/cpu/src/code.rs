//! A kernel's code, linked to its module's variables.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use gantry_check::Subject;
use gantry_device::{Address, Result};
use gantry_jit::{Body, Built, Tier, Upgrade};
use gantry_os::{lock, serial_number};
use gantry_profile::{Activity, Began, Variant};
use gantry_simt::runtime::Layout;
use gantry_simt::{Options, Trust};

use crate::counts::Counts;
use crate::program::Program;

/// One variant of a kernel, mapped and linked.
pub struct Code {
    pub program: Arc<Program>,
    /// In the image's list of kernels.
    pub kernel: usize,
    pub layout: Layout,
    pub symbols: Vec<Address>,
    /// Whether one of its blocks has had to wait for something outside itself.
    pub polls: AtomicBool,
    /// Tells it from all other code that the process has ever had.
    pub serial: u64,
    pub body: Body,
    /// What the checks know of it, if the process has any.
    pub subject: Option<Arc<Subject>>,
    pub counts: Option<Counts>,
    options: Options,
    /// Its variants that trust less.
    wary: Mutex<Vec<Arc<Self>>>,
    /// What its upgrade has made.
    compiled: OnceLock<Option<Arc<Self>>>,
}

impl Code {
    pub fn build(program: &Arc<Program>, kernel: usize, options: &Options) -> Result<Self> {
        let process = program.process;
        let began = process.profile.begin();
        let tier = match process.settings.tier {
            _ if options.debug => Tier::Compiler,
            // Whoever measures a kernel means its compiled code.
            Tier::Auto if process.settings.perf_map || process.profile.is_on() => Tier::Compiler,
            tier => tier,
        };
        let built = process.jit.build(&program.image, kernel, options, tier)?;
        Self::link(program, kernel, options, built, began)
    }

    fn link(
        program: &Arc<Program>,
        kernel: usize,
        options: &Options,
        Built { layout, body, was_cached }: Built,
        began: Began,
    ) -> Result<Self> {
        let (process, declared) = (program.process, &program.image.kernels()[kernel]);
        let symbols = program.link(kernel, &layout.symbols)?;
        if let (Body::Compiled(executable), true) = (&body, process.settings.perf_map) {
            executable.name_for_perf(&declared.demangled());
        }
        let subject = process.checker.map(|checker| Subject {
            checker,
            image: program.image.clone(),
            source_hash: program.image.hash_of(kernel),
            kernel,
            layout: layout.clone(),
        });
        let code = Self {
            program: program.clone(),
            kernel,
            serial: serial_number(),
            counts: Counts::of(program, kernel, &layout)?,
            layout,
            symbols,
            polls: AtomicBool::new(false),
            body,
            subject: subject.map(Arc::new),
            options: *options,
            wary: Mutex::default(),
            compiled: OnceLock::new(),
        };
        process.profile.write(began, || {
            let variant = Variant {
                kernel: declared.demangled(),
                cached: was_cached,
                gang_width: code.layout.gang_width,
                gathers: program.image.places(kernel, &code.layout.gathers),
            };
            Activity::Build { code: code.serial, variant }
        });
        Ok(code)
    }

    /// Its instructions, if it is compiled.
    pub fn text(&self) -> Option<Range<usize>> {
        if let Body::Compiled(executable) = &self.body { Some(executable.text()) } else { None }
    }

    /// The way to compiled code, if it is interpreted for now.
    pub fn upgrade(&self) -> Option<&Arc<Upgrade>> {
        if let Body::Interpreted(_, upgrade) = &self.body { upgrade.as_ref() } else { None }
    }

    /// What its upgrade has made, once LLVM is done.
    pub fn compiled(&self) -> Option<&Arc<Self>> {
        let (built, began) = (self.upgrade()?.compiled()?, self.program.process.profile.begin());
        let link = || Self::link(&self.program, self.kernel, &self.options, built.clone(), began);
        self.compiled.get_or_init(|| link().ok().map(Arc::new)).as_ref()
    }

    /// The code that a new launch is to have. This may wait for LLVM.
    pub fn for_launch(self: Arc<Self>) -> Arc<Self> {
        self.upgrade().inspect(|upgrade| upgrade.note_launch());
        self.compiled().cloned().unwrap_or(self)
    }

    /// The same kernel, counting on less. It is compiled if need be.
    pub fn trusting(&self, trust: Trust) -> Result<Arc<Self>> {
        let mut wary = lock(&self.wary);
        if let Some(code) = wary.iter().find(|it| it.options.trust == trust) {
            return Ok(code.clone());
        }
        let code = Self::build(&self.program, self.kernel, &Options { trust, ..self.options })?;
        Ok(wary.push_mut(Arc::new(code)).clone())
    }
}
