//! Generated stubs. The calls that must not compile are in `../wrong_calls.md`.

use gantry::{Local, Shape};

use crate::support::queue;

#[gantry::module("tests/api/stubs.ptx")]
#[derive(Clone, Debug)]
struct Kernels;

#[gantry::module("$CARGO_MANIFEST_DIR/examples/kernels/mandelbrot.ptx")]
struct Mandelbrot;

#[test]
fn stubs_pass_their_arguments() -> gantry::Result<()> {
    let (queue, one) = (queue(), Shape::new(1, 1));
    let kernels = Kernels::load(queue.device())?;
    let (mut ints, mut floats) = (queue.zeros(2)?, queue.zeros(2)?);
    let vectors = queue.upload(&[[1.0, 2.0, 3.0, 4.0]])?;
    // SAFETY: each kernel reads and writes at most one element.
    unsafe {
        kernels.put_int_ptr_int(&queue, one, &mut ints, -5)?;
        kernels.put_int_ptr_Pair(&queue, one, ints.slice_mut(1..)?, [6, 7])?;
        kernels.plain(&queue, one, &mut floats, 3, 0.5)?;
        kernels.geo_lane_3(&queue, one, &vectors, floats.slice_mut(1..)?, true)?;
        kernels.load_(&queue, one, Local::<i32>::new(1), &ints)?;
    }
    assert_eq!((queue.download(&ints)?, queue.download(&floats)?), (vec![-5, 7], vec![1.5, -4.0]));
    Ok(())
}

#[test]
fn variables_have_their_declared_types() -> gantry::Result<()> {
    let kernels = Kernels::load(queue().device())?;
    assert_eq!(kernels.level().read()?, -3i16);
    assert_eq!(kernels.table().cast::<[f32]>()?.read()?, [1.0, 2.0]);
    let error = kernels.as_ref().kernel("unlaunchable").unwrap_err();
    assert!(
        error.to_string().contains("parameter 0 (`p`) is a pointer to local memory"),
        "{error}"
    );
    Ok(())
}

#[test]
fn the_example_picture_matches_the_host_s() -> gantry::Result<()> {
    let queue = queue();
    let kernels = Mandelbrot::load(queue.device())?;
    let (width, height, limit) = (50, 37, 100);
    kernels.window().write(&[-2.0, -1.1, 0.06])?;
    let mut times = queue.zeros((width * height) as usize)?;
    // SAFETY: the buffer has an element for each pixel.
    unsafe {
        kernels.escape_times(
            &queue,
            Shape::covering((width, height), (16, 4)),
            &mut times,
            width,
            height,
            limit,
        )?
    };
    let on_host = |pixel: u32| {
        let (cx, cy) = (
            ((pixel % width) as f32).mul_add(0.06, -2.0),
            ((pixel / width) as f32).mul_add(0.06, -1.1),
        );
        let orbit = std::iter::successors(Some((0f32, 0f32)), |&(x, y)| {
            Some((x * x - y * y + cx, (y + y).mul_add(x, cy)))
        });
        orbit.take(limit as usize).take_while(|(x, y)| x * x + y * y <= 4.0).count() as u32
    };
    assert_eq!(queue.download(&times)?, (0..width * height).map(on_host).collect::<Vec<_>>());
    Ok(())
}
