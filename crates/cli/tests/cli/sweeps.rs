//! Holds the programs in `tests/sweeps` against what they gave on an H100.

use std::collections::{HashMap, HashSet};
use std::fs;

use crate::support::{NVCC, Run, Scratch, Test, Tool, repository};

/// Each with the header of the library that it calls.
const PROGRAMS: [(&str, Option<&str>); 11] = [
    ("driver", None),
    ("graphs", None),
    ("launches", None),
    ("memory", None),
    ("textures", None),
    ("cublas", Some("cublas_v2.h")),
    ("cudnn", Some("cudnn.h")),
    ("cufft", Some("cufft.h")),
    ("curand", None),
    ("cusolver", Some("cusolverDn.h")),
    ("cusparse", Some("cusparse.h")),
];

pub fn tests() -> Vec<Test> {
    let test = |(name, header): (&'static str, Option<&'static str>)| {
        // cuSOLVER's header includes those of two others.
        let included = ["cublas_v2.h", "cusparse.h"].into_iter().filter(|_| name == "cusolver");
        let headers: Vec<_> = header.into_iter().chain(included).map(Tool).collect();
        Test {
            name: format!("sweeps::{name}"),
            needs: [&[NVCC], &headers[..]].concat(),
            body: Box::new(move || agrees_with_the_card(name, &headers)),
        }
    };
    PROGRAMS.map(test).into()
}

fn read(name: &str) -> String {
    fs::read_to_string(repository("tests/sweeps").join(name)).unwrap()
}

/// A trial's code, and what it wrote.
type Outcome<'t> = (&'t str, &'t str);

/// By call and change.
fn recorded(text: &str) -> HashMap<(&str, &str), Outcome<'_>> {
    let (mut all, mut call) = (HashMap::new(), "");
    for line in text.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            [name] => call = name,
            ["", code, wrote, changes] => {
                all.extend(changes.split(' ').map(|change| ((call, change), (code, wrote))));
            }
            _ => panic!("cannot read {line:?}"),
        }
    }
    all
}

/// Sums of floats agree to a hundredth, and all else exactly.
fn is_alike(ours: &str, theirs: &str) -> bool {
    let is_near = |(ours, theirs): (&str, &str)| match [ours, theirs].map(str::parse::<f64>) {
        [Ok(x), Ok(y)] => (x - y).abs() <= y.abs().max(1.0) / 100.0 || x.is_nan() && y.is_nan(),
        _ => false,
    };
    let [ours, theirs] = [ours, theirs].map(|it| it.split(' ').collect::<Vec<_>>());
    ours.len() == theirs.len() && ours.into_iter().zip(theirs).all(|it| it.0 == it.1 || is_near(it))
}

/// gantry may refuse a change that the card takes, and may do so with another code.
fn agrees(change: &str, ours: Outcome<'_>, theirs: Outcome<'_>) -> bool {
    match (ours.0, theirs.0) {
        ("0", "0") => is_alike(ours.1, theirs.1) || is_refused_later(ours.1) && change != "-",
        ("0", _) => is_refused_later(ours.1),
        (_, "0") => change != "-" || is_refused_later(theirs.1),
        _ => true,
    }
}

/// Whether the graph that a call changed then failed to run.
fn is_refused_later(wrote: &str) -> bool {
    wrote.starts_with("then ")
}

fn agrees_with_the_card(name: &str, headers: &[Tool]) {
    let scratch = Scratch::new();
    let mut build = scratch.gantry("run -- nvcc -w -arch=sm_90 -lcuda");
    for header in headers {
        build.arg("-I").arg(header.folder());
    }
    build.args(name.starts_with("cu").then(|| format!("-l{name}")));
    let sources = [format!("{name}.cpp"), "kernels.cu".into()];
    build.args(sources.map(|it| repository("tests/sweeps").join(it))).run().success();
    let printed = scratch.gantry("run --model h100 -- ./a.out").run().success().stdout;

    let (recording, excuses) = (read(&format!("h100/{name}.txt")), read("excused.txt"));
    let mut card = recorded(&recording);
    let excuses: Vec<Vec<&str>> = (excuses.lines().map(|line| line.split('\t').collect()))
        .filter(|fields: &Vec<&str>| fields[0] == name)
        .collect();
    let (mut faults, mut used, mut unrecorded) = (Vec::new(), HashSet::new(), 0);
    for line in printed.lines() {
        let [call, change, code, wrote] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("cannot read {line:?}");
        };
        let Some(theirs) = card.remove(&(call, change)) else {
            unrecorded += 1;
            continue;
        };
        let covers = |it: &Vec<&str>| {
            call.contains(it[1]) && it[2].split(' ').any(|it| it == "*" || it == change)
        };
        if !agrees(change, (code, wrote), theirs) {
            match excuses.iter().position(covers) {
                Some(excuse) => _ = used.insert(excuse),
                None => faults.push(format!("{call} {change}: {code} {wrote}, not {theirs:?}")),
            }
        }
    }
    faults.extend(card.keys().map(|(call, change)| format!("{call} {change}: not tried")));
    let idle = excuses.iter().enumerate().filter(|(index, _)| !used.contains(index));
    faults.extend(idle.map(|(_, excuse)| format!("{excuse:?} excuses nothing")));
    if unrecorded > 0 {
        eprintln!("skipped: {unrecorded} trials of `{name}`, which no card has made yet");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
