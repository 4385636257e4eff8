//! Decides when an interpreted kernel is compiled.
//!
//! Both are counted in the interpreter's units of work: what the kernel has cost so far, and the
//! *price* that LLVM is expected to ask.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::Instant;

use gantry_device::{Error, Result};
use gantry_image::mangled::brief;
use gantry_simt::{Isa, Options, Tuning};

use crate::compile::{Built, Variant};
use crate::spinner;

/// The price of an empty kernel, and what each unit of a kernel's size adds.
const BASE_PRICE: u64 = 8_000_000;
const PRICE_OF_SIZE: u64 = 20_000;
/// A kernel that has cost this share of its price is *hot*, and likely to cost far more.
const HOT_SHARE: u64 = 16;
/// A launch of less than this share ends well before LLVM would.
const SHORT_SHARE: u64 = 2;
/// After so many runs that ended before LLVM did, a hot kernel waits for it at its first launch.
const HOT_RUNS: u32 = 2;
/// What a launch costs beyond a compiled one.
const LAUNCH_WORK: u64 = 4_000;
/// It demangles names, and LLVM's part runs elsewhere.
const STACK_BYTES: usize = 16 << 20;

/// The way from a kernel's bytecode to its compiled code.
pub struct Upgrade {
    variant: Variant,
    price: u64,
    spent: AtomicU64,
    /// How much must have been spent for LLVM to begin in the background.
    due: AtomicU64,
    is_counted: AtomicBool,
    has_begun: AtomicBool,
    /// When LLVM was done, and what it made unless it failed.
    outcome: OnceLock<(Instant, Option<Built>)>,
}

impl Upgrade {
    pub(crate) fn new(variant: Variant, size: u64) -> Arc<Self> {
        let (is_counted, has_begun, outcome) = Default::default();
        let price = BASE_PRICE + PRICE_OF_SIZE * size;
        let spent = if variant.hot_runs() >= HOT_RUNS { price } else { 0 };
        let [spent, due] = [spent, price / HOT_SHARE].map(AtomicU64::new);
        Arc::new(Self { variant, price, spent, due, is_counted, has_begun, outcome })
    }

    /// Counts work that has been done. A kernel that is hot by it is compiled in the background.
    pub fn spend(self: &Arc<Self>, work: u64) {
        if !self.has_begun.load(Ordering::Relaxed)
            && self.spent.fetch_add(work, Ordering::Relaxed) + work
                >= self.due.load(Ordering::Relaxed)
        {
            self.begin();
        }
    }

    /// Counts a launch. That of a hot kernel waits for LLVM, so that what a program measures after
    /// warming up is compiled code.
    pub fn note_launch(self: &Arc<Self>) {
        self.due.store(self.price / HOT_SHARE, Ordering::Relaxed);
        self.spend(LAUNCH_WORK);
        if self.has_begun.load(Ordering::Relaxed) {
            self.wait();
        }
    }

    /// Waits for LLVM, if that is sooner than having each of the `workers` do so much work. From a
    /// short launch LLVM would only take a core, so it begins when that is nearly done.
    pub fn expect(self: &Arc<Self>, work: u64, workers: u64) {
        let price = self.price / slowness(self.variant.options());
        if work >= price {
            self.begin();
            return self.wait();
        }
        let due = self.spent.load(Ordering::Relaxed) + work * workers / 8 * 7;
        if work < price / SHORT_SHARE && self.due.fetch_max(due, Ordering::Relaxed) < due {
            self.count_hot_run();
        }
    }

    fn count_hot_run(&self) {
        if !self.is_counted.swap(true, Ordering::Relaxed) {
            self.variant.count_hot_run();
        }
    }

    /// When LLVM was done, whether it succeeded or not.
    pub fn ended(&self) -> Option<Instant> {
        self.outcome.get().map(|(when, _)| *when)
    }

    /// The compiled code, once there is any.
    pub fn compiled(&self) -> Option<&Built> {
        self.outcome.get()?.1.as_ref()
    }

    /// Nothing joins the thread. If the program exits first, LLVM's helper exits with it.
    fn begin(self: &Arc<Self>) {
        if self.has_begun.swap(true, Ordering::Relaxed) {
            return;
        }
        let this = self.clone();
        let compile = move || {
            this.count_hot_run();
            this.end(this.variant.compile())
        };
        if let Err(error) = gantry_os::spawn("gantry-upgrade", STACK_BYTES, compile) {
            self.end(Err(Error::System(format!("cannot start the compiler's thread: {error}"))));
        }
    }

    fn end(&self, built: Result<Built>) {
        static WARNING: Once = Once::new();
        if let Err(error) = &built {
            WARNING.call_once(|| {
                let text = format!(
                    "warning: `{}` stays in the interpreter, which is many times slower: {error}\n",
                    brief(self.variant.name())
                );
                let _ = std::io::stderr().write_all(text.as_bytes());
            });
        }
        self.outcome.get_or_init(|| (Instant::now(), built.ok()));
    }

    fn wait(&self) {
        if self.outcome.get().is_none() {
            spinner::during(self.variant.name(), || self.outcome.wait());
        }
    }
}

/// Prices are for AVX-512. Shorter registers slow the interpreter by about so much, and not LLVM.
fn slowness(options: &Options) -> u64 {
    match (options.isa, options.tuning) {
        (Isa::Avx512, _) => 1,
        (Isa::Avx2, Tuning::Generic | Tuning::Intel) => 2,
        (Isa::Avx2, Tuning::Halved) | (Isa::Portable, _) => 3,
    }
}
