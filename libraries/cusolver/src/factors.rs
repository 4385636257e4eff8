//! The calls that factor a matrix, and those that use its factors.
//!
//! As in cuSOLVER, some write no `info` for an empty problem.

use gantry_dense::{C64, Format, Layout, Matrix, Scalar, factor_lu, factor_qr, in_scalar_for};
use gantry_dense::{solve_triangular, swap_rows};
use gantry_library::Access::{Peek, Read, Update, Write};
use gantry_library::{Access, Address, Handle, Outcome, Result, Run, Stop, refuse};

use crate::arguments::{flag, operation, size, submit, vector};
use crate::cholesky::{self, conjugate_if};
use crate::indefinite;
use crate::reflectors::{Owned, apply_q, built, identity};

/// An array of pivots, and whether they have 32 or 64 bits.
pub type Pivots = (Address, Format);

fn write_pivots(run: Run<'_>, (address, format): Pivots, pivots: &[i64]) -> Outcome {
    if !address.is_null() {
        let places = vector("ipiv", format, pivots.len(), address).open::<f64>(run, Write)?;
        places.view().fill(|row, _| pivots[row] as f64);
    }
    Ok(())
}

/// With no array, no rows are exchanged.
fn read_pivots(
    run: Run<'_>,
    (address, format): Pivots,
    rows: usize,
    least: i64,
) -> Outcome<Vec<i64>> {
    if address.is_null() {
        return Ok((1..=rows as i64).collect());
    }
    let pivots = vector("ipiv", format, rows, address).open::<f64>(run, Read)?.view().to_vec();
    let checked = pivots.into_iter().map(|it| match it as i64 {
        it if it != 0 && (least..=rows as i64).contains(&it) => Ok(it),
        it => Err(Stop::Failed(format!("`ipiv` has {it}, and the matrix has {rows} rows"))),
    });
    checked.collect()
}

/// A copy of the lower triangle, of a matrix whose other one may hold anything.
pub fn lower<T: Scalar>(run: Run<'_>, a: Layout) -> Outcome<Owned<T>> {
    let copy = Owned::zeros(a.size)?;
    triangle(run, a, Read, copy.view()).map(|()| copy)
}

/// Reads the lower triangle of `a` into `own`, or writes it from there.
fn triangle<T: Scalar>(run: Run<'_>, a: Layout, access: Access, own: Matrix<'_, T>) -> Outcome {
    let size = a.size[0];
    for line in 0..size {
        // Whole lines of adjacent numbers are declared at once.
        let (first, part) = match a.steps[0] {
            1 => ([line, line], own.block(line..size, line..line + 1)),
            _ => ([line, 0], own.block(line..line + 1, 0..line + 1)),
        };
        let from = first[0] as i64 * a.steps[0] + first[1] as i64 * a.steps[1];
        let theirs =
            Layout { size: [part.rows(), part.columns()], ..a.offset(from) }.open(run, access)?;
        let (to, from) =
            if access == Write { (theirs.view(), part) } else { (part, theirs.view()) };
        to.fill(|row, column| from.get(row, column));
    }
    Ok(())
}

/// Fills the lower triangle with NaNs, from so many rows under the diagonal. cuSOLVER works there.
pub fn spoil_lower(run: Run<'_>, a: Layout, below: usize) -> Outcome {
    let size = [a.size[0].saturating_sub(below); 2];
    let nans = built(size, |_, _| C64::new(f64::NAN, f64::NAN))?;
    triangle(run, Layout { size, ..a.offset(below as i64 * a.steps[0]) }, Write, nans.view())
}

pub fn as_lower(a: Layout, is_upper: bool) -> Layout {
    if is_upper { a.transposed() } else { a }
}

pub fn getrf(handle: Handle, a: Layout, pivots: Pivots, info: Address) -> Result {
    fn work<T: Scalar>(run: Run<'_>, a: Layout, pivots: Pivots) -> Outcome<usize> {
        let (rows, singular) =
            factor_lu(run, a.open::<T>(run, Update)?.view(), !pivots.0.is_null())?;
        write_pivots(run, pivots, &rows.iter().map(|&it| it as i64 + 1).collect::<Vec<_>>())?;
        Ok(singular.map_or(0, |it| it + 1))
    }
    submit(handle, (info, 1), move |run, _| in_scalar_for!(a.format, work(run, a, pivots)))
}

