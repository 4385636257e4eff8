//! The calls that find eigenvalues and singular values. They compute in double precision.
//!
//! A matrix with a number that is not finite gives NaNs, and an `info` that says it did not converge.
//! Where cuSOLVER destroys the matrix, it is left full of NaNs.

use gantry_dense::{C64, Format, Layout, Matrix, Scalar};
use gantry_library::Access::{Read, Write};
use gantry_library::{Address, Handle, Outcome, Result, Run, refuse, unsupported};

use crate::arguments::{flag, following, matrix, size, submit, typed, vector};
use crate::factors::{as_lower, lower, spoil_lower};
use crate::reflectors::built;
use crate::{hermitian, schur, singular};

fn put<T: Scalar>(run: Run<'_>, to: Layout, value: &dyn Fn(usize, usize) -> T) -> Outcome {
    to.open(run, Write).map(|it| it.view().fill(value))
}

fn spoil(run: Run<'_>, layouts: &[Layout]) -> Outcome {
    layouts.iter().try_for_each(|&it| put(run, it, &|_, _| C64::new(f64::NAN, f64::NAN)))
}

/// The problems of a batch lie end to end.
pub fn syev(
    handle: Handle,
    [jobz, uplo]: [i32; 2],
    a: Layout,
    w: Address,
    info: (Address, i64),
) -> Result {
    fn work<T: Scalar>(
        run: Run<'_>,
        [a, w]: [Layout; 2],
        [has_vectors, is_upper]: [bool; 2],
    ) -> Outcome<usize> {
        let half = lower::<T>(run, as_lower(a, is_upper))?;
        let whole = built(a.size, |i, j| match half.view().get(i.max(j), i.min(j)) {
            it if i == j => T::from_real(it.parts()[0]),
            it => it.conjugate_if((i < j) != is_upper),
        })?;
        if !has_vectors {
            spoil_lower(run, as_lower(a, is_upper), 0)?;
        }
        let a = if has_vectors { a } else { Layout { size: [0; 2], ..a } };
        let Some((values, vectors)) = hermitian::decompose(whole.view(), has_vectors)? else {
            return spoil(run, &[a, w]).map(|()| 1);
        };
        put(run, a, &|row, column| vectors.view().get(row, column))?;
        put(run, w, &|row, _| values[row]).map(|()| 0)
    }
    let (w, how) =
        (vector("W", a.format.real(), a.size[0], w), [flag("jobz", jobz)?, flag("uplo", uplo)?]);
    let work = if a.format.is_complex() { work::<C64> } else { work::<f64> };
    submit(handle, (info.0, size("batchSize", info.1)?), move |run, index| {
        work(run, [a, w].map(|it| following(it, index)), how)
    })
}

/// Where a singular value decomposition goes. What is not wanted has no columns.
#[derive(Clone, Copy)]
pub struct Svd {
    a: Layout,
    s: Layout,
    u: Layout,
    v: Layout,
    /// Whether `v` is the transpose of where `V`'s adjoint goes.
    is_adjoint: bool,
    /// Whether cuSOLVER leaves other numbers in `a`.
    destroys: bool,
}

/// An address and a leading dimension.
pub type Place = (Address, i64);

fn vectors(
    name: &'static str,
    format: Format,
    size: [usize; 2],
    (address, leading): Place,
) -> Result<Layout> {
    let size = if size.contains(&0) { [0; 2] } else { size.map(|it| it as i64) };
    matrix(name, format, size, address, leading.max(i64::from(size[0] == 0)))
}

impl Svd {
    /// As `gesvd` is told.
    pub fn by_letters(jobs: [u8; 2], a: Layout, s: Address, [u, vt]: [Place; 2]) -> Result<Self> {
        let [rows, columns] = a.size;
        if rows < columns {
            refuse!("`gesvd` needs `m` to be at least `n`, and they are {rows} and {columns}");
        }
        let wanted = |job: u8, all, place| match job {
            b'A' => Ok((all, place)),
            b'S' => Ok((columns, place)),
            b'O' if jobs != [b'O'; 2] => Ok((columns, (a.address, a.steps[1]))),
            b'N' => Ok((0, place)),
            _ => refuse!("`jobu` and `jobvt` are {:?}", jobs.map(char::from)),
        };
        let (left, right) = (wanted(jobs[0], rows, u)?, wanted(jobs[1], columns, vt)?);
        let u = vectors("U", a.format, [rows, left.0], left.1)?;
        let v = vectors("VT", a.format, [right.0, columns], right.1)?.transposed();
        Ok(Self {
            a,
            s: vector("S", a.format.real(), columns, s),
            u,
            v,
            is_adjoint: true,
            destroys: true,
        })
    }

