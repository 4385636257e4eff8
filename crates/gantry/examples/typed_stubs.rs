//! Launches a kernel through a generated stub, and reads a device variable through its shadow.

use gantry::{Device, Shape};

#[gantry::module("examples/kernels/saxpy.ptx")]
struct Kernels;

fn main() -> gantry::Result<()> {
    let device = Device::open()?;
    let queue = device.create_queue()?;
    let kernels = Kernels::load(&device)?;

    let x = queue.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let mut y = queue.upload(&[10.0, 20.0, 30.0, 40.0])?;
    // The kernel takes `(int, float, const float*, float*)`, so `&y` here would not compile.
    // SAFETY: both buffers have 4 elements.
    unsafe { kernels.saxpy(&queue, Shape::linear(4), 4, 0.5, &x, &mut y)? };

    let (result, done) = (queue.download(&y)?, kernels.elements_done().read()?);
    println!("{}: y = {result:?}, elements_done = {done}", device.description());
    assert_eq!((result, done), (vec![10.5, 21.0, 31.5, 42.0], 4));
    Ok(())
}
