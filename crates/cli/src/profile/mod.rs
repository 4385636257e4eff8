//! `gantry run --profile` and `--trace`.

mod summary;
mod trace;

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use gantry_cpu::profile::{FILE_VARIABLE, Record, records};
use tempfile::NamedTempFile;

/// What to measure.
#[derive(clap::Args)]
pub struct Options {
    /// Afterwards, show the time of each kernel on the CPU device, and what slows it
    #[arg(long)]
    profile: bool,
    /// Write a timeline of the CPU device that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// The records of one run, and what is to become of them.
pub struct Profile {
    records: NamedTempFile,
    wants_summary: bool,
    trace: Option<(PathBuf, File)>,
}

impl Profile {
    /// Has `command` record its work, if the options ask for that.
    pub fn attach(options: &Options, command: &mut Command) -> Result<Option<Self>> {
        if !options.profile && options.trace.is_none() {
            return Ok(None);
        }
        // Made now, so that a bad path does not waste a long run.
        let trace = options.trace.clone().map(|path| {
            let file = File::create(&path).with_context(|| cannot_write(&path))?;
            anyhow::Ok((path, file))
        });
        let trace = trace.transpose()?;
        let records = NamedTempFile::with_prefix("gantry-profile-")
            .context("cannot make a temporary file for the profile")?;
        command.env(FILE_VARIABLE, std::path::absolute(records.path())?);
        Ok(Some(Self { records, wants_summary: options.profile, trace }))
    }

    /// Reports on the command, which has ended.
    pub fn report(self) -> Result<()> {
        if self.wants_summary {
            eprint!("{}", summary::Summary::of(self.read()?));
        }
        if let Some((path, file)) = &self.trace {
            trace::write(self.read()?, BufWriter::new(file)).with_context(|| cannot_write(path))?;
        }
        Ok(())
    }

    fn read(&self) -> Result<impl Iterator<Item = Record>> {
        let file = self.records.reopen().context("the profile's temporary file was removed")?;
        Ok(records(BufReader::new(file)))
    }
}

fn cannot_write(path: &std::path::Path) -> String {
    format!("cannot write the trace to {}", path.display())
}
