//! Moves records in shared memory by halves of AVX2's registers, where lanes lie at known distances.
//!
//! A shuffle from one half to the other is slow, but each half is loaded or stored anywhere at no cost.
//! So the *cells* of 16 bytes that two halves need are paired, and shuffled side by side.
//!
//! Stores wait for those that fill their gaps, as both ends of a butterfly or a swap do.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::transfer::{Columns, Transfer};
use super::writer::{Memory, Reg, Ty};
use super::{Emitter, bit_selects};
use crate::ir::{Inst, Op, Space, Value};
use crate::options::Isa;
use crate::runtime::SHARED_SLACK;

const CELL_BYTES: u32 = 16;
const MOST_CELLS: usize = 4;
/// The most columns whose stores wait for one another.
const MOST_HELD: usize = 8;

/// Where the columns of some accesses lie, in elements from an address that all share.
#[derive(Clone)]
pub struct Places {
    root: Value,
    element: Ty,
    /// Each lane's term of the root.
    lanes: Vec<i64>,
    /// Each column's distance from that.
    columns: Vec<i64>,
}

/// Stores that have not been written yet.
pub struct Held {
    places: Places,
    /// The address of place 0.
    origin: Reg,
    columns: Vec<Reg>,
}

/// The cells that two halves of a register have in the same rank.
struct Pair {
    /// The place at which each starts.
    starts: [i64; 2],
    /// What lies in them.
    occupants: Vec<Occupant>,
}

#[derive(Clone, Copy)]
struct Occupant {
    /// In the register that holds both cells.
    index: u32,
    column: usize,
    lane: u32,
}

impl Places {
    fn cell(&self) -> u32 {
        CELL_BYTES / self.element.bytes()
    }

    fn all(&self) -> impl Iterator<Item = i64> {
        self.columns.iter().flat_map(|column| self.lanes.iter().map(move |lane| lane + column))
    }

    fn meet(&self, other: &Self) -> bool {
        let own: FxHashSet<i64> = self.all().collect();
        (self.root, self.element) != (other.root, other.element)
            || other.all().any(|it| own.contains(&it))
    }

    /// The cells of the half that starts with `first`, by their starts, which are `phase` past a whole number.
    fn cells(&self, first: u32, phase: i64) -> BTreeMap<i64, Vec<Occupant>> {
        let (size, mut cells) = (self.cell(), BTreeMap::<_, Vec<_>>::new());
        for (column, distance) in self.columns.iter().enumerate() {
            for lane in first..first + size {
                let place = self.lanes[lane as usize] + distance;
                let within = (place - phase).rem_euclid(size.into());
                let index = within as u32 + first % (2 * size);
                cells.entry(place - within).or_default().push(Occupant { index, column, lane });
            }
        }
        cells
    }

    /// The pairs of each register's worth of lanes, if its halves need equally many cells.
    fn pairs(&self) -> Option<Vec<Vec<Pair>>> {
        let phase = (0..self.cell().into()).min_by_key(|&it| self.cells(0, it).len())?;
        let of_register = |first: u32| {
            let [low, high] = [first, first + self.cell()].map(|it| self.cells(it, phase));
            (low.len() == high.len()).then_some(())?;
            let pair = |((a, low), (b, high)): ((i64, Vec<_>), (i64, Vec<_>))| Pair {
                starts: [a, b],
                occupants: [low, high].concat(),
            };
            Some(low.into_iter().zip(high).map(pair).collect())
        };
        (0..self.lanes.len() as u32).step_by(2 * self.cell() as usize).map(of_register).collect()
    }

    /// Whether each register lies in memory as it is.
    fn are_plain(&self) -> bool {
        let mut registers = self.lanes.chunks(2 * self.cell() as usize);
        self.columns.len() == 1 && registers.all(|it| it.array_windows().all(|[a, b]| a + 1 == *b))
    }

    /// Whether the cells are few, and so close that one active lane vouches for all.
    fn are_dense(&self) -> bool {
        let (low, high) = (self.all().min().unwrap_or(0), self.all().max().unwrap_or(0));
        let bytes = (high - low + 2 * i64::from(self.cell())) * i64::from(self.element.bytes());
        let is_short = |pairs: &Vec<Pair>| pairs.len() <= (2 * self.columns.len()).min(MOST_CELLS);
        bytes <= SHARED_SLACK as i64 && self.pairs().is_some_and(|it| it.iter().all(is_short))
    }

