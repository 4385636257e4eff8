//! A batch of sequences of vectors, packed or padded.

use gantry_dense::{Format, filled};
use gantry_library::{Address, In, Outcome, Result, Run, refuse};

use crate::descriptors::Descriptors;
use crate::tensor::{REPLACE, Shape, Tensor, format_numbered};

pub static SEQUENCES: Descriptors<Sequences> = Descriptors::new("RNN data descriptor");

/// A `cudnnRNNDataLayout_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    ByStep,
    Packed,
    BySequence,
}

/// Their numbers are given and taken step by step, with zeros past the end of a sequence.
#[derive(Clone)]
pub struct Sequences {
    pub format: Format,
    order: Order,
    pub steps: usize,
    pub width: usize,
    pub lengths: Vec<usize>,
    /// What an output is padded with.
    padding: f64,
}

impl Sequences {
    /// The sizes are the steps, the sequences and the numbers in a vector.
    pub fn new(
        modes: [i32; 2],
        sizes: [i32; 3],
        lengths: In<i32>,
        padding: In<u8>,
    ) -> Result<Self> {
        let (format, [steps, batch, width]) = (format_numbered(modes[0])?, sizes);
        let Some(&order) = [Order::ByStep, Order::Packed, Order::BySequence].get(modes[1] as usize)
        else {
            refuse!("{} is no `cudnnRNNDataLayout_t`", modes[1]);
        };
        Shape::packed(format, 0, &sizes.map(i64::from))?;
        let lengths = lengths.array("seqLengthArray", batch as usize)?;
        if lengths.iter().any(|it| !(0..=steps).contains(it)) || lengths.iter().all(|&it| it == 0) {
            refuse!("the lengths must be from 0 to `maxSeqLength`, {steps}, and not all 0");
        }
        if order == Order::Packed && !lengths.is_sorted_by(|a, b| a >= b) {
            refuse!("packed sequences must be sorted, with the longest first");
        }
        if order == Order::Packed && (lengths[0] != steps || lengths.contains(&0)) {
            refuse!("the first of packed sequences has `maxSeqLength` steps, and none is empty");
        }
        let padding = match padding.is_null() {
            true => 0.0,
            false => format.decode(&padding.array("paddingFill", format.bytes())?).re,
        };
        let lengths = lengths.into_iter().map(|it| it as usize).collect();
        Ok(Self { format, order, steps: steps as usize, width: width as usize, lengths, padding })
    }

    pub fn count(&self) -> usize {
        self.steps * self.lengths.len() * self.width
    }

    pub fn at(&self, name: &'static str, address: Address) -> Result<Tensor> {
        let count = match self.order {
            Order::Packed => self.lengths.iter().sum::<usize>() * self.width,
            _ => self.count(),
        };
        Shape::packed(self.format, 0, &[count as i64])?.at(name, address)
    }

    /// Where each vector starts among our numbers, and among those that are stored.
    fn places(&self) -> impl Iterator<Item = [usize; 2]> {
        let batch = self.lengths.len();
        let live = (0..self.steps * batch).filter(move |it| it / batch < self.lengths[it % batch]);
        live.enumerate().map(move |(packed, ours)| {
            let stored = match self.order {
                Order::ByStep => ours,
                Order::Packed => packed,
                Order::BySequence => ours % batch * self.steps + ours / batch,
            };
            [ours, stored].map(|it| it * self.width)
        })
    }

    pub fn load(&self, run: Run<'_>, tensor: &Tensor) -> Outcome<Vec<f64>> {
        let (stored, mut values) = (tensor.load(run)?, filled(0.0, self.count())?);
        for [ours, theirs] in self.places() {
            values[ours..][..self.width].copy_from_slice(&stored[theirs..][..self.width]);
        }
        Ok(values)
    }

    pub fn store(&self, run: Run<'_>, tensor: &Tensor, values: &[f64]) -> Outcome {
        let mut stored = filled(self.padding, tensor.shape.count())?;
        for [ours, theirs] in self.places() {
            stored[theirs..][..self.width].copy_from_slice(&values[ours..][..self.width]);
        }
        tensor.store(run, stored, REPLACE)
    }
}
