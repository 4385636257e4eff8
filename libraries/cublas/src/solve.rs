//! Batches of small factorisations, and what is solved with them.

use gantry_dense::{Layout, Matrix, Opened, Scalar, in_scalar_for};
use gantry_dense::{factor_lu, factor_qr, reflect, solve_triangular, swap_rows};
use gantry_library::{
    Access, Address, Cause, Out, Outcome, Result, Run, Stop, refuse, unsupported,
};

use crate::arguments::{Batch, Given, Operation, Spacing};
use crate::handle::Blas;

fn member<'a, T: Scalar>(
    run: Run<'a>,
    list: Layout,
    index: usize,
    access: Access,
) -> Outcome<Opened<'a, T>> {
    Spacing::Listed.member(run, list, index)?.open(run, access)
}

/// Queues `problem` for each of a batch of matrices like `a`.
fn submit(
    blas: Blas,
    a: Layout,
    count: i32,
    problem: impl Fn(Run<'_>, usize) -> Outcome + Send + Sync + 'static,
) -> Result {
    let (batch, [rows, columns]) = (Batch::listed(count.into())?, a.size);
    // cuBLAS then writes no `info`.
    if a.size.contains(&0) {
        return Ok(());
    }
    blas.stream.submit(move |run| batch.each(run, [rows, columns, columns], &|it| problem(run, it)))
}

/// Sets a problem's `info`, unless there is none, to the step that found its matrix singular.
fn tell(run: Run<'_>, info: Address, index: usize, singular: Option<usize>) -> Outcome {
    if info.is_null() {
        return Ok(());
    }
    run.set("info", info.offset(4 * index as i64), singular.map_or(0, |step| step as i32 + 1))
}

/// Sets the host's `info` to 0, or to minus the position of the first argument that is not valid.
pub fn vouch(info: Out<i32>, arguments: &[(i32, bool)]) -> Result {
    info.set("info", arguments.iter().find(|it| !it.1).map_or(0, |it| -it.0))
}

pub fn getrf(blas: Blas, n: usize, a: Given, [pivots, info]: [Address; 2], count: i32) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        a: Layout,
        [pivots, info]: [Address; 2],
        index: usize,
    ) -> Outcome {
        let a = member::<T>(run, a, index, Access::Update)?;
        let (rows, singular) = factor_lu(run, a.view(), !pivots.is_null())?;
        if !pivots.is_null() {
            let place = pivots.offset((4 * index * rows.len()) as i64);
            let pivots = run.write::<i32>("P", place, rows.len())?;
            pivots.iter_mut().zip(rows).for_each(|(pivot, row)| *pivot = row as i32 + 1);
        }
        tell(run, info, index, singular)
    }
    let a = a.matrix([n, n])?;
    submit(blas, a, count, move |run, it| {
        in_scalar_for!(a.format, work(run, a, [pivots, info], it))
    })
}

/// A problem's pivot rows, counted from 0. There are none if the address is null.
fn pivot_rows(run: Run<'_>, pivots: Address, n: usize, index: usize) -> Outcome<Vec<usize>> {
    let count = if pivots.is_null() { 0 } else { n };
    let row = |&pivot: &i32| match pivot as usize {
        row if (1..=n).contains(&row) => Ok(row - 1),
        _ => Err(Stop::Failed(format!("a pivot of matrix {index} is {pivot}, not from 1 to {n}"))),
    };
    run.read("the pivots", pivots.offset((4 * index * n) as i64), count)?.iter().map(row).collect()
}

fn solve_lu<T: Scalar>(
    run: Run<'_>,
    lu: Matrix<'_, T>,
    pivots: &[usize],
    is_transposed: bool,
    b: Matrix<'_, T>,
) -> Outcome {
    let (swaps, swap) = (pivots.iter().enumerate(), |(step, &row)| swap_rows(b, step, row));
    if is_transposed {
        solve_triangular(run, lu.transposed(), true, false, b)?;
        solve_triangular(run, lu.transposed(), false, true, b)?;
        swaps.rev().for_each(swap);
        return Ok(());
    }
    swaps.for_each(swap);
    solve_triangular(run, lu, true, true, b)?;
    solve_triangular(run, lu, false, false, b)
}

