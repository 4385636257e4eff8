//! Finds the accesses whose lanes lie so close, at known [offsets](Offsets), that moving all that lies
//! between them and shuffling it beats a move for each lane.

use super::Offsets;
use crate::ir::{Function, Inst, Op};
use crate::options::Isa;
use crate::runtime::SHARED_SLACK;

/// A span may be this many times what its lanes move.
const MOST_SPREAD: i64 = 4;

/// What holds the records of a register's worth of lanes.
pub struct Span {
    /// In bytes from the address of lane 0.
    pub start: i64,
    /// In elements, as what follows is.
    pub length: u32,
    pub first_lane: u32,
    /// Where each lane's record starts.
    pub places: Vec<u32>,
}

impl Offsets {
    /// The spans of an access, if it has any.
    pub fn spans(&self, f: &Function, inst: &Inst, isa: Isa) -> Option<Vec<Span>> {
        let (access, elements) = match inst.op {
            Op::Load(access) => (access, &inst.results[..]),
            Op::Store(access) => (access, &inst.args[1..]),
            _ => return None,
        };
        let terms = Vec::from_iter(self.of(inst.args[0]).filter(|_| !access.volatile)?);
        let (size, count) = (i64::from(f.ty(elements[0]).bytes()), elements.len() as i64);
        let register = i64::from(isa.register_bits() / 8);
        let lanes = (register / (size * count).max(4)).max(1) as usize;
        let lanes = lanes.next_power_of_two().min(terms.len());
        let span = |(own, first_lane): (&[i64], u32)| {
            let (low, high) = (*own.iter().min()?, own.iter().max()? + size * count);
            let bytes = ((high - low) as u64).next_power_of_two() as i64;
            // Spans that start alike can take one another's stores without a wait.
            let aligned = low - low.rem_euclid(bytes.min(register));
            let start = if high - aligned <= bytes && low % size == 0 { aligned } else { low };
            let place = |&term: &i64| {
                ((term - start) % size == 0).then_some(((term - start) / size) as u32)
            };
            let places: Vec<u32> = own.iter().map(place).collect::<Option<_>>()?;
            let is_dense = lanes > 1 && bytes <= MOST_SPREAD * size * count * lanes as i64;
            let overlaps = |(at, &a): (usize, &u32)| {
                places[..at].iter().any(|&b| a.abs_diff(b) < count as u32)
            };
            let collides = inst.results.is_empty() && places.iter().enumerate().any(overlaps);
            (is_dense && !collides).then(|| Span {
                start: start - terms[0],
                length: (bytes / size) as u32,
                first_lane,
                places,
            })
        };
        let spans: Vec<Span> =
            terms.chunks(lanes).zip((0..).step_by(lanes)).map(span).collect::<Option<_>>()?;
        // One active lane vouches for all.
        let ends = spans.iter().flat_map(|it| [it.start, it.start + i64::from(it.length) * size]);
        (ends.clone().max()? - ends.min()? <= SHARED_SLACK as i64).then_some(spans)
    }
}
