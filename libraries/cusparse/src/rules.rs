//! The types and algorithms that each of cuSPARSE's generic routines has kernels for.

use gantry_dense::Format::{self, *};
use gantry_library::{Result, refuse, unsupported};

use crate::sparse::Storage::{self, Bsr, Coo, Csc, Csr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    SpMV,
    SpMM,
    Sddmm,
    /// SpSV and SpSM.
    Solve,
    SpGemm,
}

/// Refuses the types that no matrix or vector can have.
pub fn stored(name: &str, number: i32) -> Result<Format> {
    match Format::numbered(name, number)? {
        format @ (CI8 | U8) => refuse!("`{name}` is {format}, which cuSPARSE does not store"),
        format => Ok(format),
    }
}

impl Routine {
    /// The format that `compute` names, if it suits those of the two factors and the result.
    pub fn computed_in(
        self,
        compute: i32,
        storage: Storage,
        operands: [Format; 3],
    ) -> Result<Format> {
        let ([a, b, c], format) = (operands, Format::numbered("computeType", compute)?);
        let is_uniform = [a, b, c] == [format; 3];
        let widens = a == b && matches!((a, format), (F16 | BF16, F32) | (C16 | CBF16, C32));
        let multiplies = match (a, b, c, format) {
            (I8, I8, I32, I32) | (I8, I8, F32, F32) => true,
            _ => widens && (c == a || c == F32 && format == F32),
        };
        let is_mixed = match self {
            Self::SpMV => {
                let is_wider = matches!((a, format), (F32, F64 | C32) | (F64, C64));
                multiplies || is_wider && [b, c] == [format; 2]
            }
            Self::SpMM => multiplies,
            Self::Sddmm => multiplies && (a == F16 || a == BF16 && matches!(storage, Bsr(..))),
            Self::Solve => false,
            Self::SpGemm => is_uniform && matches!(format, F16 | BF16 | C16 | CBF16),
        };
        if !(is_mixed || is_uniform && matches!(format, F32 | F64 | C32 | C64)) {
            unsupported!(
                "cuSPARSE has no such operation on {a} and {b} into {c}, computed in {format}"
            );
        }
        Ok(format)
    }

    pub fn check_algorithm(self, algorithm: i32, storage: Storage) -> Result {
        let known: &[i32] = match (self, storage) {
            (Self::SpMV, Csr | Csc) => &[0, 2, 3],
            (Self::SpMV, Coo) => &[0, 1, 4],
            (Self::SpMV, Bsr(..)) => &[0, 6],
            (Self::SpMM, Csr | Csc) => &[0, 4, 6, 12],
            (Self::SpMM, Coo) => &[0, 1, 2, 3, 5],
            (Self::SpMM, Bsr(..)) => &[0, 14],
            (Self::Sddmm | Self::Solve, _) => &[0],
            // The others need functions that gantry lacks.
            (Self::SpGemm, _) => &[0, 3],
        };
        if !known.contains(&algorithm) {
            refuse!("`alg` is {algorithm}, and with this storage it can only be one of {known:?}");
        }
        Ok(())
    }
}
