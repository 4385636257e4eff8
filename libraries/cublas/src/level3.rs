//! Operations of matrices with matrices.

use gantry_dense::{Format, Layout, Opened, Scalar, in_scalar_for, multiply, solve_triangular};
use gantry_library::{Access, In, Outcome, Result, Run, refuse, unsupported};

use crate::arguments::{
    Batch, Given, Number, Operation, Pointer, access_for, is_left, size, sizes,
};
use crate::band::{Band, Rest, Storage};
use crate::handle::Blas;
use crate::product::{Arithmetic, Factors, Product, check_integer_sizes};

/// The size is `m`, `n` and `k`.
pub fn gemm(
    blas: Blas,
    operations: [i32; 2],
    size: [usize; 3],
    numbers: [Pointer; 2],
    matrices: [Given; 3],
    arithmetic: Arithmetic,
    batch: Batch,
) -> Result {
    let product = product(blas, operations, size, numbers, matrices, arithmetic, batch)?;
    product.map_or(Ok(()), |product| blas.stream.submit(move |run| product.run(run)))
}

/// `None` if there is nothing to do.
fn product(
    blas: Blas,
    [transa, transb]: [i32; 2],
    [m, n, k]: [usize; 3],
    [alpha, beta]: [Pointer; 2],
    [a, b, c]: [Given; 3],
    arithmetic: Arithmetic,
    batch: Batch,
) -> Result<Option<Product>> {
    let transa = Operation::numbered("transa", transa)?;
    let transb = Operation::numbered("transb", transb)?;
    let (layouts, c) = ([a.after(transa, [m, k])?, b.after(transb, [k, n])?], c.matrix([m, n])?);
    let arithmetic = arithmetic.on(blas.device, blas.math_mode());
    arithmetic.check_types([a.format, b.format, c.format])?;
    if m == 0 || n == 0 || batch.count == 0 {
        return Ok(None);
    }
    batch.check_results(c)?;
    if arithmetic.sums == Format::I32 {
        check_integer_sizes(layouts, c)?;
    }
    let conjugates = [transa, transb].map(Operation::conjugates);
    let (alpha, beta) = (blas.number(alpha)?, blas.number(beta)?);
    let factors = Factors { layouts, conjugates, arithmetic };
    Ok(Some(Product { factors, alpha, beta, c, batch }))
}

/// The host's arrays that describe groups of products.
pub struct Groups<I> {
    pub count: I,
    pub operations: [In<i32>; 2],
    /// `m`, `n`, `k`, `lda`, `ldb`, `ldc` and `group_size`.
    pub integers: [In<I>; 7],
}

/// The matrices' addresses are those of lists, which go on from one group to the next.
pub fn gemm_grouped<I: Copy + Into<i64>>(
    blas: Blas,
    groups: Groups<I>,
    numbers: [Pointer; 2],
    mut matrices: [Given; 3],
    arithmetic: Arithmetic,
) -> Result {
    if blas.numbers_are_on_device() {
        unsupported!("grouped products need the pointer mode `CUBLAS_POINTER_MODE_HOST`");
    }
    let count = size("group_count", groups.count.into())?;
    let transa = groups.operations[0].array("transa_array", count)?;
    let transb = groups.operations[1].array("transb_array", count)?;
    let integers = groups.integers.iter().map(|it| it.array("an array of sizes", count));
    let integers: Vec<_> = integers.collect::<Result<_>>()?;
    let mut products = Vec::new();
    for group in 0..count {
        let [m, n, k, lda, ldb, ldc, members] =
            std::array::from_fn(|it| integers[it][group].into());
        matrices.iter_mut().zip([lda, ldb, ldc]).for_each(|(it, leading)| it.step = leading);
        let (operations, batch) = ([transa[group], transb[group]], Batch::listed(members)?);
        let (size, numbers) = (sizes!(m, n, k), numbers.map(|it| it.offset(group)));
        products.extend(product(blas, operations, size, numbers, matrices, arithmetic, batch)?);
        matrices.iter_mut().for_each(|it| it.address = it.address.offset(8 * members));
    }
    blas.stream.submit(move |run| products.iter().try_for_each(|product| product.run(run)))
}

pub fn check_algorithm(algo: i32) -> Result {
    if !matches!(algo, -1..=23 | 99..=115 | 999) {
        refuse!("there is no algorithm {algo}");
    }
    Ok(())
}

/// A square matrix that stands on one side of another.
#[derive(Clone, Copy)]
pub struct Sided {
    a: Band,
    is_left: bool,
    operation: Operation,
    /// The other's.
    size: [usize; 2],
}

