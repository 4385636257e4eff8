//! Gives an OpenCL-style kernel an array in shared memory, and shows a wrong launch explained.

use gantry::{Device, Local, Shape};

fn main() -> gantry::Result<()> {
    let device = Device::open()?;
    let queue = device.create_queue()?;
    let reverse = device.load(include_str!("kernels/reverse.ptx"))?.kernel("reverse")?;
    let mut values = queue.upload(&[1, 2, 3, 4, 5, 6])?;
    let shape = Shape::new(1, 6);

    // SAFETY: both arrays have an element for each thread.
    unsafe { queue.launch(&reverse, shape).arg(Local::<i32>::new(6)).arg(&mut values).run()? };
    let reversed = queue.download(&values)?;
    println!("reversed: {reversed:?}");
    assert_eq!(reversed, [6, 5, 4, 3, 2, 1]);

    // SAFETY: the arguments are swapped, so the launch is refused.
    let swapped =
        unsafe { queue.launch(&reverse, shape).arg(&mut values).arg(Local::<i32>::new(6)).run() };
    println!("with the arguments swapped: {}", swapped.unwrap_err());
    Ok(())
}