pub fn getrs(
    handle: Handle,
    trans: i32,
    [a, b]: [Layout; 2],
    pivots: Pivots,
    info: Address,
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        [a, b]: [Layout; 2],
        pivots: Pivots,
        (transposes, conjugates): (bool, bool),
    ) -> Outcome<usize> {
        let pivots = read_pivots(run, pivots, a.size[0], 1)?;
        let (a, b) = (a.open::<T>(run, Read)?.conjugate_if(conjugates)?, b.open(run, Update)?);
        let (a, b, steps) = (a.view(), b.view(), pivots.iter().enumerate());
        let exchange = |(step, &row): (usize, &i64)| swap_rows(b, step, row as usize - 1);
        if transposes {
            solve_triangular(run, a.transposed(), true, false, b)?;
            solve_triangular(run, a.transposed(), false, true, b)?;
            steps.rev().for_each(exchange);
        } else {
            steps.for_each(exchange);
            solve_triangular(run, a, true, true, b)?;
            solve_triangular(run, a, false, false, b)?;
        }
        Ok(0)
    }
    let how = operation(trans)?;
    if b.size.contains(&0) {
        return Ok(());
    }
    submit(handle, (info, 1), move |run, _| {
        in_scalar_for!(a.format, work(run, [a, b], pivots, how))
    })
}

/// One matrix, or with a count, one of those that an array points to.
fn listed(run: Run<'_>, a: Layout, batch: Option<i32>, index: usize) -> Outcome<Layout> {
    match batch {
        None => Ok(a),
        Some(_) => {
            Ok(Layout { address: run.get(a.name, a.address.offset(8 * index as i64))?, ..a })
        }
    }
}

pub fn potrf(handle: Handle, uplo: i32, a: Layout, info: Address, batch: Option<i32>) -> Result {
    fn work<T: Scalar>(run: Run<'_>, a: Layout) -> Outcome<usize> {
        let own = lower::<T>(run, a)?;
        let minor = cholesky::factor(run, own.view())?;
        triangle(run, a, Write, own.view()).map(|()| minor)
    }
    let is_upper = flag("uplo", uplo)?;
    submit(handle, (info, size("batchSize", batch.unwrap_or(1))?), move |run, index| {
        let a = listed(run, a, batch, index)?;
        if batch.is_some() && is_upper {
            spoil_lower(run, a, 1)?;
        }
        in_scalar_for!(a.format, work(run, as_lower(a, is_upper)))
    })
}

pub fn potrs(
    handle: Handle,
    uplo: i32,
    [a, b]: [Layout; 2],
    info: Address,
    batch: Option<i32>,
) -> Result {
    fn work<T: Scalar>(run: Run<'_>, [a, b]: [Layout; 2], is_upper: bool) -> Outcome {
        let l = lower::<T>(run, as_lower(a, is_upper))?;
        cholesky::solve(run, l.view(), is_upper, b.open(run, Update)?.view())
    }
    let (is_upper, count) = (flag("uplo", uplo)?, size("batchSize", batch.unwrap_or(1))?);
    if batch.is_some() && b.size[1] != 1 {
        refuse!("`nrhs` is {}, and a batch takes only 1", b.size[1]);
    }
    // A whole batch has one `info`.
    submit(handle, (info, 1), move |run, _| {
        let each = |index| {
            let both = [listed(run, a, batch, index)?, listed(run, b, batch, index)?];
            if batch.is_some() {
                spoil_lower(run, as_lower(both[0], !is_upper), 1)?;
            }
            in_scalar_for!(a.format, work(run, both, is_upper))
        };
        run.share(count, &each).map(|()| 0)
    })
}

pub fn potri(handle: Handle, uplo: i32, a: Layout, info: Address) -> Result {
    fn work<T: Scalar>(run: Run<'_>, a: Layout) -> Outcome<usize> {
        let (l, inverse) = (lower::<T>(run, a)?, identity(a.size)?);
        if let Some(step) = (0..a.size[0]).find(|&it| l.view().get(it, it).is_zero()) {
            return Ok(step + 1);
        }
        cholesky::solve(run, l.view(), false, inverse.view())?;
        triangle(run, a, Write, inverse.view()).map(|()| 0)
    }
    let a = as_lower(a, flag("uplo", uplo)?);
    if a.size[0] == 0 {
        return Ok(());
    }
    submit(handle, (info, 1), move |run, _| in_scalar_for!(a.format, work(run, a)))
}

pub fn geqrf(handle: Handle, a: Layout, tau: Address, info: Address) -> Result {
    fn work<T: Scalar>(run: Run<'_>, a: Layout, tau: Address) -> Outcome<usize> {
        let taus = factor_qr(a.open::<T>(run, Update)?.view());
        run.write("tau", tau, taus.len())?.copy_from_slice(&taus);
        Ok(0)
    }
    submit(handle, (info, 1), move |run, _| in_scalar_for!(a.format, work(run, a, tau)))
}

