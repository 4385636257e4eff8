//! Tests of the `gantry` command, and of every layer below it through whole programs.
//!
//! A test whose tools are not on `PATH` is reported as ignored, or fails under `--include-ignored`.

mod builds;
mod built_elsewhere;
mod check;
mod command;
mod counts;
mod doctor;
mod hardship;
mod inspect;
mod interfaces;
mod libraries;
mod models;
mod profile;
mod programs;
mod random_orders;
mod random_sources;
mod report;
mod sources;
mod support;
mod sweeps;
mod toolkits;
mod tools;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

use support::{THOROUGH, Test, Tool, is_thorough};

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let insist = arguments.include_ignored || arguments.ignored;
    let tests = [
        command::tests(),
        check::tests(),
        random_orders::tests(),
        random_sources::tests(),
        inspect::tests(),
        profile::tests(),
        counts::tests(),
        report::tests(),
        doctor::tests(),
        hardship::tests(),
        sources::tests(),
        builds::tests(),
        built_elsewhere::tests(),
        models::tests(),
        toolkits::tests(),
        tools::tests(),
        interfaces::tests(),
        libraries::tests(),
        sweeps::tests(),
        programs::tests(),
    ];
    let trials = tests.into_iter().flatten().map(|test| trial(test, insist));
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

fn trial(Test { name, needs, body }: Test, insist: bool) -> Trial {
    Trial::ignorable_test(name, move || {
        let (time, tools): (Vec<_>, Vec<_>) = needs.iter().partition(|it| it.0 == THOROUGH.0);
        if !time.is_empty() && !is_thorough() {
            return Ok(Completion::ignored_with(format!("long; set {} to run it", THOROUGH.0)));
        }
        let Some(Tool(missing)) = tools.into_iter().find(|it: &&Tool| it.find().is_none()) else {
            body();
            return Ok(Completion::Completed);
        };
        let reason = format!("needs {missing}, which `cargo xtask test` installs");
        if insist { Err(reason.into()) } else { Ok(Completion::ignored_with(reason)) }
    })
}
