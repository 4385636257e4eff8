//! Changes of format, and sorts.

use gantry_dense::{C64, Format};
use gantry_library::{
    Access, Address, Handle, Outcome, Result, Run, Stop, check_not_captured, refuse, unsupported,
};

use crate::dense::Dense;
use crate::handle::{Context, size};
use crate::sparse::{Indices, MATRICES, Place, Sparse, Storage};

pub fn identity(handle: Handle, count: i32, p: Address) -> Result {
    let (count, p) = (size("n", count)?, Indices::ints(p, 0)?);
    Context::of(handle)?.submit(move |run| p.write(run, "p", &(0..count).collect::<Vec<_>>()))
}

/// Makes the offsets of rows from each entry's row, or the other way.
pub fn rows(
    handle: Handle,
    at: [Address; 2],
    [nnz, m, base]: [i32; 3],
    compresses: bool,
) -> Result {
    let (rows, offsets) = (Indices::ints(at[0], base)?, Indices::ints(at[1], base)?);
    let (count, lines) = (size("nnz", nnz)?, size("m", m)?);
    Context::of(handle)?.submit(move |run| match compresses {
        true => {
            offsets.compress(run, "csrRowPtr", lines, &rows.read(run, "cooRowInd", count, lines)?)
        }
        false => rows.write(run, "cooRowInd", &offsets.expand(run, "csrRowPtr", lines, count)?),
    })
}

/// Sorts the indices with `major` first, and moves the numbers in `permutation` along with them.
pub fn sort(handle: Handle, a: Sparse, major: usize, permutation: Address) -> Result {
    if a.storage == Storage::Coo {
        check_not_captured()?;
    }
    Context::of(handle)?.submit(move |run| {
        let places = a.places(run)?;
        let mut order: Vec<usize> = (0..places.len()).collect();
        order.sort_by_key(|&it| [places[it][major], places[it][1 - major]]);
        if !permutation.is_null() {
            let numbers = run.slice::<i32>("P", permutation, order.len(), Access::Update)?;
            let moved: Vec<i32> = order.iter().map(|&it| numbers[it]).collect();
            numbers.copy_from_slice(&moved);
        }
        let sorted: Vec<Place> = order.iter().map(|&it| places[it]).collect();
        match a.storage {
            Storage::Coo => a.write_places(run, &sorted),
            _ => a.write_others(run, &sorted),
        }
    })
}

pub fn to_columns(handle: Handle, [csr, csc]: [Sparse; 2], has_values: bool) -> Result {
    Context::of(handle)?.submit(move |run| {
        if has_values {
            let mut entries = csr.entries::<C64>(run, None)?;
            entries.sort_by_key(|it| it.0[1]);
            return csc.write(run, &entries);
        }
        let mut places = csr.places(run)?;
        places.sort_by_key(|it| it[1]);
        csc.write_places(run, &places)
    })
}

/// A sparse and a dense matrix of one size and type.
#[derive(Clone, Copy)]
pub struct Pair {
    sparse: Sparse,
    dense: Dense,
}

impl Pair {
    pub fn new(sparse: Handle, dense: Handle) -> Result<Self> {
        let allowed = [Storage::Csr, Storage::Csc, Storage::Coo];
        let sparse =
            Sparse::of("the sparse matrix", sparse)?.must_be(&allowed, "CSR, CSC or COO")?;
        let dense = Dense::of_matrix("the dense matrix", dense)?;
        let kinds = [(sparse.size(), sparse.format), (dense.layout.size, dense.layout.format)];
        if kinds[0] != kinds[1] {
            refuse!("the sparse matrix is {:?}, and the dense one {:?}", kinds[0], kinds[1]);
        }
        Ok(Self { sparse, dense })
    }

    pub fn spread(self, handle: Handle) -> Result {
        Context::of(handle)?.submit(move |run| {
            let (entries, dense) =
                (self.sparse.entries(run, None)?, self.dense.open(run, 0, Access::Write)?);
            dense.view().scale(C64::ZERO);
            entries
                .into_iter()
                .for_each(|([row, column], value)| dense.view().set(row, column, value));
            Ok(())
        })
    }

    /// In the sparse one's order.
    fn nonzeros(&self, run: Run<'_>) -> Outcome<Vec<(Place, C64)>> {
        let (dense, major) = (self.dense.open::<C64>(run, 0, Access::Read)?, self.sparse.major());
        let ([lines, length], dense) =
            ([major, 1 - major].map(|it| self.sparse.lines[it]), dense.view());
        let line =
            |line| (0..length).map(move |at| if major == 0 { [line, at] } else { [at, line] });
        let all = (0..lines).flat_map(line).map(|place| (place, dense.get(place[0], place[1])));
        Ok(all.filter(|it| it.1 != C64::ZERO).collect())
    }

    /// Writes the offsets, and tells the descriptor how many entries there are.
    pub fn count(self, handle: Handle, sparse: Handle) -> Result {
        if self.sparse.format == Format::I32 {
            unsupported!("cuSPARSE makes no sparse matrix of 32-bit integers from a dense one");
        }
        let stored = Context::of(handle)?.binding.stream.compute(move |run| {
            let places: Vec<Place> = self.nonzeros(run)?.iter().map(|it| it.0).collect();
            if self.sparse.storage != Storage::Coo {
                self.sparse.write_lines(run, &places)?;
            }
            Ok(places.len())
        })?;
        MATRICES.with(sparse, |it| it.stored = stored)
    }

    pub fn gather(self, handle: Handle) -> Result {
        Context::of(handle)?.submit(move |run| match self.nonzeros(run)? {
            entries if entries.len() == self.sparse.stored => self.sparse.write(run, &entries),
            _ => Err(Stop::Failed("the dense matrix is not the one that was analysed".into())),
        })
    }
}
