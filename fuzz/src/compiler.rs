//! Each kernel either compiles, or is refused for a reason that is not a bug of the compiler's.

use gantry_simt::{BlockShape, Compiled, Isa, Options, Tuning};

pub(crate) fn run(text: &[u8]) -> bool {
    !compile(text).is_empty()
}

/// The kernels that compile.
pub fn compile(text: &[u8]) -> Vec<Compiled> {
    let Ok(module) = gantry_ptx::parse(text) else { return Vec::new() };
    let options = options(text);
    let results = module.kernels().map(|(index, _)| gantry_simt::compile(&module, index, &options));
    let explained = results.map(|result| {
        result.inspect_err(|error| {
            let diagnostic = module.diagnostic(&error.message, error.span);
            assert!(!error.message.contains("has a bug"), "{diagnostic}");
        })
    });
    explained.flatten().collect()
}

/// The text's length picks the options, so that a file repeats its run. The lists' lengths have no
/// common factor, so every combination comes up.
pub fn options(text: &[u8]) -> Options {
    use BlockShape::{Any, Exact, Line};
    fn pick<T: Copy>(number: usize, choices: &[T]) -> T {
        choices[number % choices.len()]
    }
    let number = text.len();
    let exact = [[1, 1, 1], [256, 1, 1], [33, 1, 1], [16, 16, 1], [5, 3, 2]].map(Exact);
    let block = pick(number, &[&exact[..], &[Line, Any]].concat());
    let mut options = Options::new(pick(number, &[Isa::Avx2, Isa::Avx512, Isa::Portable]), block);
    options.gang_width = pick(number, &[None, Some(4), Some(8), Some(16), Some(32), Some(64)]);
    options.optimize = pick(number, &[true, true, true, false]);
    options.tuning = if number % 7 < 3 { Tuning::Intel } else { Tuning::Generic };
    options.check = number % 11 < 3;
    options
}
