//! Runs the target that `FUZZ_TARGET` names under libFuzzer. `cargo xtask fuzz` builds it.
#![no_main]

use std::sync::LazyLock;

use gantry_fuzz::{Mutator, TARGETS, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.into_iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});
static MUTATOR: LazyLock<Mutator> = LazyLock::new(|| Mutator::new(&(TARGET.seeds)()));

/// Writes the seeds to the current folder, which is the corpus.
fn sow() {
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(format!("seed-{number}"), seed).expect("the corpus is writable");
    }
}

fuzz_target!(init: sow(), |input: &[u8]| {
    (TARGET.run)(input);
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    // libFuzzer's own edits learn from comparisons, which helps parsers more than the compiler.
    let one_in = if TARGET.name == gantry_fuzz::COMPILER.name { 16 } else { 2 };
    if seed.is_multiple_of(one_in) {
        return fuzzer_mutate(buffer, size, most);
    }
    let mut input = buffer[..size].to_vec();
    MUTATOR.mutate(&mut input, seed.into());
    input.truncate(most);
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
});
