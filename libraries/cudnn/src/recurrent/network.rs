//! The description of a network, and where its weights are.

use std::ops::Range;

use gantry_dense::Format;
use gantry_library::{Handle, Result, refuse, unsupported};

use crate::descriptors::Descriptors;
use crate::legacy::FMA_MATH;
use crate::tensor::{check_computed_in, format_numbered};

/// With more, the weights could not be counted.
const MOST_LAYERS: i32 = 4096;

pub static NETWORKS: Descriptors<Network> = Descriptors::new("RNN descriptor");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Relu,
    Tanh,
    Lstm,
    Gru,
}

#[derive(Clone, Copy)]
pub struct Network {
    pub cell: Cell,
    /// For the input and for the state.
    pub has_bias: [bool; 2],
    pub directions: usize,
    pub format: Format,
    pub may_use_tensor_cores: bool,
    pub inputs: usize,
    pub hidden: usize,
    /// Fewer than `hidden` if there is a projection.
    pub outputs: usize,
    pub layers: usize,
    pub dropout: Handle,
}

/// Where the numbers of one layer and direction are in the weight space. Matrices are in rows, with
/// one gate after another.
pub struct Weights {
    /// For the input, for the state, and the projection.
    pub matrices: [Range<usize>; 3],
    pub biases: [Range<usize>; 2],
}

impl Network {
    /// The modes and the sizes are in the order of `cudnnSetRNNDescriptor_v8`.
    pub fn new(modes: [i32; 6], sizes: [i32; 4], dropout: Handle) -> Result<Self> {
        let [cell, bias, direction, input, format, math] = modes;
        let cells = [Cell::Relu, Cell::Tanh, Cell::Lstm, Cell::Gru];
        let (Some(&cell), 0..4, 0..2, 0..2, 0..=FMA_MATH) =
            (cells.get(cell as usize), bias, direction, input, math)
        else {
            refuse!("`cellMode`, `biasMode`, `dirMode`, `inputMode` or `mathType` is not valid");
        };
        if input == 1 {
            unsupported!("gantry's cuDNN lacks `CUDNN_SKIP_INPUT`");
        }
        if sizes.iter().any(|it| !(1..1 << 20).contains(it))
            || sizes[2] > sizes[1]
            || sizes[3] > MOST_LAYERS
        {
            refuse!(
                "the sizes of input, state and projection and the layers, {sizes:?}, are not valid"
            );
        }
        let [inputs, hidden, outputs, layers] = sizes.map(|it| it as usize);
        if outputs < hidden && cell != Cell::Lstm {
            unsupported!("only an LSTM has a projection");
        }
        Ok(Self {
            cell,
            has_bias: [matches!(bias, 1 | 2), matches!(bias, 2 | 3)],
            directions: direction as usize + 1,
            format: format_numbered(format)?,
            may_use_tensor_cores: math != FMA_MATH,
            inputs,
            hidden,
            outputs,
            layers,
            dropout,
        })
    }

    /// Checks the settings that change nothing here.
    pub fn check_method(&self, algorithm: i32, precision: i32, flags: u32) -> Result {
        if !(0..4).contains(&algorithm) || flags > 1 {
            refuse!("`algo` is {algorithm} and `auxFlags` {flags:#x}, and one is not valid");
        }
        if algorithm != 0 && self.outputs < self.hidden {
            unsupported!("only the standard algorithm has a projection");
        }
        check_computed_in(self.format, format_numbered(precision)?)
    }

    pub fn gates(&self) -> usize {
        match self.cell {
            Cell::Relu | Cell::Tanh => 1,
            Cell::Gru => 3,
            Cell::Lstm => 4,
        }
    }

    /// All matrices come first, and then all biases, as in cuDNN.
    pub fn weights(&self) -> Vec<Weights> {
        let (rows, mut end) = (self.gates() * self.hidden, 0);
        let mut take = |count: usize| {
            end += count;
            end - count..end
        };
        let projection = if self.outputs < self.hidden { self.outputs * self.hidden } else { 0 };
        let mut matrices = Vec::new();
        for part in 0..self.layers * self.directions {
            let inputs =
                if part < self.directions { self.inputs } else { self.directions * self.outputs };
            matrices.push([rows * inputs, rows * self.outputs, projection].map(&mut take));
        }
        let biases = self.has_bias.map(|it| if it { rows } else { 0 });
        let complete = |matrices| Weights { matrices, biases: biases.map(&mut take) };
        matrices.into_iter().map(complete).collect()
    }

    pub fn weight_count(&self) -> usize {
        self.weights().last().map_or(0, |it| it.biases[1].end)
    }
}
