//! Builds the libraries that the command carries, and lists them in `$OUT_DIR/libraries.rs`.

use std::process::Command;
use std::{env, fs};

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    println!("cargo::rerun-if-changed=src/intercept/hook.c");
    let hook = format!("{out}/libgantry_hook.so");
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-shared", "-fPIC", "-s", "src/intercept/hook.c", "-o", &hook]);
    assert!(cc.status().unwrap().success());
    let listing = format!(
        "#[allow(dead_code)] pub enum Content {{ Bytes(&'static [u8]), Link(&'static str) }}
         pub static LIBRARIES: &[(&str, Content)] =
             &[(\"libgantry_hook.so\", Content::Bytes(include_bytes!({hook:?})))];
         pub const LIBRARIES_ID: &str = \"hook\";"
    );
    fs::write(format!("{out}/libraries.rs"), listing).unwrap();
}
