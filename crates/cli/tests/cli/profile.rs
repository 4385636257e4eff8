//! `--profile`, `--trace`, and names for `perf`.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::hardship::with_program;
use crate::support::{Run, Scratch, Test, test_list};

pub fn tests() -> Vec<Test> {
    test_list![
        the_profile_adds_up_every_process [],
        gathers_are_listed_by_line [],
        the_trace_has_each_operation_in_order [],
        status_and_signals_pass_through_a_profile [],
        kernels_are_named_for_perf [],
    ]
}

/// The words of the line that holds `text`.
fn row<'a>(table: &'a str, text: &str) -> Vec<&'a str> {
    let line = table.lines().find(|line| line.contains(text));
    line.unwrap_or_else(|| panic!("no {text} in {table}")).split_whitespace().collect()
}

fn the_profile_adds_up_every_process() {
    let scratch = with_program("client");
    let profile = |script: &str| {
        let mut gantry = scratch.gantry("run --profile -- sh -c");
        gantry.arg(format!("export GANTRY_CACHE_DIR=cache CUDA_CACHE_DISABLE=0; {script}"));
        gantry.env("GANTRY_CPU_GANG_WIDTH", "4").run().passes().stderr
    };
    let cold = profile("./client; ./client");
    let [_, _, "100%", "6", _, _, _, "ms" | "s", "4", _, "flip"] = row(&cold, "flip")[..] else {
        panic!("{cold}");
    };
    assert_eq!(row(&cold, "(copies: 12.3 kB,")[2], "6");
    assert_eq!(row(&cold, "(fills: 12.3 kB,")[2], "6");
    assert_eq!(row(&profile("./client"), "flip")[6], "cached");
}

fn gathers_are_listed_by_line() {
    let scratch = with_program("client");
    // The second run finds the code in the cache.
    for _ in 0..2 {
        let finished = scratch.gantry("run --profile -- ./client gather").run().passes();
        finished.says("in chase:\n  chase.cu:12, PTX line 9: ld.global.u32 i, [p]\n");
    }
}

fn the_trace_has_each_operation_in_order() {
    let scratch = with_program("client");
    assert_eq!(scratch.gantry("run --trace t.json -- ./client").run().passes().stderr, "");
    let trace: Value = serde_json::from_slice(&fs::read(scratch.path("t.json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let track = |title: &str| -> Vec<&Value> {
        let tid = &events.iter().find(|event| event["args"]["name"] == title).unwrap()["tid"];
        events.iter().filter(|event| event["ph"] == "X" && event["tid"] == *tid).collect()
    };
    assert_eq!(track("compiler").len(), 3);
    let stream = track("stream 1");
    let names: Vec<_> = stream.iter().map(|event| event["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["fill", "flip", "copy"].repeat(3));
    assert_eq!(stream[1]["args"], json!({"grid": [8, 1, 1], "block": [64, 1, 1]}));
    let time = |event: &Value, field| event[field].as_f64().unwrap();
    for pair in stream.windows(2) {
        assert!(time(pair[0], "dur") > 0.0);
        assert!(time(pair[0], "ts") + time(pair[0], "dur") <= time(pair[1], "ts"));
    }
    scratch.gantry("run --trace no/t.json -- ./client").run().exits(1).says("no/t.json");
}

fn status_and_signals_pass_through_a_profile() {
    let scratch = Scratch::new();
    let profile = |script| scratch.gantry("run --profile -- sh -c").arg(script).run();
    profile("exit 42").exits(42).says("nothing ran");
    assert_eq!(profile("kill -TERM $$").says("nothing ran").status.signal(), Some(15));
    // The mask shows that gantry has begun to watch.
    let terminate_gantry = "trap 'exit 7' TERM; \
        while grep -q 'SigBlk:.0*$' /proc/$PPID/status; do :; done; \
        kill -TERM $PPID; while :; do :; done";
    profile(terminate_gantry).exits(7).says("nothing ran");
}

fn kernels_are_named_for_perf() {
    let scratch = with_program("client");
    let script = "echo $$; GANTRY_CPU_PERF_MAP=1 exec ./client";
    let output = scratch.under_gantry(script).passes().stdout;
    let path = format!("/tmp/perf-{}.map", output.lines().next().unwrap());
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let is_entry = |line: &&str| match line.split(' ').collect::<Vec<_>>()[..] {
        [start, size, "flip"] => [start, size].iter().all(|it| u64::from_str_radix(it, 16).is_ok()),
        _ => false,
    };
    assert_eq!(map.lines().filter(is_entry).count(), 3, "{map}");
}
