//! Follows each thread of an [interior](Interior) block through a region, and notes what it copies.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::interior::Interior;
use super::sums::Sum;
use crate::ir::{
    Block, BlockData, Builder, Inst, IntOp, IntTest, Op, Pause, Set, Space, Special, Terminator,
    Type, Value,
};
use crate::runtime::WARP;

/// The most instructions that are followed, in all threads together.
const MOST_STEPS: usize = 1 << 17;

/// What a value is in one thread.
#[derive(Clone, Default)]
enum Known {
    #[default]
    Nothing,
    Sum(Sum),
    /// A word whose sign is clear. nvcc tests several signs at once.
    Natural,
    /// What the [`Element`] with this index holds.
    Loaded(usize),
}

/// What one thread loads from global memory.
pub struct Element {
    pub address: Sum,
    pub ty: Type,
    /// The first result of the load.
    pub load: Value,
    is_stored: bool,
}

/// All that the threads do.
#[derive(Default)]
pub struct Copies {
    pub elements: Vec<Element>,
    /// For each offset in shared memory, the index of the element that goes there.
    pub places: BTreeMap<u32, usize>,
    /// Where they end up, and the saves that each makes on the way.
    pub ending: Option<(Pause, u32, Saves)>,
}

pub type Saves = Vec<(Op, Value)>;

pub struct Region<'r> {
    pub blocks: &'r FxHashMap<Block, BlockData>,
    pub entry: Block,
    pub size: [u32; 3],
    pub static_shared_bytes: u32,
    /// The values that are the same in all threads, with their copies.
    pub shared: &'r FxHashMap<Value, Value>,
    /// Those that an address, a branch or a store depends on.
    pub wanted: &'r Set<Value>,
}

struct Walk<'w, 'b, 'f> {
    region: &'w Region<'w>,
    b: &'b Builder<'f>,
    interior: &'w mut Interior<'b, 'f>,
    known: SecondaryMap<Value, Known>,
    copies: Copies,
    steps: usize,
}

/// `None` if a thread does anything but copy, or if it is not clear what.
pub fn copies<'b, 'f>(
    region: &Region<'_>,
    b: &'b Builder<'f>,
    interior: &mut Interior<'b, 'f>,
) -> Option<Copies> {
    let (known, copies, steps) = Default::default();
    let mut walk = Walk { region, b, interior, known, copies, steps };
    (0..region.size.iter().product()).try_for_each(|thread| walk.follow(thread))?;
    // Any load can fault, so none may be dropped.
    walk.copies.elements.iter().all(|it| it.is_stored).then_some(walk.copies)
}

