//! Draws the Mandelbrot set in the terminal or, given a path, as a large PPM picture.

use std::io::IsTerminal;

use gantry::{Device, Shape};

#[gantry::module("examples/kernels/mandelbrot.ptx")]
struct Kernels;

const STEP_LIMIT: u32 = 500;

/// How many steps each pixel takes to escape, row by row.
fn render(width: u32, height: u32) -> gantry::Result<Vec<u32>> {
    let device = Device::open()?;
    let queue = device.create_queue()?;
    let kernels = Kernels::load(&device)?;

    let spacing = 3.2 / width as f32;
    kernels.window().write(&[-2.3, -spacing * height as f32 / 2.0, spacing])?;
    let mut times = queue.zeros((width * height) as usize)?;
    let shape = Shape::covering((width, height), (32, 8));
    // SAFETY: the buffer has an element for each pixel, and threads outside the picture return.
    unsafe { kernels.escape_times(&queue, shape, &mut times, width, height, STEP_LIMIT)? };
    queue.download(&times)
}

fn colour(steps: u32) -> [u8; 3] {
    let heat = (steps as f32).ln_1p() / (STEP_LIMIT as f32).ln_1p();
    let cold = 1.0 - heat;
    [9.0 * cold * heat.powi(3), 15.0 * (cold * heat).powi(2), 8.5 * cold.powi(3) * heat]
        .map(|level| (255.0 * level) as u8)
}

/// A character cell is about two pixels high.
fn cell(upper: u32, lower: u32, coloured: bool) -> String {
    if coloured {
        let ([r, g, b], [r2, g2, b2]) = (colour(upper), colour(lower));
        return format!("\x1b[38;2;{r};{g};{b};48;2;{r2};{g2};{b2}m▀\x1b[0m");
    }
    let shades = [" ", " ", ".", ":", "+", "*", "*", "*", "#"];
    shades[upper.max(1).ilog2() as usize].into()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if let Some(path) = std::env::args_os().nth(1) {
        let (width, height) = (1600, 1200);
        let mut picture = format!("P6 {width} {height} 255\n").into_bytes();
        picture.extend(render(width, height)?.into_iter().flat_map(colour));
        return Ok(std::fs::write(path, picture)?);
    }
    let (width, coloured) = (80, std::io::stdout().is_terminal());
    for two_rows in render(width, 60)?.chunks(2 * width as usize) {
        let (upper, lower) = two_rows.split_at(width as usize);
        let line: String =
            upper.iter().zip(lower).map(|(&upper, &lower)| cell(upper, lower, coloured)).collect();
        println!("{line}");
    }
    Ok(())
}
