//! Sparse matrices in each format, and their entries. Every index is checked before it is followed.

use std::sync::Mutex;

use gantry_dense::{Format, Layout, Scalar, filled};
use gantry_library::{Access, Address, Handle, Handles, In, Out, Outcome, Result, Run, Stop};
use gantry_library::{refuse, unsupported};

use crate::dense::batch;
use crate::handle::{Operation, flag, size};
use crate::rules;

pub static MATRICES: Handles<Mutex<Sparse>> = Handles::new("sparse matrix descriptor");

/// An array of indices or offsets, which count from `base`.
#[derive(Clone, Copy)]
pub struct Indices {
    pub address: Address,
    pub is_wide: bool,
    pub base: usize,
}

impl Indices {
    /// `kind` is a `cusparseIndexType_t`.
    pub fn new(address: Address, kind: i32, base: i32) -> Result<Self> {
        match kind {
            1 => unsupported!("gantry's cuSPARSE lacks indices of 16 bits"),
            2 | 3 => Ok(Self { address, is_wide: kind == 3, base: flag("idxBase", base)?.into() }),
            _ => refuse!("{kind} is no `cusparseIndexType_t`"),
        }
    }

    pub fn ints(address: Address, base: i32) -> Result<Self> {
        Self::new(address, 2, base)
    }

    fn offset(self, elements: usize) -> Self {
        let bytes = elements.wrapping_mul(if self.is_wide { 8 } else { 4 });
        Self { address: self.address.offset(bytes as i64), ..self }
    }

    /// They are given from 0, and must then be below `limit`.
    pub fn read(self, run: Run<'_>, name: &str, count: usize, limit: usize) -> Outcome<Vec<usize>> {
        let checked = |(at, value): (usize, i64)| match (value as usize).wrapping_sub(self.base) {
            index if index < limit => Ok(index),
            _ => Err(Stop::Failed(format!(
                "`{name}` has {value} at {at}, which is not from {} to {}",
                self.base,
                (limit + self.base) as i64 - 1
            ))),
        };
        match self.is_wide {
            true => run
                .read::<i64>(name, self.address, count)?
                .iter()
                .copied()
                .enumerate()
                .map(checked)
                .collect(),
            false => run
                .read::<i32>(name, self.address, count)?
                .iter()
                .map(|&it| it.into())
                .enumerate()
                .map(checked)
                .collect(),
        }
    }

    pub fn write(self, run: Run<'_>, name: &str, values: &[usize]) -> Outcome {
        let based = values.iter().map(|it| it + self.base);
        if self.is_wide {
            let places = run.write::<i64>(name, self.address, values.len())?;
            places.iter_mut().zip(based).for_each(|(place, value)| *place = value as i64);
        } else {
            let places = run.write::<i32>(name, self.address, values.len())?;
            places.iter_mut().zip(based).for_each(|(place, value)| *place = value as i32);
        }
        Ok(())
    }

    /// As offsets: gives the line of each entry.
    pub fn expand(
        self,
        run: Run<'_>,
        name: &str,
        lines: usize,
        most: usize,
    ) -> Outcome<Vec<usize>> {
        if most == 0 {
            return Ok(Vec::new());
        }
        let offsets = self.read(run, name, lines + 1, most + 1)?;
        if offsets[0] != 0 || !offsets.is_sorted() {
            return Err(Stop::Failed(format!("`{name}` must ascend from {}", self.base)));
        }
        let mut all = filled(0, offsets[lines])?;
        (0..lines).for_each(|line| all[offsets[line]..offsets[line + 1]].fill(line));
        Ok(all)
    }

