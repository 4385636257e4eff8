//! The command itself, with no CUDA compiler.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::thread;

use crate::support::{GANTRY, Run, Scratch, Test, Tool, test_list};

pub fn tests() -> Vec<Test> {
    test_list![
        wrong_usage_exits_with_2 [],
        our_errors_exit_with_1_and_name_the_cause [],
        status_and_signals_are_passed_on [],
        devices_are_listed [],
        env_prints_what_run_sets [],
        nesting_changes_nothing [],
        bash_completes_options [Tool("bash")],
        the_cache_may_have_an_odd_name [],
        damaged_libraries_are_unpacked_again [],
        a_missing_compiler_says_how_to_get_one [],
        a_c_program_links_the_driver [],
        the_toolkit_is_fetched_once_and_put_on_path [],
        a_failed_fetch_leaves_nothing_behind [],
    ]
}

fn wrong_usage_exits_with_2() {
    let scratch = Scratch::new();
    for arguments in ["", "fly", "run", "run --", "run -X -O3 -- true", "env --format csh"] {
        scratch.gantry(arguments).run().exits(2);
    }
    scratch.gantry("run make").run().exits(2).says("after `--`");
    scratch.gantry("run a.cu --compiler gcc").run().exits(2).says("clang-offload");
    scratch.gantry("run --device tpu -- true").run().exits(2).says("cpu");
}

fn our_errors_exit_with_1_and_name_the_cause() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    scratch.gantry("run absent.cu").run().exits(1).says("cannot read absent.cu");
    scratch.gantry("run -- ./absent").run().exits(1).says("cannot run ./absent");
    scratch.gantry("run -- a.cu").run().exits(1).says("gantry run a.cu");
    scratch.gantry("run --device cuda:99 -- true").run().exits(1).says("cuda:99");
    scratch.gantry("run -- true").env("GANTRY_DEVICE", "tpu").run().exits(1).says("GANTRY_DEVICE");
    for cache in ["file/cache", "a:b"] {
        scratch
            .gantry("env")
            .env("GANTRY_CACHE_DIR", cache)
            .run()
            .exits(1)
            .says("GANTRY_CACHE_DIR");
    }
}

fn status_and_signals_are_passed_on() {
    let scratch = Scratch::new();
    scratch.under_gantry("exit 42").exits(42);
    assert_eq!(scratch.under_gantry("kill -TERM $$").status.signal(), Some(15));
    // Rust ignores SIGPIPE, and a child must not inherit that.
    assert_eq!(scratch.under_gantry("kill -PIPE $$").status.signal(), Some(13));
}

fn devices_are_listed() {
    let scratch = Scratch::new();
    let list = |arguments| {
        scratch
            .gantry(arguments)
            .env("GANTRY_DEVICE", "cpu")
            .env("GANTRY_CPU_THREADS", "3")
            .run()
            .success()
    };
    let json: serde_json::Value = serde_json::from_str(&list("devices --json").stdout).unwrap();
    let cpu = &json["devices"][0];
    assert_eq!((&cpu["id"], &cpu["compute_capability"]), (&"cpu".into(), &"8.0".into()));
    assert_eq!((&cpu["multiprocessors"], &cpu["warp_size"]), (&3.into(), &32.into()));
    assert!(list("devices").stdout.contains(cpu["name"].as_str().unwrap()));
}

fn sorted_lines(command: &mut Command) -> Vec<String> {
    let output = command.run().success().stdout;
    let mut lines: Vec<_> = output.lines().map(String::from).collect();
    lines.sort();
    lines
}

fn env_prints_what_run_sets() {
    let scratch = Scratch::new();
    let set = sorted_lines(&mut scratch.gantry("run --device cpu -- env"));
    let github = sorted_lines(
        scratch.gantry("env --device cpu --format github").env_remove("GANTRY_DEVICE"),
    );
    assert!(github.contains(&"GANTRY_DEVICE=cpu".into()));
    let script = scratch.gantry("env --device cpu").run().success().stdout;
    let in_shell = sorted_lines(scratch.command("sh").args(["-c", &format!("{script} env")]));
    for line in github {
        assert!(set.contains(&line) && in_shell.contains(&line), "{line}");
    }
}

fn nesting_changes_nothing() {
    let scratch = Scratch::new();
    let once = sorted_lines(&mut scratch.gantry("run -- env"));
    assert_eq!(once, sorted_lines(scratch.gantry("run --").args([GANTRY, "run", "--", "env"])));
}

