//! Products of a sparse and a dense matrix, and samples of a dense product.

use gantry_dense::{Format, Scalar, in_scalar_for};
use gantry_library::{Access, Handle, In, Outcome, Result, Run, refuse};

use crate::dense::Dense;
use crate::handle::{Context, Number, Operation};
use crate::rules::Routine;
use crate::sparse::{Sparse, Storage};

/// Fewer multiplications than this are not worth waking a worker for.
const PIECE: usize = 1 << 16;

pub fn check_sizes([a, b, c]: [[usize; 2]; 3]) -> Result {
    if [a[0], a[1], b[1]] != [c[0], b[0], c[1]] {
        refuse!("the product of {a:?} and {b:?} is not {c:?}");
    }
    Ok(())
}

fn check_counts([a, b, c]: [usize; 3]) -> Result {
    if [a, b].iter().any(|&it| it != 1 && it != c) {
        refuse!("batches of {a} and {b} do not give one of {c}");
    }
    Ok(())
}

/// What is scaled by 0 is not read.
pub fn access<T: Scalar>(beta: T) -> Access {
    if beta.is_zero() { Access::Write } else { Access::Update }
}

/// `c = alpha * a * b + beta * c`
pub struct Product {
    a: (Sparse, Operation),
    b: Dense,
    c: Dense,
    format: Format,
}

impl Product {
    pub fn new((a, operation): (Sparse, i32), [b, c]: [Dense; 2], format: Format) -> Result<Self> {
        let operation = Operation::numbered(operation)?;
        check_sizes([operation.orient(a.size()), b.layout.size, c.layout.size])?;
        if [a.count, b.count] != [c.count; 2] {
            let counts = [a.count, b.count, c.count];
            refuse!("the batches have {counts:?} matrices: to share one, give it a stride of 0");
        }
        Ok(Self { a: (a, operation), b, c, format })
    }

    pub fn submit(self, handle: Handle, factors: [In<u8>; 2]) -> Result {
        fn work<T: Scalar>(
            run: Run<'_>,
            it: &Product,
            factors: [Number; 2],
            index: usize,
        ) -> Outcome {
            let (alpha, beta) = (factors[0].get::<T>(run)?, factors[1].get::<T>(run)?);
            let entries = it.a.0.one(index).entries::<T>(run, Some(it.a.1))?;
            let (b, c) =
                (it.b.open(run, index, Access::Read)?, it.c.open(run, index, access(beta))?);
            let (b, c) = (b.view(), c.view());
            c.scale(beta);
            let pieces =
                (entries.len() * c.columns() / PIECE).min(c.columns()).clamp(1, run.workers());
            run.share(pieces, &|piece| {
                for &([row, inner], value) in &entries {
                    for column in piece * c.columns() / pieces..(piece + 1) * c.columns() / pieces {
                        c.set(
                            row,
                            column,
                            c.get(row, column) + alpha * value * b.get(inner, column),
                        );
                    }
                }
                Ok(())
            })
        }
        let context = Context::of(handle)?;
        let factors = context.factors(self.format, factors)?;
        context.submit(move |run| {
            (0..self.c.count)
                .try_for_each(|index| in_scalar_for!(self.format, work(run, &self, factors, index)))
        })
    }
}

/// The same where `c` is the sparse one, and only its entries are computed.
pub struct Sample {
    a: Dense,
    b: Dense,
    c: Sparse,
    format: Format,
}

impl Sample {
    pub fn new(
        operations: [i32; 2],
        [a, b, c]: [Handle; 3],
        [compute, algorithm]: [i32; 2],
    ) -> Result<Self> {
        let a = Dense::of_matrix("matA", a)?.after(operations[0])?;
        let b = Dense::of_matrix("matB", b)?.after(operations[1])?;
        let c = Sparse::of("matC", c)?;
        // cuSPARSE takes complex ones, and gives wrong results.
        if a.is_conjugate || b.is_conjugate {
            refuse!("SDDMM cannot conjugate its factors");
        }
        if !matches!(c.storage, Storage::Bsr(..)) {
            c.must_be(&[Storage::Csr], "CSR or BSR")?;
        }
        check_sizes([a.layout.size, b.layout.size, c.size()])?;
        check_counts([a.count, b.count, c.count])?;
        Routine::Sddmm.check_algorithm(algorithm, c.storage)?;
        let formats = [a.layout.format, b.layout.format, c.format];
        Ok(Self { a, b, c, format: Routine::Sddmm.computed_in(compute, c.storage, formats)? })
    }

    pub fn submit(self, handle: Handle, factors: [In<u8>; 2]) -> Result {
        fn work<T: Scalar>(
            run: Run<'_>,
            it: &Sample,
            factors: [Number; 2],
            index: usize,
        ) -> Outcome {
            let (alpha, beta, c) =
                (factors[0].get::<T>(run)?, factors[1].get::<T>(run)?, it.c.one(index));
            let (a, b) =
                (it.a.open::<T>(run, index, Access::Read)?, it.b.open(run, index, Access::Read)?);
            let places = c.places(run)?;
            let values = c.column(places.len()).open(run, access(beta))?;
            let (a, b, values) = (a.view(), b.view(), values.view());
            values.scale(beta);
            values.fill(|at, _| {
                let terms =
                    (0..a.columns()).map(|it| a.get(places[at][0], it) * b.get(it, places[at][1]));
                values.get(at, 0) + alpha * terms.fold(T::zero(), T::add)
            });
            Ok(())
        }
        let context = Context::of(handle)?;
        let factors = context.factors(self.format, factors)?;
        context.submit(move |run| {
            run.share(self.c.count, &|index| {
                in_scalar_for!(self.format, work(run, &self, factors, index))
            })
        })
    }
}