impl Sided {
    pub fn new(
        a: Given,
        [side, uplo, trans]: [i32; 3],
        rest: Rest,
        size: [usize; 2],
    ) -> Result<Self> {
        let (is_left, operation) = (is_left(side)?, Operation::numbered("trans", trans)?);
        let a = Band::triangle(a, size[usize::from(!is_left)], uplo, Storage::Full, rest)?;
        Ok(Self { a, is_left, operation, size })
    }

    /// Whether it must be transposed, once the whole equation has been to bring it to the left.
    fn is_transposed(&self) -> bool {
        (self.operation == Operation::Plain) != self.is_left
    }

    fn expand<T: Scalar>(&self, run: Run<'_>) -> Outcome<Opened<'static, T>> {
        self.a.expand(run)?.conjugate_if(self.operation.conjugates())
    }

    fn other(&self, other: Given) -> Result<Layout> {
        other.matrix(self.size).map(|it| if self.is_left { it } else { it.transposed() })
    }

    /// `c = alpha * a * b + beta * c`, or with `b * a`. Without `beta`, `c` may be `b`.
    pub fn multiply(
        self,
        blas: Blas,
        alpha: Pointer,
        beta: Option<Pointer>,
        [b, c]: [Given; 2],
    ) -> Result {
        fn work<T: Scalar>(
            run: Run<'_>,
            sided: Sided,
            [alpha, beta]: [Number; 2],
            [b, c]: [Layout; 2],
        ) -> Outcome {
            let (alpha, beta): (T, T) = (alpha.get(run)?, beta.get(run)?);
            if alpha.is_zero() {
                return c.open(run, access_for(beta)).map(|c| c.view().scale(beta));
            }
            let (a, b) = (sided.expand(run)?, b.open(run, Access::Read)?.changed(|_| ())?);
            let a = if sided.is_transposed() { a.view().transposed() } else { a.view() };
            multiply(run, alpha, [a, b.view()], beta, c.open(run, access_for(beta))?.view())
        }
        let (format, others) = (c.format, [self.other(b)?, self.other(c)?]);
        if self.size.contains(&0) {
            return Ok(());
        }
        let numbers = [blas.number(alpha)?, beta.map_or(Ok(Number::ZERO), |it| blas.number(it))?];
        blas.stream.submit(move |run| in_scalar_for!(format, work(run, self, numbers, others)))
    }

    /// Replaces `b` by the `x` for which `a * x`, or `x * a`, is `alpha * b`.
    pub fn solve(self, blas: Blas, alpha: Pointer, b: Given, batch: Batch) -> Result {
        fn work<T: Scalar>(
            run: Run<'_>,
            sided: Sided,
            alpha: Number,
            b: Layout,
            batch: Batch,
        ) -> Outcome {
            let alpha: T = alpha.get(run)?;
            batch.each(run, [b.size[0], b.size[0], b.size[1]], &|index| {
                let b = batch.spacings[1].member(run, b, index)?.open(run, access_for(alpha))?;
                b.view().scale(alpha);
                if alpha.is_zero() {
                    return Ok(());
                }
                let place = batch.spacings[0].member(run, sided.a.layout(), index)?;
                let a = Sided { a: sided.a.at(place), ..sided }.expand(run)?;
                let a = if sided.is_transposed() { a.view().transposed() } else { a.view() };
                let is_lower = sided.a.is_lower() != sided.is_transposed();
                solve_triangular(run, a, is_lower, sided.a.rest == Rest::UnitDiagonal, b.view())
            })
        }
        let b = self.other(b)?;
        if self.size.contains(&0) || batch.count == 0 {
            return Ok(());
        }
        let alpha = blas.number(alpha)?;
        blas.stream.submit(move |run| in_scalar_for!(b.format, work(run, self, alpha, b, batch)))
    }
}

/// A triangle of `c = alpha * a * b' + beta * c`. With `is_twofold`, its mirror image is added too.
pub fn update(
    blas: Blas,
    (rest, is_twofold): (Rest, bool),
    [uplo, trans]: [i32; 2],
    [n, k]: [usize; 2],
    [alpha, beta]: [Pointer; 2],
    [a, b, c]: [Given; 3],
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        factors: Factors,
        is_twofold: bool,
        [alpha, beta]: [Number; 2],
        c: Band,
    ) -> Outcome {
        let (alpha, beta): (T, T) = (alpha.get(run)?, beta.get(run)?);
        if (alpha.is_zero() || factors.size()[2] == 0) && beta.is_one() {
            return Ok(());
        }
        let product = Opened::zeros(c.layout().size)?;
        let product = product.view();
        factors.add_to(run, alpha, T::zero(), product)?;
        c.update(run, beta, |i, j| match is_twofold {
            true => product.get(i, j) + product.get(j, i).conjugate_if(c.rest == Rest::Hermitian),
            false => product.get(i, j),
        })
    }
    let (operation, is_hermitian) = (Operation::numbered("trans", trans)?, rest == Rest::Hermitian);
    let is_plain = operation == Operation::Plain;
    if c.format.is_complex() && !is_plain && operation.conjugates() != is_hermitian {
        refuse!(
            "`trans` must be `CUBLAS_OP_N` or `CUBLAS_OP_{}`",
            if is_hermitian { 'C' } else { 'T' }
        );
    }
    let layouts = [a.after(operation, [n, k])?, b.after(operation, [n, k])?.transposed()];
    let (format, c) = (c.format, Band::triangle(c, n, uplo, Storage::Full, rest)?);
    let arithmetic = Arithmetic::usual(format.computed_in()).on(blas.device, blas.math_mode());
    arithmetic.check_types([a.format, b.format, format])?;
    if n == 0 {
        return Ok(());
    }
    let conjugates = [is_hermitian && !is_plain, is_hermitian && is_plain];
    let factors = Factors { layouts, conjugates, arithmetic };
    let numbers = [blas.number(alpha)?, blas.number(beta)?];
    blas.stream
        .submit(move |run| in_scalar_for!(format, work(run, factors, is_twofold, numbers, c)))
}