fn bash_completes_options() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(gantry run --prof); COMP_CWORD=2
        _gantry gantry --prof run; echo "${COMPREPLY[@]}""#;
    Scratch::new().command("bash").args(["-c", script, GANTRY]).run().prints("--profile\n");
}

const DRIVER_CLIENT: &str = "int cuInit(unsigned); int main(void) { return 40 + cuInit(0); }";

fn build_and_run_driver_client(scratch: &Scratch, cache: &str) {
    scratch.write("a.c", DRIVER_CLIENT);
    let mut gantry = scratch.gantry("run -- sh -c");
    let finished =
        gantry.arg("cc a.c -lcuda && ./a.out").env("GANTRY_CACHE_DIR", cache).run().exits(40);
    assert_eq!(finished.stderr, "");
}

fn a_c_program_links_the_driver() {
    build_and_run_driver_client(&Scratch::new(), "cache");
}

fn the_cache_may_have_an_odd_name() {
    build_and_run_driver_client(&Scratch::new(), "it's a cache");
}

fn damaged_libraries_are_unpacked_again() {
    let scratch = Scratch::new();
    build_and_run_driver_client(&scratch, "cache");
    scratch.command("sh").args(["-c", "truncate -s 100 cache/lib/*/libgantry.so"]).run().success();
    build_and_run_driver_client(&scratch, "cache");
}

fn a_missing_compiler_says_how_to_get_one() {
    let scratch = Scratch::new();
    scratch.write("a.cu", "");
    let bare = |arguments| {
        let mut gantry = scratch.gantry(arguments);
        gantry
            .env("PATH", scratch.path("empty"))
            .env_remove("CUDA_HOME")
            .env_remove("CUDA_PATH")
            .run()
    };
    bare("run a.cu --compiler clang").exits(1).says("install clang");
    bare("run a.cu --compiler /absent/nvcc").exits(1).says("/absent/nvcc was not found");
    // No variable hides a toolkit in its standard place. nvcc then lacks its host compiler.
    let remedy =
        if fs::exists("/usr/local/cuda/bin/nvcc").unwrap() { "g++" } else { "--fetch-toolkit" };
    bare("run a.cu").exits(1).says(remedy);
}

/// `gantry`, with a cache of its own and a `python3` whose pip runs `install`.
fn with_mock_pip<'a>(scratch: &'a Scratch, install: &str) -> impl Fn(&str) -> Command + use<'a> {
    let find_target = r#"[ "$3" = install ] || exit 0; while [ "$1" != --target ]; do shift; done"#;
    scratch.script("bin/python3", &format!("{find_target}\ncuda=$2/nvidia/cu13\n{install}"));
    let path = format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap());
    move |arguments| {
        let mut gantry = scratch.gantry(arguments);
        gantry.env("PATH", &path).env("GANTRY_CACHE_DIR", "cache");
        gantry
    }
}

const MOCK_INSTALL: &str = r#"echo run >>installs; echo progress
mkdir -p "$cuda/bin" "$cuda/lib" "$cuda/nvvm/libdevice"
cp fetched-nvcc "$cuda/bin/nvcc""#;

fn the_toolkit_is_fetched_once_and_put_on_path() {
    let scratch = Scratch::new();
    scratch.script("fetched-nvcc", r#"test -d "$CUDA_HOME/lib64" && echo fetched"#);
    let gantry = with_mock_pip(&scratch, MOCK_INSTALL);
    let messages: String = thread::scope(|scope| {
        let run = || gantry("run --fetch-toolkit -- nvcc").run().prints("fetched\n").stderr;
        [(); 3].map(|()| scope.spawn(run)).map(|thread| thread.join().unwrap()).concat()
    });
    assert!(messages.contains("NVIDIA's licence") && messages.contains("progress"), "{messages}");
    assert_eq!(fs::read_to_string(scratch.path("installs")).unwrap(), "run\n");
}

fn a_failed_fetch_leaves_nothing_behind() {
    let scratch = Scratch::new();
    scratch.script("fetched-nvcc", "");
    let gantry = with_mock_pip(&scratch, &format!("{MOCK_INSTALL}\nexit 3"));
    gantry("run --fetch-toolkit").run().exits(1).says("pip could not install");
    let mut left = fs::read_dir(scratch.path("cache/toolkit")).unwrap();
    assert!(left.all(|entry| entry.unwrap().path().is_file()));
}
