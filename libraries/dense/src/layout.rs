//! Where a call says that a matrix is, and that matrix while the call runs.

use gantry_library::{Access, Address, Outcome, Rows, Run, Stop};

use crate::format::Format;
use crate::matrix::Matrix;
use crate::scalar::Scalar;

/// A matrix in the device's memory.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// What the function's documentation calls it.
    pub name: &'static str,
    /// Of its first row and column.
    pub address: Address,
    /// Of its elements.
    pub format: Format,
    /// Its rows and columns.
    pub size: [usize; 2],
    /// Elements from one row to the next, and from one column to the next.
    pub steps: [i64; 2],
}

impl Layout {
    /// Columns whose starts are `leading` elements apart.
    pub fn in_columns(
        name: &'static str,
        address: Address,
        format: Format,
        size: [usize; 2],
        leading: i64,
    ) -> Self {
        Self { name, address, format, size, steps: [1, leading] }
    }

    /// One column. As in BLAS, with a negative `step` the address is that of its last element.
    pub fn vector(
        name: &'static str,
        address: Address,
        format: Format,
        length: usize,
        step: i64,
    ) -> Self {
        let first = step.min(0).wrapping_mul(1 - length.max(1) as i64);
        Self { name, address, format, size: [length, 1], steps: [step, 0] }.offset(first)
    }

    /// The same elements, with rows for columns.
    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.size, self.steps);
        Self { size: [columns, rows], steps: [across, down], ..self }
    }

    /// Whether any two of `count` like it, each `stride` elements after the last, share an element.
    pub fn overlaps_in_batch(&self, stride: i64, count: usize) -> bool {
        let ([rows, columns], steps) = (self.size.map(|it| it as u64), self.steps);
        let (length, lines, pitch) = match steps[0] {
            1 if columns > 1 => (rows, columns, steps[1].unsigned_abs()),
            step => (1, rows, step.unsigned_abs()),
        };
        let distances = (1..count as u64).map(|apart| apart.saturating_mul(stride.unsigned_abs()));
        let mut near = distances.take_while(|&distance| distance < lines.saturating_mul(pitch));
        near.any(|distance| {
            let (line, within) = (distance / pitch, distance % pitch);
            within < length || line + 1 < lines && pitch - within < length
        })
    }

    /// The like of it, so many elements on.
    pub fn offset(self, elements: i64) -> Self {
        let bytes = elements.wrapping_mul(self.format.bytes() as i64);
        Self { address: self.address.offset(bytes), ..self }
    }

    /// Which of its sides has the nearer elements.
    fn inner(&self) -> usize {
        let step = |side: usize| match self.size[side] {
            0 | 1 => u64::MAX,
            _ => self.steps[side].unsigned_abs(),
        };
        usize::from(step(1) < step(0))
    }

    /// Declares its elements, and gives the place of the first.
    pub fn reach(&self, run: Run<'_>, access: Access) -> Outcome<*mut u8> {
        let (bytes, inner) = (self.format.bytes(), self.inner());
        let [(length, step), (lines, pitch)] =
            [inner, 1 - inner].map(|side| (self.size[side], self.steps[side]));
        let back = |count: usize, step: i64| step.min(0).wrapping_mul(count.max(1) as i64 - 1);
        let reach = |from: i64, rows| {
            let place =
                run.reach_bytes(self.name, self.offset(from).address, rows, [bytes; 2], access)?;
            Ok(place.wrapping_offset(from.wrapping_mul(-(bytes as i64)) as isize))
        };
        if step.unsigned_abs() == 1 || length == 0 || lines == 0 {
            let rows = Rows { width: length, count: lines, pitch: pitch.unsigned_abs() as usize };
            return reach(back(length, step).wrapping_add(back(lines, pitch)), rows);
        }
        let rows = Rows { width: 1, count: length, pitch: step.unsigned_abs() as usize };
        let line =
            |line: i64| reach(line.wrapping_mul(pitch).wrapping_add(back(length, step)), rows);
        let first = line(0)?;
        for number in 1..lines {
            if line(number as i64)? != first {
                return Err(Stop::Failed(format!("`{}` lies in two kinds of memory", self.name)));
            }
        }
        Ok(first)
    }

    /// Declares its elements, and gives them as `T`: themselves, or else a copy that is written back.
    pub fn open<'a, T: Scalar>(&self, run: Run<'a>, access: Access) -> Outcome<Opened<'a, T>> {
        let first = self.reach(run, access)?;
        if self.format == T::FORMAT {
            // SAFETY: they have been reached.
            let matrix =
                unsafe { Matrix::from_raw(first.cast(), self.size, self.steps.map(|it| it as _)) };
            return Ok(Opened { matrix, copy: Vec::new(), home: None });
        }
        let mut opened = Opened::zeros_along(self.size, self.inner())?;
        if access != Access::Write {
            // SAFETY: as above.
            self.lines(first, &mut opened.copy, |at, step, line| unsafe {
                self.format.load(at, step, line)
            });
        }
        opened.home = access.writes().then_some((*self, first));
        Ok(opened)
    }

    /// Pairs each line of a copy with its own first place and step.
    fn lines<T>(&self, first: *mut u8, copy: &mut [T], each: impl Fn(*mut u8, isize, &mut [T])) {
        let inner = self.inner();
        let pitch = self.steps[1 - inner] as isize * self.format.bytes() as isize;
        for (number, line) in copy.chunks_mut(self.size[inner].max(1)).enumerate() {
            each(first.wrapping_offset(number as isize * pitch), self.steps[inner] as isize, line);
        }
    }
}