impl Walk<'_, '_, '_> {
    fn follow(&mut self, thread: u32) -> Option<()> {
        let (mut data, mut saves) = (&self.region.blocks[&self.region.entry], Vec::new());
        loop {
            self.steps += data.insts.len() + 1;
            (self.steps <= MOST_STEPS).then_some(())?;
            for inst in &data.insts {
                match inst.op {
                    Op::Save(_) => saves.push((inst.op, inst.args[0])),
                    Op::Restore(slot) if saves.iter().any(|it| it.0 == Op::Save(slot)) => {
                        return None;
                    }
                    _ => self.take(inst, thread)?,
                }
            }
            let edge = match &data.end {
                Terminator::Jump(edge) => edge,
                Terminator::Branch(condition, edges) => {
                    &edges[usize::from(self.number(*condition)? == 0)]
                }
                &Terminator::Suspend(pause, next) => {
                    let own = (pause, next, saves);
                    return (*self.copies.ending.get_or_insert_with(|| own.clone()) == own)
                        .then_some(());
                }
                _ => return None,
            };
            data = &self.region.blocks[&edge.to];
            let passed = Vec::from_iter(edge.args.iter().map(|&it| self.of(it)));
            data.params.iter().zip(passed).for_each(|(&param, it)| self.known[param] = it);
        }
    }

    fn of(&self, value: Value) -> Known {
        match self.b.constant(value) {
            Some(bits) => Known::Sum(Sum::number(self.b.ty(value).signed(bits))),
            None => self.known[value].clone(),
        }
    }

    fn sum(&self, value: Value) -> Option<Sum> {
        if let Known::Sum(sum) = self.of(value) { Some(sum) } else { None }
    }

    fn number(&self, value: Value) -> Option<i64> {
        self.sum(value)?.as_number()
    }

    fn take(&mut self, inst: &Inst, thread: u32) -> Option<()> {
        match inst.op {
            Op::Load(access) => {
                let (address, ty) = (self.sum(inst.args[0])?, self.b.ty(inst.results[0]));
                let is_plain =
                    access.space == Space::Global && u32::from(access.align) <= ty.bytes();
                is_plain.then_some(())?;
                for (&result, index) in inst.results.iter().zip(0..) {
                    let address = address.clone().moved(index * i64::from(ty.bytes()));
                    self.known[result] = Known::Loaded(self.copies.elements.len());
                    let load = inst.results[0];
                    self.copies.elements.push(Element { address, ty, load, is_stored: false });
                }
            }
            Op::Store(access) => {
                let first = u32::try_from(self.number(inst.args[0])?).ok()?;
                first.is_multiple_of(access.align.into()).then_some(())?;
                for (&value, index) in inst.args[1..].iter().zip(0..) {
                    let Known::Loaded(element) = self.of(value) else { return None };
                    let place = first.checked_add(index * self.b.ty(value).bytes())?;
                    let earlier = *self.copies.places.entry(place).or_insert(element);
                    let [old, new] = [earlier, element].map(|it| &self.copies.elements[it]);
                    (old.address == new.address && old.ty == new.ty).then_some(())?;
                    self.copies.elements[element].is_stored = true;
                }
            }
            Op::TrapIf(_) => (self.number(inst.args[0])? == 0).then_some(())?,
            Op::Prefetch => {}
            _ if self.region.wanted.contains(inst.results[0]) => {
                let shared =
                    || Some(Known::Sum(Sum::of(*self.region.shared.get(&inst.results[0])?)));
                self.known[inst.results[0]] =
                    self.compute(inst, thread).or_else(shared).unwrap_or_default();
            }
            _ => {}
        }
        Some(())
    }

    fn compute(&mut self, inst: &Inst, thread: u32) -> Option<Known> {
        let ([x, y, _], result) = (self.region.size, inst.results[0]);
        let args: SmallVec<[Known; 3]> = inst.args.iter().map(|&it| self.of(it)).collect();
        let number = |it: u32| Some(Known::Sum(Sum::number(it.into())));
        let sums = args.iter().map(|it| if let Known::Sum(sum) = it { Some(sum) } else { None });
        let sums: Option<SmallVec<[&Sum; 3]>> = sums.collect();
        match (inst.op, &args[..]) {
            // What all threads choose alike needs no assumption.
            (
                Op::Select
                | Op::Int(IntOp::Min { .. } | IntOp::Max { .. } | IntOp::Rem { .. } | IntOp::Or),
                _,
            ) if self.b.ty(result) != Type::I1 && self.region.shared.contains_key(&result) => None,
            (Op::Special(Special::ThreadId(axis)), _) => {
                number([thread % x, thread / x % y, thread / x / y][usize::from(axis)])
            }
            (Op::Special(Special::ThreadIndex), _) => number(thread),
            (Op::Special(Special::WarpLane), _) => number(thread % WARP as u32),
            (Op::Special(Special::DynamicShared), _) => number(self.region.static_shared_bytes),
            (Op::Select, [Known::Sum(condition), yes, no]) => {
                Some(if condition.as_number()? != 0 { yes.clone() } else { no.clone() })
            }
            (Op::Compare(IntTest::Less { signed: true }), [Known::Natural, Known::Sum(bound)]) => {
                number(0).filter(|_| bound.as_number().is_some_and(|it| it as i32 <= 0))
            }
            (Op::Compare(IntTest::Less { signed: true }), [Known::Sum(bound), Known::Natural]) => {
                bound.as_number().filter(|&it| (it as i32) < 0).map(|_| Known::Sum(Sum::number(-1)))
            }
            _ if let Some(sum) = sums.and_then(|it| self.interior.apply(inst, &it)) => {
                Some(Known::Sum(sum))
            }
            (Op::Int(IntOp::Or), _) if self.b.ty(result) == Type::I32 => {
                let natural = |(arg, reason): (&Known, u8)| match arg {
                    Known::Sum(sum) => self.interior.assume_natural((result, reason), sum),
                    _ => matches!(arg, Known::Natural).then_some(()),
                };
                args.iter().zip([0, 2]).try_for_each(natural).map(|()| Known::Natural)
            }
            _ => None,
        }
    }
}
