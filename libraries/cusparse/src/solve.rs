//! Triangular systems.

use std::sync::Mutex;

use gantry_dense::{C64, Format, Matrix, Scalar, filled, in_scalar_for};
use gantry_library::{
    Access, Failure, Handle, Handles, In, Out, Outcome, Result, Run, check_not_captured, refuse,
};

use crate::dense::Dense;
use crate::handle::{Context, Number, Operation};
use crate::multiply::check_sizes;
use crate::sparse::{Sparse, Storage};
use crate::status::ZERO_PIVOT;

/// Each is the matrix that was last analysed or solved with.
pub static ANALYSES: Handles<Mutex<Option<Sparse>>> = Handles::new("descriptor of a solver");

/// `a * c = alpha * b`
pub struct System {
    a: (Sparse, Operation),
    b: Dense,
    c: Dense,
    format: Format,
}

impl System {
    pub fn new((a, operation): (Sparse, i32), [b, c]: [Dense; 2], format: Format) -> Result<Self> {
        let operation = Operation::numbered(operation)?;
        check_sizes([a.size(), c.layout.size, b.layout.size])?;
        if a.size()[0] != a.size()[1] || [a.count, b.count, c.count] != [1; 3] {
            refuse!("a triangular system has one square matrix");
        }
        Ok(Self { a: (a, operation), b, c, format })
    }

    pub fn analyse(self, analysis: Handle) -> Result {
        check_not_captured()?;
        ANALYSES.with(analysis, |it| *it = Some(self.a.0))
    }

    pub fn submit(self, handle: Handle, alpha: In<u8>, analysis: Handle) -> Result {
        fn work<T: Scalar>(run: Run<'_>, it: &System, alpha: Number) -> Outcome {
            let ((a, operation), alpha) = (it.a, alpha.get::<T>(run)?);
            let (is_upper, [size, columns]) =
                (a.is_upper != operation.transposes, it.c.layout.size);
            let mut entries = a.entries::<T>(run, Some(operation))?;
            entries.retain(|&([row, column], _)| row == column || (row < column) == is_upper);
            entries.sort_by_key(|it| it.0[0]);
            let mut diagonal = filled(T::zero(), size)?;
            entries.iter().filter(|it| it.0[0] == it.0[1]).for_each(|it| diagonal[it.0[0]] += it.1);
            let mut solution = it.b.open::<T>(run, 0, Access::Read)?.view().to_vec();
            let x = Matrix::in_columns(&mut solution, size, columns);
            for turn in 0..size {
                let row = if is_upper { size - 1 - turn } else { turn };
                let [start, end] =
                    [row, row + 1].map(|row| entries.partition_point(|it| it.0[0] < row));
                for column in 0..columns {
                    let others = entries[start..end].iter().filter(|it| it.0[1] != row);
                    let known = others.map(|&([_, at], value)| value * x.get(at, column));
                    let rest = known.fold(alpha * x.get(row, column), T::sub);
                    x.set(
                        row,
                        column,
                        if a.has_unit_diagonal { rest } else { rest.over(diagonal[row]) },
                    );
                }
            }
            it.c.open(run, 0, Access::Write)
                .map(|c| c.view().fill(|row, column| x.get(row, column)))
        }
        let context = Context::of(handle)?;
        if ANALYSES.with(analysis, |it| it.is_none())? {
            refuse!("the matrix must be analysed before it is solved with");
        }
        let alpha = context.number("alpha", self.format, alpha)?;
        context.submit(move |run| in_scalar_for!(self.format, work(run, &self, alpha)))
    }
}

/// Finds the first block whose diagonal lacks an entry, or has a zero.
pub fn zero_pivot(handle: Handle, analysis: Handle, position: Out<i32>) -> Result {
    let a = ANALYSES.with(analysis, |it| *it)?.filter(|it| !it.has_unit_diagonal);
    let found = Context::of(handle)?.deliver(("position", position), move |run| {
        let Some(a @ Sparse { storage: Storage::Bsr([block, _], _), .. }) = a else {
            return Ok(-1);
        };
        let mut is_there = filled(false, a.size()[0])?;
        for ([row, column], value) in a.entries::<C64>(run, None)? {
            is_there[row] |= row == column && value != C64::ZERO;
        }
        Ok(is_there
            .iter()
            .position(|it| !it)
            .map_or(-1, |row| (row / block + a.indices[0].base) as i32))
    })?;
    if found < 0 { Ok(()) } else { Err(Failure::routine(ZERO_PIVOT)) }
}
