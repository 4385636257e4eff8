//! Operations of a matrix and vectors.

use gantry_dense::{Layout, Scalar, in_scalar_for};
use gantry_library::{Access, Outcome, Result, Run, refuse};

use crate::arguments::{Batch, Given, Number, Operation, Pointer, Spacing, access_for};
use crate::band::{Band, Rest};
use crate::handle::Blas;
use crate::product::{Arithmetic, Factors, Product};

/// The lengths of `x` and `y` in `y = operation(a) * x`.
fn lengths(operation: Operation, [rows, columns]: [usize; 2]) -> [usize; 2] {
    if operation == Operation::Plain { [columns, rows] } else { [rows, columns] }
}

pub fn gemv(
    blas: Blas,
    trans: i32,
    size: [usize; 2],
    [alpha, beta]: [Pointer; 2],
    [a, x, y]: [Given; 3],
    batch: Batch,
) -> Result {
    let operation = Operation::numbered("trans", trans)?;
    let [inputs, outputs] = lengths(operation, size);
    let layouts = [a.after(operation, [outputs, inputs])?, x.spread_vector(inputs)?];
    let (conjugates, c) = ([operation.conjugates(), false], y.spread_vector(outputs)?);
    if size.contains(&0) {
        return Ok(());
    }
    batch.check_results(c)?;
    // cuBLAS goes backwards from such a vector's first element, and so out of it.
    if matches!(batch.spacings[2], Spacing::Listed) && x.step.min(y.step) < 0 {
        refuse!("vectors that an array points to cannot have negative increments");
    }
    let factors = Factors { layouts, conjugates, arithmetic: Arithmetic::exact(alpha.format) };
    let (alpha, beta) = (blas.number(alpha)?, blas.number(beta)?);
    let product = Product { factors, alpha, beta, c, batch };
    blas.stream.submit(move |run| product.run(run))
}

fn times<T: Scalar>(run: Run<'_>, a: Band, operation: Operation, x: Layout) -> Outcome<Vec<T>> {
    let x = x.open::<T>(run, Access::Read)?.view().to_vec();
    let mut y = vec![T::zero(); lengths(operation, a.layout().size)[1]];
    a.for_each(run, |row, column, value: T| match operation {
        Operation::Plain => y[row] += value * x[column],
        _ => y[column] += value.conjugate_if(operation.conjugates()) * x[row],
    })?;
    Ok(y)
}

/// `y = alpha * trans(a) * x + beta * y`
pub fn multiply(
    blas: Blas,
    trans: i32,
    a: Band,
    [alpha, beta]: [Pointer; 2],
    [x, y]: [Given; 2],
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        (a, operation): (Band, Operation),
        [alpha, beta]: [Number; 2],
        [x, y]: [Layout; 2],
    ) -> Outcome {
        let (alpha, beta): (T, T) = (alpha.get(run)?, beta.get(run)?);
        let sums = (!alpha.is_zero()).then(|| times::<T>(run, a, operation, x)).transpose()?;
        let y = y.open(run, access_for(beta))?;
        y.view().scale(beta);
        if let Some(sums) = sums {
            y.view().fill(|row, _| y.view().get(row, 0) + alpha * sums[row]);
        }
        Ok(())
    }
    let operation = Operation::numbered("trans", trans)?;
    let [inputs, outputs] = lengths(operation, a.layout().size);
    let vectors = [x.spread_vector(inputs)?, y.spread_vector(outputs)?];
    if inputs == 0 || outputs == 0 {
        return Ok(());
    }
    let numbers = [blas.number(alpha)?, blas.number(beta)?];
    let format = y.format;
    blas.stream
        .submit(move |run| in_scalar_for!(format, work(run, (a, operation), numbers, vectors)))
}

/// `x = trans(a) * x`, or with `solves` the reverse.
pub fn triangular(blas: Blas, trans: i32, a: Band, x: Given, solves: bool) -> Result {
    fn product<T: Scalar>(run: Run<'_>, a: Band, operation: Operation, x: Layout) -> Outcome {
        let y = times::<T>(run, a, operation, x)?;
        x.open(run, Access::Write).map(|x| x.view().fill(|row, _| y[row]))
    }
    let operation = Operation::numbered("trans", trans)?;
    let x = x.spread_vector(a.layout().size[0])?;
    match solves {
        _ if x.size[0] == 0 => Ok(()),
        true => {
            blas.stream.submit(move |run| in_scalar_for!(x.format, solve(run, a, operation, x)))
        }
        false => {
            blas.stream.submit(move |run| in_scalar_for!(x.format, product(run, a, operation, x)))
        }
    }
}

fn solve<T: Scalar>(run: Run<'_>, a: Band, operation: Operation, x: Layout) -> Outcome {
    let x = x.open::<T>(run, Access::Update)?;
    let (x, is_plain) = (x.view(), operation == Operation::Plain);
    for step in 0..x.rows() {
        let column = if a.is_lower() == is_plain { step } else { x.rows() - 1 - step };
        let (first, stored) = a.column::<T>(run, column, Access::Read)?;
        let at = |row| stored.view().get(row - first, 0).conjugate_if(operation.conjugates());
        let others = (first..first + stored.view().rows()).filter(|&row| row != column);
        let divided = |it: T| if a.rest == Rest::UnitDiagonal { it } else { it.over(at(column)) };
        if is_plain {
            let found = divided(x.get(column, 0));
            x.set(column, 0, found);
            others.for_each(|row| x.set(row, 0, x.get(row, 0) - at(row) * found));
        } else {
            let rest = others.fold(x.get(column, 0), |rest, row| rest - at(row) * x.get(row, 0));
            x.set(column, 0, divided(rest));
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// By `alpha * x * y'`, and whether that conjugates `y`.
    RankOne(bool),
    /// By that and its mirror image.
    RankTwo,
}

pub fn update(blas: Blas, update: Update, a: Band, alpha: Pointer, [x, y]: [Given; 2]) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        (update, a): (Update, Band),
        alpha: Number,
        [x, y]: [Layout; 2],
    ) -> Outcome {
        let alpha: T = alpha.get(run)?;
        if alpha.is_zero() {
            return Ok(());
        }
        let (x, y) = (x.open::<T>(run, Access::Read)?, y.open::<T>(run, Access::Read)?);
        let conjugates = update == Update::RankOne(true) || a.rest == Rest::Hermitian;
        let term =
            |i, j| x.view().get(i, 0) * (alpha * y.view().get(j, 0).conjugate_if(conjugates));
        a.update(run, T::one(), |row, column| match update {
            Update::RankOne(_) => term(row, column),
            Update::RankTwo => term(row, column) + term(column, row).conjugate_if(conjugates),
        })
    }
    let Layout { size: [rows, columns], format, .. } = a.layout();
    let vectors = [x.spread_vector(rows)?, y.spread_vector(columns)?];
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let alpha = blas.number(alpha)?;
    blas.stream.submit(move |run| in_scalar_for!(format, work(run, (update, a), alpha, vectors)))
}

/// Copies a triangle to another storage.
pub fn repack(blas: Blas, from: Band, to: Band) -> Result {
    fn work<T: Scalar>(run: Run<'_>, from: Band, to: Band) -> Outcome {
        (0..from.layout().size[1]).try_for_each(|column| {
            let (_, from) = from.column::<T>(run, column, Access::Peek)?;
            let (_, to) = to.column(run, column, Access::Write)?;
            to.view().fill(|row, _| from.view().get(row, 0));
            Ok(())
        })
    }
    blas.stream.submit(move |run| in_scalar_for!(to.layout().format, work(run, from, to)))
}
