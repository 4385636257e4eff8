//! `gantry run`.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use crate::args::RunArgs;
use crate::compile::Build;
use crate::environment::Environment;
use crate::{preflight, search, toolkit};

/// Becomes the program, so that its exit status, signals and terminal are the caller's own.
/// Returns only on failure, or when there was nothing to do but fetch the toolkit.
pub fn run(args: &RunArgs) -> Result<()> {
    let environment = Environment::prepare(&args.setup)?;
    let (program, arguments) = if !args.files.is_empty() {
        let build =
            Build::new(&environment, args.compiler.as_ref(), &args.files, args.compiler_flags())?;
        (build.program()?.into_os_string(), &args.rest[..])
    } else if let Some((program, arguments)) = args.rest.split_first() {
        if let Some(file) = search::program(program) {
            preflight::check(&file)?;
        }
        (program.clone(), arguments)
    } else {
        return Ok(());
    };

    let error = environment.command(&program).args(arguments).exec();
    let name = Path::new(&program);
    if name.extension().is_some_and(|extension| extension == "cu") {
        bail!(
            "{} is not a command\n  help: sources go before `--`: gantry run {0}",
            name.display()
        );
    }
    if program == "nvcc" && error.kind() == ErrorKind::NotFound {
        bail!("nvcc was not found\n  help: {}", toolkit::HOW_TO_GET);
    }
    Err(anyhow!(error).context(format!("cannot run {}", name.display())))
}
