//! Each `PASS/NAME.ptx` here stands beside the IR that its first kernel has after that pass.
//!
//! | Comment | Meaning |
//! | --- | --- |
//! | `// options: WORD...` | `avx512`, `portable`, `intel`, `check`, `unoptimized`, `rows` (a block of 16 by 4), `strip` (of 8 by 4) or `texture` (the first argument is a plain one); else optimised AVX2 |
//! | `// has: TEXT`, `// lacks: TEXT` | What the test is about, so that a new snapshot cannot lose it |
//!
//! The folder `llvm` holds the emitted text to its comments alone. `INSTA_UPDATE=always` writes the
//! snapshots again.

use std::fs;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gantry_simt::runtime::service::texture::{Descriptor, Kind, KnownTexture, SETTINGS};
use gantry_simt::{BlockShape, Isa, Options, Tuning};
use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let folders = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files"));
    let files = folders.iter().filter(|it| it.is_dir()).flat_map(|it| entries(it));
    let trial = |file: PathBuf| {
        let name = format!("{}::{}", stem(file.parent().unwrap()), stem(&file));
        Trial::test(name, move || {
            check(&file);
            Ok(())
        })
    };
    let trials = files.filter(|it| it.extension() == Some("ptx".as_ref())).map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut all: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    all.sort();
    all
}

fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

fn options<'t>(words: impl Iterator<Item = &'t str>) -> Options {
    let mut options = Options::new(Isa::Avx2, BlockShape::Exact([64, 1, 1]));
    for word in words {
        match word {
            "avx512" => options.isa = Isa::Avx512,
            "portable" => options.isa = Isa::Portable,
            "intel" => options.tuning = Tuning::Intel,
            "check" => options.check = true,
            "unoptimized" => options.optimize = false,
            "rows" => options.block = BlockShape::Exact([16, 4, 1]),
            "strip" => options.block = BlockShape::Strip([8, 4, 1]),
            "texture" => options.textures[0] = Some(plain_texture()),
            _ => panic!("there is no option `{word}`"),
        }
    }
    options
}

fn plain_texture() -> KnownTexture {
    let setting = |offset| match offset == offset_of!(Descriptor, kind) {
        true => Kind::Texture as u32,
        false => (offset == offset_of!(Descriptor, is_plain)).into(),
    };
    KnownTexture { argument: 0, settings: SETTINGS.map(setting) }
}

fn check(file: &Path) {
    let (text, folder) = (fs::read_to_string(file).unwrap(), file.parent().unwrap());
    let comments = |key| text.lines().filter_map(move |line| line.strip_prefix(key));
    let options = options(comments("// options: ").flat_map(str::split_whitespace));
    let module = gantry_ptx::parse(&text).unwrap();
    let (kernel, _) = module.kernels().next().unwrap();

    let mut stages = vec![(String::new(), String::new())];
    let mut note =
        |pass: &str, ir: &dyn std::fmt::Display| stages.push((pass.into(), ir.to_string()));
    let compiled = gantry_simt::explain(&module, kernel, &options, &mut note).unwrap();
    stages.push(("llvm".into(), compiled.llvm_ir));
    let pass = stem(folder);
    let [(_, before), (_, ir)] =
        stages.array_windows().find(|[_, it]| it.0 == pass).expect("it runs");

    assert!(before != ir, "the pass changed nothing:\n{ir}");
    comments("// has: ").for_each(|it| assert!(ir.contains(it), "`{it}` is not in\n{ir}"));
    comments("// lacks: ").for_each(|it| assert!(!ir.contains(it), "`{it}` is in\n{ir}"));
    if pass != "llvm" {
        insta::with_settings!(
            { snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true },
            { insta::assert_snapshot!(stem(file), ir) }
        );
    }
}