/// A matrix that a call is working on.
pub struct Opened<'a, T: Scalar> {
    matrix: Matrix<'a, T>,
    /// Its elements, unless they are the device's own.
    copy: Vec<T>,
    /// Where the copy goes in the end.
    home: Option<(Layout, *mut u8)>,
}

impl<T: Scalar> Opened<'_, T> {
    /// A matrix of its own, in columns.
    pub fn zeros(size: [usize; 2]) -> Outcome<Self> {
        Self::zeros_along(size, 0)
    }

    fn zeros_along(size: [usize; 2], inner: usize) -> Outcome<Self> {
        let (mut copy, count) = (Vec::new(), size[0].saturating_mul(size[1]));
        copy.try_reserve_exact(count).map_err(|_| {
            Stop::Failed(format!("there is no memory for a matrix of {} by {}", size[0], size[1]))
        })?;
        copy.resize(count, T::zero());
        let mut steps = [size[inner] as isize; 2];
        steps[inner] = 1;
        // SAFETY: the elements do not move, and no view outlives them.
        let matrix = unsafe { Matrix::from_raw(copy.as_mut_ptr(), size, steps) };
        Ok(Self { matrix, copy, home: None })
    }

    /// Its elements.
    pub fn view(&self) -> Matrix<'_, T> {
        self.matrix
    }

    /// A copy that is never written back, with `change` applied to its elements in some order.
    pub fn changed(mut self, change: impl FnOnce(&mut [T])) -> Outcome<Self> {
        self.home = None;
        if self.copy.is_empty() {
            let (from, [down, across]) = (self.matrix, self.matrix.steps());
            let is_in_rows = across.abs() < down.abs();
            self = Self::zeros_along([from.rows(), from.columns()], is_in_rows.into())?;
            let [from, to] =
                [from, self.matrix].map(|it| if is_in_rows { it.transposed() } else { it });
            to.fill(|row, column| from.get(row, column));
        }
        change(&mut self.copy);
        Ok(self)
    }

    /// Its conjugate, if that is `wanted`.
    pub fn conjugate_if(self, wanted: bool) -> Outcome<Self> {
        if !wanted || !T::FORMAT.is_complex() {
            return Ok(self);
        }
        self.changed(|all| all.iter_mut().for_each(|it| *it = it.conjugate_if(true)))
    }
}

impl<T: Scalar> Drop for Opened<'_, T> {
    fn drop(&mut self) {
        if let Some((layout, first)) = self.home {
            // SAFETY: those places were reached for writing.
            layout.lines(first, &mut self.copy, |at, step, line| unsafe {
                layout.format.store(at, step, line)
            });
        }
    }
}