pub fn orgqr(handle: Handle, a: Layout, (k, tau): (i32, Address), info: Address) -> Result {
    fn work<T: Scalar>(run: Run<'_>, a: Layout, count: usize, tau: Address) -> Outcome<usize> {
        let (q, reflectors) = (identity::<T>(a.size)?, Layout { size: [a.size[0], count], ..a });
        apply_q(reflectors.open(run, Peek)?.view(), run.read("tau", tau, count)?, false, q.view());
        a.open(run, Write)?.view().fill(|row, column| q.view().get(row, column));
        Ok(0)
    }
    let (count, [rows, columns]) = (size("k", k)?, a.size);
    if count > columns || columns > rows {
        refuse!("`m`, `n` and `k` are {rows}, {columns} and {count}, and must not ascend");
    }
    submit(handle, (info, 1), move |run, _| in_scalar_for!(a.format, work(run, a, count, tau)))
}

pub fn ormqr(
    handle: Handle,
    [side, trans]: [i32; 2],
    [a, c]: [Layout; 2],
    tau: Address,
    info: Address,
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        [a, c]: [Layout; 2],
        tau: Address,
        [is_right, is_adjoint]: [bool; 2],
    ) -> Outcome<usize> {
        let (taus, c) = (run.read("tau", tau, a.size[1])?, c.open::<T>(run, Update)?);
        // From the right, it is the adjoint of a product from the left.
        let c = if is_right { c.view().transposed() } else { c.view() };
        conjugate_if(c, is_right);
        apply_q(a.open(run, Peek)?.view(), taus, is_adjoint != is_right, c);
        conjugate_if(c, is_right);
        Ok(0)
    }
    let (is_right, (transposes, conjugates)) = (flag("side", side)?, operation(trans)?);
    if transposes && conjugates != a.format.is_complex() {
        refuse!(
            "`trans` must be `CUBLAS_OP_T` for real numbers, and `CUBLAS_OP_C` for complex ones"
        );
    }
    if a.size[1] > a.size[0] {
        refuse!("`k` is {}, and `Q` has only {} rows", a.size[1], a.size[0]);
    }
    submit(handle, (info, 1), move |run, _| {
        in_scalar_for!(a.format, work(run, [a, c], tau, [is_right, transposes]))
    })
}

/// A symmetric matrix's triangle as a lower one, and how that numbers the rows.
#[derive(Clone, Copy)]
struct Mirror {
    is_upper: bool,
    size: usize,
}

impl Mirror {
    fn row(self, row: usize) -> usize {
        if self.is_upper { self.size - 1 - row } else { row }
    }

    /// Of what [`lower`] gave.
    fn view<T: Scalar>(self, own: &Owned<T>) -> Matrix<'_, T> {
        if self.is_upper { own.view().transposed().reversed() } else { own.view() }
    }
}

pub fn sytrf(handle: Handle, uplo: i32, a: Layout, pivots: Pivots, info: Address) -> Result {
    fn work<T: Scalar>(run: Run<'_>, a: Layout, mirror: Mirror, pivots: Pivots) -> Outcome<usize> {
        let own = lower::<T>(run, a)?;
        let (steps, singular) = indefinite::factor(mirror.view(&own), !pivots.0.is_null());
        let number = |row| {
            let (other, is_pair) = steps[mirror.row(row)];
            (mirror.row(other) as i64 + 1) * if is_pair { -1 } else { 1 }
        };
        write_pivots(run, pivots, &(0..mirror.size).map(number).collect::<Vec<_>>())?;
        triangle(run, a, Write, own.view()).map(|()| singular.map_or(0, |it| mirror.row(it) + 1))
    }
    let mirror = Mirror { is_upper: flag("uplo", uplo)?, size: a.size[0] };
    let a = as_lower(a, mirror.is_upper);
    if a.size[0] == 0 {
        return Ok(());
    }
    submit(handle, (info, 1), move |run, _| in_scalar_for!(a.format, work(run, a, mirror, pivots)))
}

pub fn sytrs(
    handle: Handle,
    uplo: i32,
    [a, b]: [Layout; 2],
    pivots: Pivots,
    info: Address,
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        [a, b]: [Layout; 2],
        mirror: Mirror,
        pivots: Pivots,
    ) -> Outcome<usize> {
        let numbers = read_pivots(run, pivots, mirror.size, -(mirror.size as i64))?;
        let steps = (0..mirror.size).map(|row| numbers[mirror.row(row)]);
        let steps: Vec<_> =
            steps.map(|it| (mirror.row(it.unsigned_abs() as usize - 1), it < 0)).collect();
        let (own, b) = (lower::<T>(run, as_lower(a, mirror.is_upper))?, b.open(run, Update)?);
        let b = if mirror.is_upper { b.view().reversed() } else { b.view() };
        indefinite::solve(mirror.view(&own), &steps, b);
        Ok(0)
    }
    let mirror = Mirror { is_upper: flag("uplo", uplo)?, size: a.size[0] };
    submit(handle, (info, 1), move |run, _| {
        in_scalar_for!(a.format, work(run, [a, b], mirror, pivots))
    })
}