    /// As offsets: takes the line of each entry.
    pub fn compress(self, run: Run<'_>, name: &str, lines: usize, all: &[usize]) -> Outcome {
        let mut offsets = filled(0, lines + 1)?;
        all.iter().for_each(|&line| offsets[line + 1] += 1);
        (0..lines).for_each(|line| offsets[line + 1] += offsets[line]);
        self.write(run, name, &offsets)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Csr,
    Csc,
    Coo,
    /// The rows and columns of a block, and whether it is stored in rows.
    Bsr([usize; 2], bool),
}

/// A row and a column.
pub type Place = [usize; 2];

#[derive(Clone, Copy)]
pub struct Sparse {
    pub name: &'static str,
    pub storage: Storage,
    /// These two count blocks, if there are any.
    pub lines: [usize; 2],
    pub stored: usize,
    /// The offsets or the rows, and then the other index.
    pub indices: [Indices; 2],
    pub values: Address,
    pub format: Format,
    pub count: usize,
    /// From one of a batch to the next: in the first indices, and in the other arrays.
    pub strides: [usize; 2],
    pub is_upper: bool,
    pub has_unit_diagonal: bool,
}

impl Sparse {
    /// The sizes are the rows, the columns and the entries.
    pub fn new(
        storage: Storage,
        sizes: [i64; 3],
        indices: [Indices; 2],
        values: (Address, Format),
    ) -> Result<Self> {
        Ok(Self {
            name: "A",
            storage,
            lines: [size("rows", sizes[0])?, size("cols", sizes[1])?],
            stored: size("nnz", sizes[2])?,
            indices,
            values: values.0,
            format: values.1,
            count: 1,
            strides: [0; 2],
            is_upper: false,
            has_unit_diagonal: false,
        })
    }

    /// The modes are the types of the two indices, their base, and the type of the values.
    pub fn create(
        storage: Storage,
        descriptor: Out<Handle>,
        sizes: [i64; 3],
        at: [Address; 3],
        modes: [i32; 4],
    ) -> Result {
        let indices =
            [Indices::new(at[0], modes[0], modes[2])?, Indices::new(at[1], modes[1], modes[2])?];
        let made =
            Self::new(storage, sizes, indices, (at[2], rules::stored("valueType", modes[3])?))?;
        if modes[0] != modes[1] {
            unsupported!("the offsets and the indices must have the same type");
        }
        if made.stored > made.lines[0].saturating_mul(made.lines[1]) {
            refuse!("{} entries do not fit a matrix of {:?}", made.stored, made.lines);
        }
        if made.stored > 0 && at.iter().any(|it| it.is_null()) {
            refuse!("a matrix with entries needs all three of its arrays");
        }
        descriptor.set("spMatDescr", MATRICES.add(Mutex::new(made)))
    }

    pub fn of(name: &'static str, descriptor: Handle) -> Result<Self> {
        MATRICES.with(descriptor, |it| Self { name, ..*it })
    }

    pub fn must_be(self, allowed: &[Storage], names: &str) -> Result<Self> {
        if !allowed.contains(&self.storage) {
            unsupported!("`{}` must be stored as {names}", self.name);
        }
        Ok(self)
    }

    fn block(&self) -> ([usize; 2], bool) {
        if let Storage::Bsr(size, is_in_rows) = self.storage {
            (size, is_in_rows)
        } else {
            ([1; 2], true)
        }
    }

    pub fn size(&self) -> [usize; 2] {
        [0, 1].map(|side| self.lines[side] * self.block().0[side])
    }

    /// One of the batch, or the only one.
    pub fn one(&self, index: usize) -> Self {
        let [first, other] = self.strides.map(|it| it.wrapping_mul(index % self.count));
        let indices = [self.indices[0].offset(first), self.indices[1].offset(other)];
        let values = self.values.offset(other.wrapping_mul(self.format.bytes()) as i64);
        Self { indices, values, ..*self }
    }

    fn names(&self) -> [String; 2] {
        let [first, other] = match self.storage {
            Storage::Csr | Storage::Bsr(..) => ["row offsets", "columns"],
            Storage::Csc => ["column offsets", "rows"],
            Storage::Coo => ["rows", "columns"],
        };
        [first, other].map(|it| format!("{}'s {it}", self.name))
    }

    /// Which of a place's two numbers the first indices are about.
    pub fn major(&self) -> usize {
        usize::from(self.storage == Storage::Csc)
    }

