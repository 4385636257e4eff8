//! Asks NVIDIA's assembler what a kernel would need on the GPU that the CPU presents.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use gantry_image::Image;
use gantry_model::Model;
use twox_hash::XxHash3_128;

use crate::cache::Cache;
use crate::llvm::spawn::{self, Rewritten};

/// How the options of ptxas start that only tune it. An image's others are not ours to pass on, and
/// may change the count.
const TUNING_OPTIONS: &str = "-maxrregcount --maxrregcount -O --opt-level -g --device-debug \
    --dont-merge-basicblocks --return-at-end --generate-line-info -lineinfo -fmad --fmad -dlcm \
    -dscm -v --verbose -w --warn";
/// What `-rdc=true` asks for. A kernel then has the most registers that any of its callees needs.
pub const RELOCATABLE: &str = "--compile-only";

/// A run of ptxas on one kernel, which the cache may spare.
pub struct Ptxas<'i> {
    image: &'i Image,
    index: usize,
    program: PathBuf,
    file: fs::Metadata,
    target: String,
    is_relocatable: bool,
    arguments: Vec<&'i str>,
}

impl<'i> Ptxas<'i> {
    /// `None` if there is no ptxas, or if it would not build the kernel as its container asks.
    pub fn new(image: &'i Image, index: usize, model: Model) -> Option<Self> {
        let (gpu, written_for) = (model.gpu(), image.target());
        let all_options = image.assembler_options().split_whitespace();
        let is_relocatable = all_options.clone().any(|word| word == RELOCATABLE);
        let options = all_options.filter(|&word| word != RELOCATABLE);
        let only_tunes = |word: &str| {
            word.parse::<u32>().is_ok() || TUNING_OPTIONS.split(' ').any(|it| word.starts_with(it))
        };
        if !written_for.ptx_runs_on(gpu.capability) || !options.clone().all(only_tunes) {
            return None;
        }
        let (program, file) = find_ptxas()?;
        let suffix = written_for.name().trim_start_matches(|it| it != 'a' && it != 'f');
        let target = format!("-arch=sm_{}{suffix}", gpu.architecture());
        let kernel = &image.kernels()[index].name[..];
        let scope = if is_relocatable { vec![RELOCATABLE] } else { vec!["-e", kernel] };
        let arguments = options.chain(scope).collect();
        Some(Self { image, index, program, file, target, is_relocatable, arguments })
    }

    /// The registers of each thread.
    pub fn registers(&self, cache: &Cache) -> Option<u32> {
        let kernel = &self.image.kernels()[self.index].name;
        if let Some(count) = cache.load_value(self.key(kernel)) {
            return Some(count);
        }
        let mut cubin = self.run()?.contents;
        if self.is_relocatable {
            cubin = link(&self.program, &self.target, &cubin)?;
        }
        let mut counts = gantry_image::register_counts(&cubin).ok()?;
        counts.retain(|(name, _)| self.image.kernel_index(name).is_some());
        counts.iter().for_each(|(name, count)| cache.store_value(self.key(name), count));
        counts.into_iter().find(|(name, _)| name == kernel).map(|(_, count)| count)
    }

    pub fn has_told_registers(&self, cache: &Cache) -> bool {
        cache.load_value::<u32>(self.key(&self.image.kernels()[self.index].name)).is_some()
    }

    /// The stack frame of each function. A cubin states only the kernel's, so they are from the log.
    pub fn frames(&self, cache: &Cache) -> Option<HashMap<String, u32>> {
        let key = self.key("the frames");
        cache.load_value(key).or_else(|| {
            let log = self.run()?.log;
            let frame = |report: &str| {
                let mut words = report.split_whitespace();
                Some((words.next()?.to_owned(), words.next()?.parse().ok()?))
            };
            let frames = log.split("Function properties for").skip(1).filter_map(frame).collect();
            cache.store_value(key, &frames);
            Some(frames)
        })
    }

    fn key(&self, subject: &str) -> u128 {
        let Self { image, index, program, file, target, arguments, .. } = self;
        let tool = (program, file.len(), file.mtime(), target, arguments);
        XxHash3_128::oneshot(format!("{:?}", (tool, image.hash_of(*index), subject)).as_bytes())
    }

    fn run(&self) -> Option<Rewritten> {
        // It has read all of its standard input by the time that it writes the cubin over it.
        let words = ["ptxas", "-", "-o", "/proc/self/fd/0", "-v", &self.target];
        let words: Vec<&OsStr> = words.iter().chain(&self.arguments).map(OsStr::new).collect();
        let (module, _) = self.image.ptx_of(self.index).ok()?;
        spawn::rewrite_with(&self.program, &words, module.source.as_bytes()).ok()
    }
}

/// Has the nvlink beside `ptxas` link one cubin, which it knows only by its file's extension.
fn link(ptxas: &Path, target: &str, cubin: &[u8]) -> Option<Vec<u8>> {
    let tools = ptxas.canonicalize().ok()?.parent()?.to_owned();
    let input = tempfile::Builder::new().prefix("gantry-").suffix(".cubin").tempfile().ok()?;
    fs::write(&input, cubin).ok()?;
    let runtimes = ["../lib64", "../lib"].map(|it| tools.join(it).join("libcudadevrt.a"));
    let runtime = runtimes.iter().find(|file| file.is_file());
    let words = ["nvlink", target, "-o", "/proc/self/fd/0"].map(OsStr::new).into_iter();
    let words: Vec<_> =
        words.chain([input.path().as_ref()]).chain(runtime.map(AsRef::as_ref)).collect();
    spawn::rewrite_with(&tools.join("nvlink"), &words, &[]).ok().map(|it| it.contents)
}

/// `gantry run` puts its toolkit in `PATH` and `CUDA_HOME`.
fn find_ptxas() -> Option<(PathBuf, fs::Metadata)> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let toolkits = toolkits.map(|root| PathBuf::from(root).join("bin"));
    let folders = env::split_paths(&search_path).chain(toolkits).filter(|it| it.is_absolute());
    folders.map(|folder| folder.join("ptxas")).find_map(|path| {
        let file = fs::metadata(&path).ok().filter(|it| it.is_file() && it.mode() & 0o111 != 0)?;
        Some((path, file))
    })
}