/// A matrix, its factor, and whether it is conjugated.
pub type Term = (Layout, Number, bool);

/// Makes `c` the sum of two terms, of which each may be `c` itself. One whose factor is 0 is not read.
pub fn add_terms<T: Scalar>(run: Run<'_>, terms: [Term; 2], c: Layout) -> Outcome {
    let mut opened = Vec::new();
    for (layout, factor, conjugates) in terms {
        let factor: T = factor.get(run)?;
        if !factor.is_zero() {
            opened.push((factor, layout.open::<T>(run, Access::Read)?, conjugates));
        }
    }
    c.open(run, Access::Write)?.view().fill(|row, column| {
        let terms = opened.iter().map(|(factor, matrix, conjugates)| {
            let value = matrix.view().get(row, column).conjugate_if(*conjugates);
            if factor.is_one() { value } else { *factor * value }
        });
        terms.reduce(T::add).unwrap_or(T::zero())
    });
    Ok(())
}

pub fn geam(
    blas: Blas,
    operations: [i32; 2],
    size: [usize; 2],
    numbers: [Pointer; 2],
    matrices: [Given; 3],
) -> Result {
    let c = matrices[2].matrix(size)?;
    let term = |which: usize| {
        let operation = Operation::numbered(["transa", "transb"][which], operations[which])?;
        let (layout, factor) =
            (matrices[which].after(operation, size)?, blas.number(numbers[which])?);
        let is_alike = operation == Operation::Plain && layout.steps == c.steps;
        if layout.address == c.address && !is_alike && !size.contains(&0) {
            refuse!("`C` is `{}`, which must then be untransposed and have its `ldc`", layout.name);
        }
        Ok((layout, factor, operation.conjugates()))
    };
    let terms = [term(0)?, term(1)?];
    blas.stream.submit(move |run| in_scalar_for!(c.format, add_terms(run, terms, c)))
}

/// Multiplies by a diagonal matrix.
pub fn dgmm(blas: Blas, side: i32, size: [usize; 2], [a, x, c]: [Given; 3]) -> Result {
    fn work<T: Scalar>(run: Run<'_>, is_left: bool, [a, x, c]: [Layout; 3]) -> Outcome {
        let (a, x) = (a.open::<T>(run, Access::Read)?, x.open::<T>(run, Access::Read)?);
        let value = |i, j| a.view().get(i, j) * x.view().get(if is_left { i } else { j }, 0);
        c.open(run, Access::Write).map(|c| c.view().fill(value))
    }
    let (is_left, format) = (is_left(side)?, c.format);
    let layouts = [a.matrix(size)?, x.vector(size[usize::from(!is_left)]), c.matrix(size)?];
    if size.contains(&0) {
        return Ok(());
    }
    blas.stream.submit(move |run| in_scalar_for!(format, work(run, is_left, layouts)))
}
