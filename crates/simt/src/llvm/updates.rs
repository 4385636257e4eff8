//! Takes the end of a block lane by lane, where it only reads scattered places, does a few steps and
//! writes to others, as a tree or a wavefront in shared memory does.
//!
//! Putting such values into vectors and taking them out again costs more than the steps, and as much
//! for idle lanes as for active ones. The gang still tests all addresses together.

use rustc_hash::FxHashMap;

use super::Emitter;
use super::arithmetic::operation;
use super::lanes::Lanes;
use super::opcodes::Binary;
use super::transfer::Transfer;
use super::writer::{Memory, Odds, Reg};
use crate::ir::{Inst, Op, Set, Value};
use crate::options::Isa;

/// Records this many times their size apart are scattered.
const SPREAD: u64 = 4;
/// With more steps than these for each access, vectors gain.
const STEPS_PER_ACCESS: usize = 2;
/// How many lanes of a full gang are taken at each trip. No gang has fewer.
const UNROLLED: u32 = 4;

/// Gives a value in the lane with some number.
type Picker<'e> = Box<dyn Fn(Reg) -> Reg + 'e>;

impl<'a> Emitter<'a> {
    /// Parts the current block's instructions into those for the gang, and those to follow for each lane.
    pub fn part_update(&self, insts: &'a [Inst]) -> [Vec<&'a Inst>; 2] {
        self.find_update(insts).unwrap_or_else(|| [insts.iter().collect(), Vec::new()])
    }

    fn find_update(&self, insts: &'a [Inst]) -> Option<[Vec<&'a Inst>; 2]> {
        let options = self.options;
        let is_plain = options.optimize && !options.debug && options.isa != Isa::Avx512;
        (is_plain && self.few_lanes().is_none()).then_some(())?;
        let (mut together, mut alone, mut own) = (Vec::new(), Vec::new(), Set::new());
        let (mut loads, mut stores) = (0, 0);
        for inst in insts {
            let follows = inst.args.iter().any(|&it| own.contains(it));
            let is_alone = match inst.op {
                Op::Load(_) | Op::Store(_) if self.is_far_apart(inst) => {
                    (!own.contains(inst.args[0])).then_some(())?;
                    *(if inst.results.is_empty() { &mut stores } else { &mut loads }) += 1;
                    true
                }
                op if op.is_pure() => follows,
                _ if follows => return None,
                Op::Save(_) | Op::Restore(_) | Op::Prefetch => false,
                Op::Load(access) if stores == 0 && !access.volatile => false,
                _ => alone.is_empty().then_some(false)?,
            };
            own.extend(inst.results.iter().copied().filter(|_| is_alone));
            if is_alone { alone.push(inst) } else { together.push(inst) }
        }
        let values = || alone.iter().flat_map(|it| it.args.iter().chain(&it.results));
        let gains = loads > 0
            && stores > 0
            && alone.len() <= (1 + STEPS_PER_ACCESS) * (loads + stores)
            && values().all(|&it| self.facts.slices.of(it).is_none())
            && own.iter().all(|it| !self.facts.outliving.contains(it));
        gains.then_some([together, alone])
    }

    fn is_far_apart(&self, inst: &Inst) -> bool {
        let (access, elements) = match inst.op {
            Op::Load(access) => (access, &inst.results[..]),
            Op::Store(access) => (access, &inst.args[1..]),
            _ => return false,
        };
        let bytes = u64::from(self.f.ty(elements[0]).bytes()) * elements.len() as u64;
        !access.volatile
            && match self.facts.strides.of(inst.args[0]) {
                Some(stride) if self.shape(inst.args[0]).stride().is_some() => {
                    stride.unsigned_abs() >= SPREAD * bytes
                }
                guess => {
                    guess.is_none_or(|it| it.unsigned_abs() >= SPREAD * bytes)
                        && self.facts.offsets.spans(self.f, inst, self.options.isa).is_none()
                }
            }
    }

    /// Runs the second part.
    pub fn update_by_lane(&mut self, insts: &[&Inst]) {
        if insts.is_empty() {
            return;
        }
        let mut reach = |inst: &&Inst| -> Option<Transfer> {
            let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
            let address = self.reach(inst, access.space);
            let elements = if inst.results.is_empty() { &inst.args[1..] } else { &inst.results };
            Some(self.transfer(inst, access, address, elements))
        };
        let transfers = Vec::from_iter(insts.iter().map(&mut reach));
        let (w, own) = (self.w, Set::from_iter(insts.iter().flat_map(|it| it.results.clone())));
        let mut inputs: FxHashMap<Value, Picker<'_>> = FxHashMap::default();
        let mut indices: FxHashMap<Result<Value, usize>, Picker<'_>> = FxHashMap::default();
        for (place, (inst, t)) in insts.iter().zip(&transfers).enumerate() {
            for &arg in inst.args.iter().skip(t.iter().len()).filter(|&&it| !own.contains(it)) {
                inputs.entry(arg).or_insert_with(|| self.picker(self.lanes(arg)));
            }
            if let Some(Transfer { address, .. }) = t {
                let key = address.root.ok_or(place);
                indices.entry(key).or_insert_with(|| self.picker(address.index));
            }
        }
        let update = |lane: Reg| {
            let mut known: FxHashMap<Value, Reg> = FxHashMap::default();
            for (place, (inst, &t)) in insts.iter().zip(&transfers).enumerate() {
                let scalar =
                    |arg: &Value| known.get(arg).copied().unwrap_or_else(|| inputs[arg](lane));
                let Some(t) = t else {
                    let (args, result) =
                        (Vec::from_iter(inst.args.iter().map(scalar)), inst.results[0]);
                    known.insert(result, operation(w, inst.op, &args, self.f.ty(result)));
                    continue;
                };
                let at = match t.address.run.filter(|run| run.holds.is_none()) {
                    Some(run) => w.offset(run.first, w.mul(w.resize(lane, 64, false), run.stride)),
                    None => self.scaled(t.address, indices[&t.address.root.ok_or(place)](lane)),
                };
                if inst.results.is_empty() {
                    self.write_record(t, inst.args[1..].iter().map(scalar), at);
                }
                for (&result, index) in inst.results.iter().zip(0..) {
                    known.insert(
                        result,
                        self.read(t, t.element, w.offset(at, index * t.element.bytes())),
                    );
                }
            }
        };
        let in_all = || {
            w.repeat(self.no_lanes(), |first| {
                (0..UNROLLED).for_each(|it| update(w.binary(Binary::AddNoWrap, first, it)));
                let next = w.binary(Binary::AddNoWrap, first, UNROLLED);
                (next, w.ne(next, self.width))
            });
        };
        match self.has_tidy_mask() {
            true => {
                w.choose(self.all_active(), Odds::Unknown, in_all, || self.for_each_lane(update))
            }
            false => self.for_each_lane(update),
        }
    }

    fn picker(&self, lanes: Lanes) -> Picker<'_> {
        let w = self.w;
        match lanes {
            Lanes::Linear { .. } => Box::new(self.by_lane(lanes, 0)),
            Lanes::Predicate { bits, .. } => {
                Box::new(move |lane| w.resize(w.lshr(bits, lane), 1, false))
            }
            _ => {
                let vector = self.spread(lanes);
                let (shelf, ty) = (w.alloca(vector.ty), vector.ty.scalar());
                w.store(vector, shelf, Memory::Private);
                Box::new(move |lane| w.load(ty, w.element(shelf, ty, lane), Memory::Private))
            }
        }
    }
}