    /// Of each value, in their order.
    pub fn places(&self, run: Run<'_>) -> Outcome<Vec<Place>> {
        let (names, major) = (self.names(), self.major());
        let first = match self.storage {
            Storage::Coo => self.indices[0].read(run, &names[0], self.stored, self.lines[0])?,
            _ => self.indices[0].expand(run, &names[0], self.lines[major], self.stored)?,
        };
        let other = self.indices[1].read(run, &names[1], first.len(), self.lines[1 - major])?;
        let ([height, width], is_in_rows) = self.block();
        let mut places = filled([0; 2], first.len().saturating_mul(height * width))?;
        for (block, (&first, other)) in
            places.chunks_mut(height * width).zip(first.iter().zip(other))
        {
            let [row, column] = if major == 0 { [first, other] } else { [other, first] };
            for (at, place) in block.iter_mut().enumerate() {
                let inner =
                    if is_in_rows { [at / width, at % width] } else { [at % height, at / height] };
                *place = [row * height + inner[0], column * width + inner[1]];
            }
        }
        Ok(places)
    }

    /// Its first values.
    pub fn column(&self, count: usize) -> Layout {
        Layout::vector(self.name, self.values, self.format, count, 1)
    }

    pub fn entries<T: Scalar>(
        &self,
        run: Run<'_>,
        after: Option<Operation>,
    ) -> Outcome<Vec<(Place, T)>> {
        let places = self.places(run)?;
        let values = self.column(places.len()).open::<T>(run, Access::Read)?;
        let after = after.unwrap_or(Operation { transposes: false, conjugates: false });
        let entry = |(at, place)| {
            (after.orient(place), values.view().get(at, 0).conjugate_if(after.conjugates))
        };
        Ok(places.into_iter().enumerate().map(entry).collect())
    }

    /// Takes places that are in its order, and writes its offsets or rows.
    pub fn write_lines(&self, run: Run<'_>, places: &[Place]) -> Outcome {
        let (major, name) = (self.major(), &self.names()[0]);
        let lines: Vec<usize> = places.iter().map(|it| it[major]).collect();
        match self.storage {
            Storage::Coo => self.indices[0].write(run, name, &lines),
            _ => self.indices[0].compress(run, name, self.lines[major], &lines),
        }
    }

    /// The same for its other indices.
    pub fn write_others(&self, run: Run<'_>, places: &[Place]) -> Outcome {
        let others: Vec<usize> = places.iter().map(|it| it[1 - self.major()]).collect();
        self.indices[1].write(run, &self.names()[1], &others)
    }

    pub fn write_places(&self, run: Run<'_>, places: &[Place]) -> Outcome {
        self.write_lines(run, places).and_then(|()| self.write_others(run, places))
    }

    /// Takes entries that are in its order.
    pub fn write<T: Scalar>(&self, run: Run<'_>, entries: &[(Place, T)]) -> Outcome {
        self.write_places(run, &entries.iter().map(|it| it.0).collect::<Vec<_>>())?;
        self.column(entries.len())
            .open(run, Access::Write)
            .map(|it| it.view().fill(|at, _| entries[at].1))
    }
}

fn change(descriptor: Handle, storage: Storage, change: impl FnOnce(&mut Sparse)) -> Result {
    if Sparse::of("A", descriptor)?.storage != storage {
        refuse!("the matrix is stored in another format than this function's");
    }
    MATRICES.with(descriptor, change)
}

pub fn set_pointers(descriptor: Handle, storage: Storage, at: [Address; 3]) -> Result {
    change(descriptor, storage, |it| [it.indices[0].address, it.indices[1].address, it.values] = at)
}

pub fn set_batch(descriptor: Handle, storage: Storage, count: i32, strides: [i64; 2]) -> Result {
    let (count, strides) =
        (batch(count)?, [size("a stride", strides[0])?, size("a stride", strides[1])?]);
    change(descriptor, storage, |it| (it.count, it.strides) = (count, strides))
}

pub fn set_attribute(descriptor: Handle, attribute: i32, data: In<i32>, bytes: usize) -> Result {
    if bytes != size_of::<i32>() {
        refuse!("`dataSize` is {bytes}, and must be 4");
    }
    let value = flag("data", data.get("data")?)?;
    match attribute {
        0 => MATRICES.with(descriptor, |it| it.is_upper = value),
        1 => MATRICES.with(descriptor, |it| it.has_unit_diagonal = value),
        _ => unsupported!("gantry's cuSPARSE lacks attribute {attribute}"),
    }
}
