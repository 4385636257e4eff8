//! The `gantry` command.
#![forbid(unsafe_code)]

use clap::Parser;

/// Runs CUDA programs with or without a GPU.
#[derive(Parser)]
#[command(name = "gantry", version, arg_required_else_help = true)]
struct Cli {}

fn main() {
    Cli::parse();
}
