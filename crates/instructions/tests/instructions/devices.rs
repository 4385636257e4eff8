//! The devices under test.

use std::hash::{DefaultHasher, Hash, Hasher};

use gantry::{Device, Shape};

pub const HEADER: &str = ".version 8.1\n.target sm_80\n.address_size 64\n";

/// The CPU, and then the chosen device if that is another.
pub fn all() -> Vec<Device> {
    let mut devices = vec![Device::open_named("cpu").unwrap(), Device::open().unwrap()];
    devices.dedup_by(|a, b| a.description() == b.description());
    devices
}

/// Runs `body`, which finds the addresses of its buffers in `%in` and `%out`. Returns the output.
pub fn run(
    device: &Device,
    body: &str,
    shape: Shape,
    input: &[u8],
    output_bytes: usize,
) -> Vec<u8> {
    let text = format!(
        "{HEADER}.visible .entry test(.param .u64 input, .param .u64 output) {{\n\
         .reg .b64 %in, %out;\nld.param.u64 %in, [input];\nld.param.u64 %out, [output];\n\
         {body}ret;\n}}\n"
    );
    if let Ok(folder) = std::env::var("INSTRUCTIONS_DUMP") {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        std::fs::write(format!("{folder}/{:016x}.ptx", hasher.finish()), &text).unwrap();
    }
    let attempt = || {
        let queue = device.create_queue()?;
        let kernel = device.load(&text)?.kernel("test")?;
        let (input, mut output) = (queue.upload(input)?, queue.zeros::<u8>(output_bytes)?);
        // SAFETY: the tests' kernels stay inside these buffers, and have no data races.
        unsafe { queue.launch(&kernel, shape).arg(&input).arg(&mut output).run()? };
        queue.download(&output)
    };
    attempt().unwrap_or_else(|error| panic!("on {}: {error}", device.description()))
}
