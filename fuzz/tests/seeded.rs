//! A short, repeatable run of each target. `FUZZ_SEED` picks other inputs, `FUZZ_SCALE` more.

use std::path::Path;
use std::{env, fs, panic};

use gantry_fuzz::{COMPILER, IMAGE, Mutator, PTX, Target};
use gantry_jit::llvm;
use gantry_simt::Isa;

fn setting(name: &str) -> u64 {
    env::var(name).map_or(1, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

fn fuzz(target: &Target, cases: u64) {
    let seeds = (target.seeds)();
    for seed in &seeds {
        assert!((target.run)(seed), "a seed is refused:\n{}", String::from_utf8_lossy(seed));
    }
    let (mutator, cases) = (Mutator::new(&seeds), cases * setting("FUZZ_SCALE"));
    let mut random = fastrand::Rng::with_seed(setting("FUZZ_SEED"));
    let (mut accepted, mut failed) = (0, Vec::new());
    for case in 0..cases {
        let mut input = random.choice(&seeds).unwrap().clone();
        mutator.mutate(&mut input, random.u64(..));
        match panic::catch_unwind(|| (target.run)(&input)) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => {
                let name = format!("{}-{case}", target.name);
                let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
                fs::write(&file, input).unwrap();
                eprintln!("the input of that panic is {}", file.display());
                failed.push(file);
            }
        }
    }
    assert!(failed.is_empty(), "{} of {cases} inputs found a fault", failed.len());
    // Edits that are all fatal, or all harmless, would test little.
    assert!((cases / 20..cases).contains(&accepted), "{accepted} of {cases} were accepted");
}

#[test]
fn ptx() {
    fuzz(&PTX, 2000);
}

#[test]
fn image() {
    fuzz(&IMAGE, 10_000);
}

#[test]
fn compiler() {
    fuzz(&COMPILER, 2000);
}

#[test]
fn llvm_takes_what_the_compiler_emits() {
    fn run(text: &[u8]) -> bool {
        let kernels = gantry_fuzz::compiler::compile(text);
        let x86 = |cpu| llvm::Target { triple: "x86_64-unknown-linux-gnu", cpu, features: "" };
        let target = match gantry_fuzz::compiler::options(text).isa {
            Isa::Portable => llvm::Target::HOST,
            Isa::Avx2 => x86("x86-64-v3"),
            Isa::Avx512 => x86("x86-64-v4"),
        };
        for kernel in &kernels {
            llvm::object(&kernel.llvm_ir, kernel.llvm_passes, target).unwrap();
        }
        !kernels.is_empty()
    }
    fuzz(&Target { name: "llvm", run, ..COMPILER }, 100);
}
