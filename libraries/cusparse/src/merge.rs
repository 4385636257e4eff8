//! Sums and products of two sparse matrices, whose entries are counted before they are written.

use std::sync::Mutex;

use gantry_dense::{Format, Scalar, in_scalar_for};
use gantry_library::{Handle, Handles, In, Out, Outcome, Result, Run, Stop, refuse, unsupported};

use crate::handle::{Context, Number};
use crate::multiply::check_sizes;
use crate::rules::Routine;
use crate::sparse::{MATRICES, Place, Sparse, Storage};

/// Each is whether its product has been counted.
pub static PRODUCTS: Handles<Mutex<bool>> = Handles::new("SpGEMM descriptor");

type Entries<T> = Vec<(Place, T)>;

/// Sorts entries by rows, and adds those of one place.
fn coalesce<T: Scalar>(mut entries: Entries<T>) -> Entries<T> {
    entries.sort_by_key(|it| it.0);
    entries.dedup_by(|later, kept| {
        if later.0 == kept.0 {
            kept.1 += later.1;
        }
        later.0 == kept.0
    });
    entries
}

fn scaled<T: Scalar>(factor: T, entries: Entries<T>) -> impl Iterator<Item = (Place, T)> {
    entries.into_iter().map(move |(place, value)| (place, factor * value))
}

fn pattern(run: Run<'_>, a: Sparse) -> Outcome<Entries<f32>> {
    Ok(a.places(run)?.into_iter().map(|place| (place, 0.0)).collect())
}

/// Writes the offsets of `c`, and gives its number of entries.
pub fn count_sum(handle: Handle, [a, b, c]: [Sparse; 3], total: Out<i32>) -> Result {
    let count = move |run: Run<'_>| {
        let sum = coalesce([pattern(run, a)?, pattern(run, b)?].concat());
        c.write_lines(run, &sum.iter().map(|it| it.0).collect::<Vec<_>>())?;
        Ok(sum.len() as i32)
    };
    Context::of(handle)?.deliver(("nnzTotalDevHostPtr", total), count).map(drop)
}

pub fn add(handle: Handle, matrices: [Sparse; 3], factors: [In<u8>; 2]) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        [a, b, c]: [Sparse; 3],
        [alpha, beta]: [Number; 2],
    ) -> Outcome {
        let first = scaled(alpha.get::<T>(run)?, a.entries(run, None)?);
        c.write(
            run,
            &coalesce(first.chain(scaled(beta.get(run)?, b.entries(run, None)?)).collect()),
        )
    }
    let (context, format) = (Context::of(handle)?, matrices[0].format);
    let factors = context.factors(format, factors)?;
    context.submit(move |run| in_scalar_for!(format, work(run, matrices, factors)))
}

/// Of entries that are in rows.
fn product<T: Scalar>(a: &Entries<T>, b: &Entries<T>) -> Entries<T> {
    let row_of_b =
        |row| &b[b.partition_point(|it| it.0[0] < row)..b.partition_point(|it| it.0[0] <= row)];
    let terms = |&([row, inner], factor): &(Place, T)| {
        row_of_b(inner).iter().map(move |&([_, column], value)| ([row, column], factor * value))
    };
    let rows = a.chunk_by(|first, second| first.0[0] == second.0[0]);
    rows.flat_map(|row| coalesce(row.iter().flat_map(terms).collect())).collect()
}

/// `c = alpha * a * b + beta * c`
pub struct Gemm {
    matrices: [Sparse; 3],
    format: Format,
}

impl Gemm {
    pub fn new(
        operations: [i32; 2],
        [a, b, c]: [Handle; 3],
        [compute, algorithm]: [i32; 2],
    ) -> Result<Self> {
        if operations != [0; 2] {
            unsupported!("SpGEMM does not transpose");
        }
        let csr = |name, descriptor| Sparse::of(name, descriptor)?.must_be(&[Storage::Csr], "CSR");
        let matrices = [csr("matA", a)?, csr("matB", b)?, csr("matC", c)?];
        check_sizes(matrices.map(|it| it.size()))?;
        if matrices.iter().any(|it| it.indices[0].base != matrices[0].indices[0].base) {
            unsupported!(
                "the matrices of SpGEMM must all count their indices from 0, or all from 1"
            );
        }
        Routine::SpGemm.check_algorithm(algorithm, Storage::Csr)?;
        let formats = matrices.map(|it| it.format);
        Ok(Self { matrices, format: Routine::SpGemm.computed_in(compute, Storage::Csr, formats)? })
    }

    /// Tells the descriptor of `c` how many entries it will have.
    pub fn count(self, handle: Handle, c: Handle, descriptor: Handle) -> Result {
        let [a, b, _] = self.matrices;
        let count = move |run: Run<'_>| Ok(product(&pattern(run, a)?, &pattern(run, b)?).len());
        let stored = Context::of(handle)?.binding.stream.compute(count)?;
        MATRICES.with(c, |it| it.stored = stored)?;
        PRODUCTS.with(descriptor, |it| *it = true)
    }

    pub fn submit(self, handle: Handle, factors: [In<u8>; 2], descriptor: Handle) -> Result {
        fn work<T: Scalar>(run: Run<'_>, [a, b, c]: [Sparse; 3], factors: [Number; 2]) -> Outcome {
            let (alpha, beta) = (factors[0].get::<T>(run)?, factors[1].get::<T>(run)?);
            let product = product(&a.entries(run, None)?, &b.entries(run, None)?);
            let held = if beta.is_zero() { Vec::new() } else { c.entries(run, None)? };
            let is_partial = !beta.is_zero() && held.len() != c.stored;
            let entries = coalesce(scaled(alpha, product).chain(scaled(beta, held)).collect());
            if is_partial || entries.len() != c.stored {
                return Err(Stop::Failed("`matC` does not have the pattern of the product".into()));
            }
            c.write(run, &entries)
        }
        let context = Context::of(handle)?;
        if !PRODUCTS.with(descriptor, |it| *it)? {
            refuse!("`cusparseSpGEMM_compute` must be called first, with its buffer");
        }
        let factors = context.factors(self.format, factors)?;
        context.submit(move |run| in_scalar_for!(self.format, work(run, self.matrices, factors)))
    }
}