    /// As `gesvdj` is told: with all vectors, or with those of the first `rank` values.
    pub fn by_mode(
        jobz: i32,
        rank: Option<usize>,
        a: Layout,
        s: Address,
        [u, v]: [Place; 2],
    ) -> Result<Self> {
        let (has_vectors, least) = (flag("jobz", jobz)?, a.size[0].min(a.size[1]));
        let rank = rank.map(|it| it.min(least));
        let sizes = a.size.map(|rows| [rows, if has_vectors { rank.unwrap_or(rows) } else { 0 }]);
        let (u, v) = (vectors("U", a.format, sizes[0], u)?, vectors("V", a.format, sizes[1], v)?);
        Ok(Self {
            a,
            s: vector("S", a.format.real(), rank.unwrap_or(least), s),
            u,
            v,
            is_adjoint: false,
            destroys: true,
        })
    }

    pub fn submit(self, handle: Handle, info: Address) -> Result {
        self.submit_strided(handle, (info, 1), [0; 4])
    }

    pub fn submit_batch(self, handle: Handle, info: (Address, i32)) -> Result {
        if self.a.size.iter().any(|&it| it > 32) {
            refuse!("a batch takes at most 32 rows and columns, not {:?}", self.a.size);
        }
        let after = |it: Layout| it.steps[1] * it.size[1] as i64;
        self.submit_strided(
            handle,
            info,
            [after(self.a), self.s.size[0] as i64, after(self.u), after(self.v)],
        )
    }

    /// As `gesvda` treats its matrix.
    pub fn keeping(self) -> Self {
        Self { destroys: false, ..self }
    }

    /// The strides are those of `A`, `S`, `U` and `V`.
    pub fn submit_strided(self, handle: Handle, info: (Address, i32), strides: [i64; 4]) -> Result {
        let work = if self.a.format.is_complex() { Self::work::<C64> } else { Self::work::<f64> };
        submit(handle, (info.0, size("batchSize", info.1)?), move |run, index| {
            let all = [self.a, self.s, self.u, self.v];
            let [a, s, u, v] =
                [0, 1, 2, 3].map(|it| all[it].offset(strides[it].wrapping_mul(index as i64)));
            work(Self { a, s, u, v, ..self }, run)
        })
    }

    fn work<T: Scalar>(self, run: Run<'_>) -> Outcome<usize> {
        let Self { a, s, u, v, is_adjoint, destroys } = self;
        let found = singular::decompose::<T>(a.open(run, Read)?.view(), [u.size[1], v.size[1]])?;
        if destroys {
            spoil(run, &[a])?;
        }
        let Some(found) = found else {
            return spoil(run, &[s, u, v]).map(|()| s.size[0] + 1);
        };
        let [left, right] = found.vectors.each_ref().map(|it| it.view());
        put(run, u, &|row, column| left.get(row, column))?;
        put(run, v, &|row, column| right.get(row, column).conjugate_if(is_adjoint))?;
        put(run, s, &|row, _| found.values[row]).map(|()| 0)
    }
}

/// `w` is an address and a data type. A real one takes the real parts, and then the imaginary ones.
pub fn geev(
    handle: Handle,
    [left, right]: [i32; 2],
    a: Layout,
    w: (Address, i32),
    vr: Place,
    info: Address,
) -> Result {
    if flag("jobvl", left)? {
        unsupported!("cuSOLVER does not compute left eigenvectors");
    }
    let (order, format, has_vectors) = (a.size[0], typed(w.1)?, flag("jobvr", right)?);
    if format.real() != a.format.real() || (a.format.is_complex() && !format.is_complex()) {
        refuse!("a matrix of {} does not have eigenvalues of {format}", a.format);
    }
    let parts = [order, if format.is_complex() { 1 } else { 2 }];
    let w = Layout::in_columns("W", w.0, format, parts, order as i64);
    let vr = vectors("VR", a.format, [order, if has_vectors { order } else { 0 }], vr)?;
    submit(handle, (info, 1), move |run, _| {
        let own = a.open::<C64>(run, Read)?.changed(|_| {})?;
        let found = schur::decompose(own.view(), has_vectors)?;
        drop(own);
        spoil(run, &[a])?;
        let Some((values, vectors)) = found else {
            return spoil(run, &[w, vr]).map(|()| order);
        };
        put(run, w, &|row, part| if part == 0 { values[row] } else { values[row].im.into() })?;
        let vectors: Matrix<'_, C64> = vectors.view();
        // A real matrix's pair of vectors is stored as the two parts of the first.
        let stored = |row, column: usize| match !a.format.is_complex() && values[column].im < 0.0 {
            true => vectors.get(row, column - 1).im.into(),
            false => vectors.get(row, column),
        };
        put(run, vr, &stored).map(|()| 0)
    })
}