pub fn getrs(
    blas: Blas,
    trans: i32,
    [n, sides]: [usize; 2],
    [a, b]: [Given; 2],
    pivots: Address,
    count: i32,
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        operation: Operation,
        ([a, b], pivots): ([Layout; 2], Address),
        index: usize,
    ) -> Outcome {
        let pivots = pivot_rows(run, pivots, a.size[0], index)?;
        let a = member::<T>(run, a, index, Access::Read)?.conjugate_if(operation.conjugates())?;
        let b = member(run, b, index, Access::Update)?;
        solve_lu(run, a.view(), &pivots, operation != Operation::Plain, b.view())
    }
    let operation = Operation::numbered("trans", trans)?;
    let (a, b) = (a.matrix([n, n])?, b.matrix([n, sides])?);
    if b.size.contains(&0) {
        return Ok(());
    }
    if count == 0 {
        refuse!(Cause::Execution, "`batchSize` is 0, for which cuBLAS fails to launch");
    }
    let operands = ([a, b], pivots);
    submit(blas, a, count, move |run, it| {
        in_scalar_for!(a.format, work(run, operation, operands, it))
    })
}

/// Inverts matrices. With `pivots`, they have been factored.
pub fn invert(
    blas: Blas,
    n: usize,
    [a, c]: [Given; 2],
    (pivots, info): (Option<Address>, Address),
    count: i32,
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        [a, c]: [Layout; 2],
        (pivots, info): (Option<Address>, Address),
        index: usize,
    ) -> Outcome {
        let (n, lu) = (a.size[0], member::<T>(run, a, index, Access::Read)?.changed(|_| ())?);
        let pivots = match pivots {
            Some(pivots) => pivot_rows(run, pivots, n, index)?,
            None => factor_lu(run, lu.view(), true)?.0,
        };
        let c = member(run, c, index, Access::Write)?;
        c.view().fill(|row, column| if row == column { T::one() } else { T::zero() });
        solve_lu(run, lu.view(), &pivots, false, c.view())?;
        tell(run, info, index, (0..n).find(|&it| lu.view().get(it, it).is_zero()))
    }
    if pivots.is_none() && n > 32 {
        refuse!("`n` is {n}, and this function takes at most 32");
    }
    let layouts @ [a, _] = [a.matrix([n, n])?, c.matrix([n, n])?];
    submit(blas, a, count, move |run, it| {
        in_scalar_for!(a.format, work(run, layouts, (pivots, info), it))
    })
}

pub fn geqrf(blas: Blas, size: [usize; 2], a: Given, tau: Given, count: i32) -> Result {
    fn work<T: Scalar>(run: Run<'_>, a: Layout, tau: Layout, index: usize) -> Outcome {
        let values = factor_qr(member::<T>(run, a, index, Access::Update)?.view());
        member(run, tau, index, Access::Write).map(|tau| tau.view().fill(|row, _| values[row]))
    }
    let (a, tau) = (a.matrix(size)?, tau.vector(size[0].min(size[1])));
    if size.contains(&0) {
        return Ok(());
    }
    submit(blas, a, count, move |run, it| in_scalar_for!(a.format, work(run, a, tau, it)))
}

/// Least squares.
pub fn gels(
    blas: Blas,
    trans: i32,
    [m, n, sides]: [usize; 3],
    [a, c]: [Given; 2],
    info: Address,
    count: i32,
) -> Result {
    fn work<T: Scalar>(run: Run<'_>, [a, c]: [Layout; 2], info: Address, index: usize) -> Outcome {
        let ([m, n], all) = (a.size, || 0..c.size[1]);
        let a = member::<T>(run, a, index, Access::Update)?;
        let (a, c) = (a.view(), member(run, c, index, Access::Update)?);
        for (step, tau) in factor_qr(a).into_iter().enumerate() {
            let tail = a.block(step + 1..m, step..step + 1);
            reflect(tail, tau.conjugate_if(true), c.view().block(step..m, all()));
        }
        solve_triangular(run, a.block(0..n, 0..n), false, false, c.view().block(0..n, all()))?;
        tell(run, info, index, (0..n).find(|&it| a.get(it, it).is_zero()))
    }
    if Operation::numbered("trans", trans)? != Operation::Plain || m < n {
        unsupported!("cuBLAS takes only `CUBLAS_OP_N` here, and no more columns than rows");
    }
    let layouts @ [a, _] = [a.matrix([m, n])?, c.matrix([m, sides])?];
    submit(blas, a, count, move |run, it| in_scalar_for!(a.format, work(run, layouts, info, it)))
}