    /// Whether no place comes twice, and no cell in both halves of a pair.
    fn are_distinct(&self) -> bool {
        let are_apart = |pairs: Vec<Vec<Pair>>| {
            pairs.iter().flatten().all(|pair| pair.starts[0] != pair.starts[1])
        };
        self.all().collect::<FxHashSet<i64>>().len() == self.all().count()
            && self.pairs().is_some_and(are_apart)
    }
}

impl Emitter<'_> {
    /// Those of a plain access to shared memory, if its lanes lie at known distances.
    fn places_of(&self, inst: &Inst) -> Option<Places> {
        let (access, elements) = match inst.op {
            Op::Load(access) => (access, &inst.results[..]),
            Op::Store(access) => (access, &inst.args[1..]),
            _ => return None,
        };
        let element = Ty::from(self.f.ty(elements[0]));
        let suits = (self.options.isa, access.space) == (Isa::Avx2, Space::Shared)
            && self.options.optimize
            && !self.options.debug
            && !access.volatile
            && element.bits() >= 32
            && self.width * element.bytes() >= 2 * CELL_BYTES;
        let (root, distance) = suits.then(|| self.guards.split_address(inst.args[0]))?;
        let terms: Vec<i64> = match self.shape(root).stride() {
            Some(stride) => (0..self.width).map(|it| stride.wrapping_mul(it.into())).collect(),
            None => self.facts.offsets.of(root)?.collect(),
        };
        let size = i64::from(element.bytes());
        let in_elements =
            |bytes: i64| (bytes % size == 0 && i32::try_from(bytes).is_ok()).then(|| bytes / size);
        let first = in_elements(distance)?;
        Some(Places {
            root,
            element,
            lanes: terms.into_iter().map(in_elements).collect::<Option<_>>()?,
            columns: (first..first + elements.len() as i64).collect(),
        })
    }

    /// The same, if the access is best made by halves.
    pub fn halves(&self, inst: &Inst, t: Transfer) -> Option<Places> {
        let places = self.places_of(inst).filter(|it| !t.is_sliced && !it.are_plain())?;
        (places.are_dense() && places.are_distinct()).then_some(places)
    }

    fn origin(&self, t: Transfer, places: &Places) -> Reg {
        let first = (places.lanes[0] + places.columns[0]) * i64::from(t.element.bytes());
        self.w.offset(self.first_address(t.address), -first)
    }

    pub fn load_halves(&self, t: Transfer, places: &Places) -> Columns {
        let (w, origin, size) = (self.w, self.origin(t, places), 2 * places.cell());
        let read = |ty, at| self.read(Transfer { count: 1, ..t }, ty, at);
        let mut columns = vec![Vec::new(); places.columns.len()];
        for pairs in places.pairs().expect("they are dense") {
            let cells =
                Vec::from_iter(pairs.iter().map(|it| self.read_pair(places, origin, it, read)));
            for (column, registers) in columns.iter_mut().enumerate() {
                let mut picks = vec![None; size as usize];
                for (pair, &cell) in pairs.iter().zip(&cells) {
                    let own = pair.occupants.iter().filter(|it| it.column == column);
                    own.for_each(|it| picks[(it.lane % size) as usize] = Some((cell, it.index)));
                }
                registers.push(self.mix(&picks));
            }
        }
        columns.iter().map(|registers| w.concatenate(registers)).collect()
    }

    /// Holds a store back, with those before it if that can be.
    pub fn store_halves(&mut self, t: Transfer, places: Places, columns: &[Reg]) {
        if let Some(held) = &mut self.held {
            let mut both = held.places.clone();
            both.columns.extend(&places.columns);
            if both.columns.len() <= MOST_HELD && both.are_distinct() {
                held.places = both;
                return held.columns.extend(columns);
            }
        }
        self.write_held();
        self.held = Some(Held { origin: self.origin(t, &places), places, columns: columns.into() });
    }

    /// Writes the stores that are held back, unless they may pass an instruction.
    pub fn write_held_before(&mut self, inst: &Inst) {
        let Some(held) = &self.held else { return };
        let passes = inst.op.is_pure()
            || matches!(inst.op, Op::Save(_) | Op::Restore(_))
            || self.places_of(inst).is_some_and(|it| !it.meet(&held.places));
        if !passes {
            self.write_held();
        }
    }

    pub fn write_held(&mut self) {
        let Some(Held { places, origin, columns }) = self.held.take() else { return };
        let (w, size) = (self.w, 2 * places.cell());
        let read = |ty, at| self.load_to_blend(ty, at, Memory::Shared);
        for (pairs, first) in places.pairs().into_iter().flatten().zip((0..).step_by(size as usize))
        {
            let own = Vec::from_iter(columns.iter().map(|&it| w.pick(it, first..first + size)));
            for pair in pairs {
                let (mut picks, mut owners) =
                    (vec![None; size as usize], vec![first; size as usize]);
                for it in &pair.occupants {
                    picks[it.index as usize] = Some((own[it.column], it.lane % size));
                    owners[it.index as usize] = it.lane;
                }
                let (mut new, has_gaps) = (self.mix(&picks), picks.contains(&None));
                if has_gaps || !self.is_full(self.mask.bits) {
                    let old = self.read_pair(&places, origin, &pair, read);
                    if !self.is_full(self.mask.bits) {
                        let bits = places.element.bits();
                        let active = self.test_lanes(self.mask.bits, owners.into_iter(), bits);
                        new = w.select(active, new, old);
                    }
                    let is_hit = w.vector_of(Ty::I1, picks.iter().map(|it| it.is_some().into()));
                    new = w.select(is_hit, new, old);
                }
                self.write_pair(&places, origin, &pair, new);
            }
        }
    }

    fn read_pair(
        &self,
        places: &Places,
        origin: Reg,
        pair: &Pair,
        read: impl Fn(Ty, Reg) -> Reg,
    ) -> Reg {
        let (w, (length, starts)) = (self.w, pair.runs(places));
        let part = |start| read(places.element.times(length), w.offset(origin, start));
        bit_selects::fence(w, w.concatenate(&Vec::from_iter(starts.map(part))))
    }

    fn write_pair(&self, places: &Places, origin: Reg, pair: &Pair, value: Reg) {
        let (w, (length, starts)) = (self.w, pair.runs(places));
        let value = bit_selects::fence(w, value);
        for (start, first) in starts.zip([0, length]) {
            let (part, at) = (w.pick(value, first..first + length), w.offset(origin, start));
            // LLVM would join adjacent halves again, by the shuffles that this avoids.
            w.line(format_args!("store volatile {part}, {at}, align 1{}", Memory::Shared));
        }
    }

    /// A register of elements of others. Where none is named, it repeats one that is.
    fn mix(&self, picks: &[Option<(Reg, u32)>]) -> Reg {
        let (w, size) = (self.w, picks.len() as u32);
        let mut sources: Vec<Reg> = Vec::new();
        for &(source, _) in picks.iter().flatten() {
            sources.extend(Some(source).filter(|it| !sources.contains(it)));
        }
        let number = |source| sources.iter().take_while(|&&it| it != source).count() as u32;
        let picks = picks.iter().map(|it| it.map(|(source, index)| number(source) * size + index));
        let picks = Vec::from_iter(picks);
        sources.resize(sources.len().next_power_of_two(), sources[0].ty.poison());
        w.pick_some(w.concatenate(&sources), picks.into_iter())
    }
}

impl Pair {
    /// The length of each piece of memory in elements, and its start in bytes. Adjacent cells are one.
    fn runs(&self, places: &Places) -> (u32, impl Iterator<Item = i64> + use<>) {
        let (cell, size) = (places.cell(), i64::from(places.element.bytes()));
        let count = if self.starts[0] + i64::from(cell) == self.starts[1] { 1 } else { 2 };
        (2 * cell / count, self.starts.into_iter().take(count as usize).map(move |it| it * size))
    }
}
