//! Joins the elements that a block copies into rows, and writes the loops that copy those.

use super::interior::Interior;
use super::sums::Sum;
use super::walk::Copies;
use crate::ir::{Access, Builder, Edge, Op, Space, Terminator, Type, Value, Values};

/// The elements of one access, and the accesses of one row.
const PIECE: usize = 16;
const MOST_PIECES: usize = 9;
/// The most accesses that are written for a region.
const MOST_WRITTEN: usize = 32;
/// The most that a trip of a loop over short rows takes.
const PIECES_IN_TRIP: usize = 4;
/// Shorter rows are better gathered.
const SHORTEST_ROWS: usize = 6;
const CACHE_LINE: usize = 64;

/// Rows of one length, evenly spaced in both memories.
pub struct Rows {
    /// The first row's address, and its offset in shared memory.
    from: Sum,
    to: u32,
    /// From each row to the next.
    steps: Option<(Sum, u32)>,
    length: usize,
    count: u32,
    ty: Type,
    /// The first result of a load that reads from them.
    pub load: Value,
}

/// `None` unless the elements make few and long rows, each in an array that the launch vouches for.
pub fn find(copies: &Copies, interior: &Interior<'_, '_>) -> Option<Vec<Rows>> {
    let mut single: Vec<Rows> = Vec::new();
    for (&to, &index) in &copies.places {
        let element = &copies.elements[index];
        if let Some(last) = single.last_mut() {
            let bytes = last.length as u32 * last.ty.bytes();
            (to >= last.to + bytes).then_some(())?;
            if (to, element.ty) == (last.to + bytes, last.ty)
                && element.address == last.from.clone().moved(bytes.into())
                && last.length < PIECE * MOST_PIECES
            {
                last.length += 1;
                continue;
            }
        }
        let (from, ty, load) = (element.address.clone(), element.ty, element.load);
        let mut pointers = from.terms.iter().filter(|it| it.1 == 1 && interior.is_pointer(it.0));
        let pointer = pointers.next().filter(|_| pointers.next().is_none())?.0;
        let is_aligned = from.clone().plus(&Sum::of(pointer), -1).has_zeros(ty.bytes().ilog2());
        let is_few = single.len() < copies.places.len() / SHORTEST_ROWS;
        (is_aligned && is_few && to.is_multiple_of(ty.bytes())).then_some(())?;
        single.push(Rows { from, to, steps: None, length: 1, count: 1, ty, load });
    }

    let mut all: Vec<Rows> = Vec::new();
    for row in single {
        if !all.last_mut().is_some_and(|it| it.take(&row, interior)) {
            all.push(row);
        }
    }
    let written: usize = all.iter().map(|it| it.length.div_ceil(PIECE)).sum();
    (written <= MOST_WRITTEN).then_some(all)
}

impl Rows {
    /// Adds a row, if it is the next.
    fn take(&mut self, row: &Self, interior: &Interior<'_, '_>) -> bool {
        let whole = (row.from.clone().plus(&self.from, -1), row.to - self.to);
        let is_next = match &self.steps {
            _ if (row.length, row.ty) != (self.length, self.ty) => false,
            None => {
                whole.0.terms.iter().all(|it| it.1.abs_diff(0) > 1 || !interior.is_pointer(it.0))
            }
            Some((from, to)) => {
                whole == (Sum::default().plus(from, self.count.into()), to * self.count)
            }
        };
        if is_next {
            self.steps.get_or_insert(whole);
            self.count += 1;
        }
        is_next
    }
}

/// Writes a loop over the rows, which also fetches what lies so many bytes `ahead` of them.
pub fn copy(b: &Builder<'_>, rows: &Rows, ahead: Option<Value>) {
    let size = rows.ty.bytes() as usize;
    let copy_row = |from: Value, to: Value| {
        for first in (0..rows.length).step_by(PIECE) {
            let count = PIECE.min(rows.length - first);
            let [from, to] = [from, to].map(|it| b.add(it, (first * size) as u32));
            if let Some(distance) = ahead {
                // The end of a row is most likely the start of the next block's.
                let is_own = |at: &usize| *at == 0 || at + CACHE_LINE / 2 <= rows.length * size;
                let lines =
                    (first * size..(first + count) * size).filter(|it| it % CACHE_LINE == 0);
                for at in lines.filter(is_own) {
                    b.push(Op::Prefetch, &[b.add(from, (at - first * size) as u32), distance], &[]);
                }
            }
            let values: Values = (0..count).map(|_| b.new_value(rows.ty)).collect();
            b.push(Op::Load(Access::aligned(Space::Global, size as u32)), &[from], &values);
            let args = [&[to], &values[..]].concat();
            b.push(Op::Store(Access::aligned(Space::Shared, size as u32)), &args, &[]);
        }
    };
    let first = [rows.from.emit(b), b.word(rows.to)];
    let Some((from_step, to_step)) = &rows.steps else { return copy_row(first[0], first[1]) };
    let (from_step, end) = (from_step.emit(b), rows.to + to_step * rows.count);
    let most = (PIECES_IN_TRIP / rows.length.div_ceil(PIECE)) as u32;
    let in_trip = (2..=most).rfind(|&it| rows.count.is_multiple_of(it)).unwrap_or(1);
    let (header, [mut from, to]) = b.begin_loop(first);
    // The bound changes nothing, but proves that the offsets need no test.
    let bounded = b.umin(to, end - in_trip * to_step);
    for row in 0..in_trip {
        copy_row(from, b.add(bounded, row * to_step));
        from = b.add(from, from_step);
    }
    let (next, after) = (vec![from, b.add(to, in_trip * to_step)], b.new_block());
    b.branch_if(b.eq(next[1], end), after);
    b.end(Terminator::Jump(Edge { to: header, args: next }), after);
}
