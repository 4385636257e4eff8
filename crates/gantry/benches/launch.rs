//! What a checked launch costs over a back end that does nothing.

#[path = "../tests/api/null_device.rs"]
mod null_device;

use std::hint::black_box;
use std::time::Instant;

/// The best of several rounds, in nanoseconds for each call.
fn time(call: &mut dyn FnMut()) -> f64 {
    const CALLS: u32 = 100_000;
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| call());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..15).map(round).fold(f64::INFINITY, f64::min)
}

fn main() {
    let yardstick = time(&mut || drop(black_box(Box::new([0u8; 64]))));
    println!("{:32}{yardstick:6.1} ns", "malloc and free, for scale");
    null_device::for_each_launch_form(|form, launch| {
        let cost = time(launch);
        println!("{form:32}{cost:6.1} ns {:5.1}x", cost / yardstick);
    });
}
