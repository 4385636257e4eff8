//! Finds the stretches of a kernel that a shortcut would gain on.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::guesses::Guesser;
use crate::analysis::{Flow, Order, Shape, rare_blocks};
use crate::ir::{Block, FloatTest, Function, Inst, IntOp, Op, Set, Terminator, Value};

const LONGEST: usize = 320;
/// The most instructions that run for all lanes, where a branch would have skipped them for some.
const MOST_SPECULATED: usize = 32;
/// What is saved, in instructions.
const BRANCH_GAIN: i32 = 6;
const SELECT_GAIN: i32 = 1;
const CONVERSION_GAIN: i32 = 2;
const LEAST_GAIN: i32 = 8;
/// A shortcut must save one of so many of its instructions.
const LEAST_SHARE: usize = 16;

/// The place before an instruction.
#[derive(Clone, Copy)]
pub struct Place {
    pub block: Block,
    pub index: usize,
}

/// All lanes that pass `start` come to `end`. With ordinary numbers they only compute on the way.
pub struct Stretch {
    pub start: Place,
    pub end: Place,
    /// All from the one to the other, in order.
    pub blocks: Vec<Block>,
    /// Those that ordinary numbers can come to, and how many instructions they have here.
    pub usual: Vec<Block>,
    pub size: usize,
    /// The usual values of predicates.
    pub guesses: FxHashMap<Value, bool>,
    /// What is computed once, before the ways part. Addresses then keep all that is known of them.
    pub shared: Set<Value>,
    /// The other values that later code uses.
    pub results: Vec<Value>,
}

impl Stretch {
    pub fn insts<'f>(&self, f: &'f Function, block: Block) -> &'f [Inst] {
        let insts = &f.blocks[block].insts;
        let first = if block == self.start.block { self.start.index } else { 0 };
        &insts[first..if block == self.end.block { self.end.index } else { insts.len() }]
    }

    /// The parameters that a block gets inside the stretch.
    pub fn params<'f>(&self, f: &'f Function, block: Block) -> &'f [Value] {
        if block == self.start.block { &[] } else { &f.blocks[block].params }
    }
}

pub struct Finder<'a> {
    f: &'a Function,
    order: &'a Order,
    flow: &'a Flow,
    guesser: &'a Guesser<'a>,
    rare: Set<Block>,
    lookups: Set<Value>,
    /// The position of the last block that uses each value, and the index there.
    last_uses: SecondaryMap<Value, (u32, usize)>,
}

/// How far a walk has come.
#[derive(Clone, Copy)]
struct Progress {
    place: Place,
    size: usize,
    gain: i32,
    guesses: usize,
}

impl<'a> Finder<'a> {
    pub fn new(
        f: &'a Function,
        order: &'a Order,
        flow: &'a Flow,
        guesser: &'a Guesser<'a>,
        lookups: Set<Value>,
    ) -> Self {
        let mut last_uses = SecondaryMap::new();
        for &block in &order.blocks {
            let (data, position) = (&f.blocks[block], order.position[block]);
            for (index, inst) in data.insts.iter().enumerate() {
                inst.args.iter().for_each(|&arg| last_uses[arg] = (position, index));
            }
            data.end.uses().for_each(|value| last_uses[value] = (position, data.insts.len()));
        }
        Self { f, order, flow, guesser, rare: rare_blocks(f, order), lookups, last_uses }
    }

    pub fn in_region(&self, region: usize) -> Vec<Stretch> {
        let mut found: Vec<Stretch> = Vec::new();
        let blocks = self.order.region(self.f, region).iter();
        for &block in blocks.filter(|&&it| !self.rare.contains(it)) {
            let effects =
                self.f.blocks[block].insts.iter().zip(1..).filter(|it| !it.0.op.is_pure());
            for index in [0].into_iter().chain(effects.map(|it| it.1)) {
                let mut start = Place { block, index };
                // One that was cut short for its length is followed by another.
                while found.last().is_none_or(|last| self.rank(last.end) <= self.rank(start))
                    && let Some(stretch) = self.starting_at(start)
                {
                    start = stretch.end;
                    found.push(stretch);
                }
            }
        }
        found
    }

    fn only_computes(&self, inst: &Inst) -> bool {
        inst.op.is_pure() || inst.results.first().is_some_and(|&it| self.lookups.contains(it))
    }

    fn rank(&self, place: Place) -> (u32, usize) {
        (self.order.position[place.block], place.index)
    }

    fn starting_at(&self, start: Place) -> Option<Stretch> {
        let (mut usual, mut guesses) = (Set::from_iter([start.block]), FxHashMap::default());
        let best = self.walk(start, &mut usual, &mut guesses)?;
        if best.guesses == 0 || best.gain < LEAST_GAIN.max((best.size / LEAST_SHARE) as i32) {
            return None;
        }
        let blocks = self.order.between(start.block, best.place.block).to_vec();
        let mut stretch = Stretch {
            start,
            end: best.place,
            usual: blocks.iter().copied().filter(|&it| usual.contains(it)).collect(),
            blocks,
            size: best.size,
            guesses,
            shared: Set::new(),
            results: Vec::new(),
        };
        self.share_out(&mut stretch);
        Some(stretch)
    }

    /// Follows ordinary numbers as far as it can. Returns the first place with all of the gain.
    fn walk(
        &self,
        start: Place,
        usual: &mut Set<Block>,
        guesses: &mut FxHashMap<Value, bool>,
    ) -> Option<Progress> {
        let (f, order) = (self.f, self.order);
        let (home, first) = (order.loops.innermost[start.block], order.position[start.block]);
        let mut now = Progress { place: start, size: 0, gain: 0, guesses: 0 };
        // How far any lanes may have gone, and how far those with ordinary numbers.
        let (mut reach, mut usual_reach, mut speculated) = (first, first, 0);
        let mut best: Option<Progress> = None;
        for (&block, position) in order.blocks[first as usize..].iter().zip(first..) {
            let (data, is_first) = (&f.blocks[block], position == first);
            let is_usual = usual.contains(block);
            let is_elsewhere = order.loops.innermost[block] != home || order.loops.is_header(block);
            if !is_first && (!order.cfg.dominates(start.block, block) || (is_usual && is_elsewhere))
            {
                break;
            }
            if is_usual {
                let has_all = reach == position;
                speculated =
                    if usual_reach == position { 0 } else { speculated + data.insts.len() };
                for index in if is_first { start.index } else { 0 }..=data.insts.len() {
                    now.place = Place { block, index };
                    if has_all && now.gain > best.map_or(0, |it| it.gain) {
                        best = Some(now);
                    }
                    let Some(inst) = data.insts.get(index) else { break };
                    if !self.only_computes(inst)
                        || now.size == LONGEST
                        || speculated > MOST_SPECULATED
                    {
                        return best;
                    }
                    now.size += 1;
                    self.weigh(inst, speculated > 0, &mut now, guesses);
                }
                let known = data.end.condition().and_then(|it| self.outcome(it, guesses));
                now.guesses += usize::from(known.is_some());
                now.gain += if self.flow.diverges(f, block) { BRANCH_GAIN } else { 0 };
                for (to, holds) in data.end.successors().zip([true, false]) {
                    if known.is_none_or(|it| it == holds) {
                        usual.insert(to);
                        usual_reach = usual_reach.max(order.position[to]);
                    }
                }
            }
            let goes_on = matches!(data.end, Terminator::Jump(_) | Terminator::Branch(..));
            if !goes_on || data.end.successors().any(|to| order.position[to] <= first) {
                break;
            }
            reach = data.end.successors().map(|to| order.position[to]).fold(reach, u32::max);
        }
        best
    }

    fn weigh(
        &self,
        inst: &Inst,
        is_speculated: bool,
        now: &mut Progress,
        guesses: &mut FxHashMap<Value, bool>,
    ) {
        let is_test_for_nan = |value: Value| {
            self.guesser.definitions[value]
                .is_some_and(|it| it.op == Op::FloatCompare(FloatTest::Unordered))
        };
        match inst.op {
            _ if self.flow.shape(self.f, inst.results[0]).is_uniform() => {}
            // Mending a NaN costs no more than testing for one.
            Op::Select
                if self.outcome(inst.args[0], guesses).is_some()
                    && !is_test_for_nan(inst.args[0]) =>
            {
                now.guesses += 1;
                now.gain += SELECT_GAIN;
            }
            Op::FloatToWord(_) => now.gain += CONVERSION_GAIN,
            _ => now.gain -= i32::from(is_speculated),
        }
    }

    /// The usual value of a predicate. It and those behind it are added to `guesses`.
    fn outcome(&self, predicate: Value, guesses: &mut FxHashMap<Value, bool>) -> Option<bool> {
        self.outcome_within(predicate, guesses, 4)
    }

    fn outcome_within(
        &self,
        predicate: Value,
        guesses: &mut FxHashMap<Value, bool>,
        depth: u32,
    ) -> Option<bool> {
        let inst = self.guesser.definitions[predicate].filter(|_| depth > 0)?;
        let mut of = |index: usize| self.outcome_within(inst.args[index], guesses, depth - 1);
        let outcome = match inst.op {
            Op::Int(IntOp::Xor) if self.f.constant(inst.args[1]) == Some(1) => Some(!of(0)?),
            Op::Int(op @ (IntOp::And | IntOp::Or)) => {
                let (deciding, first) = (Some(op == IntOp::Or), of(0));
                let second = if first == deciding { first } else { of(1) };
                second.filter(|_| second == deciding || first.is_some())
            }
            _ => {
                let is_uniform = self.flow.shape(self.f, predicate).is_uniform();
                self.guesser.outcome(inst, is_uniform)
            }
        }?;
        guesses.insert(predicate, outcome);
        Some(outcome)
    }

    /// Finds what both ways share, and what else they must give.
    fn share_out(&self, stretch: &mut Stretch) {
        let f = self.f;
        let insts: Vec<&Inst> = stretch.usual.iter().flat_map(|&it| stretch.insts(f, it)).collect();
        let params = stretch.usual.iter().flat_map(|&it| stretch.params(f, it));
        let mut own: Set<Value> = params.copied().collect();
        let is_vector = |value: Value| self.flow.shape(f, value) == Shape::Varying;
        for inst in &insts {
            let is_integer = matches!(
                inst.op,
                Op::Int(_) | Op::Compare(_) | Op::Extend { .. } | Op::Truncate | Op::Special(_)
            );
            if inst.args.iter().any(|&it| own.contains(it))
                || (!is_integer && is_vector(inst.results[0]))
            {
                own.extend(inst.results.iter().copied());
            }
        }
        let outlives = |value: Value| self.last_uses[value] >= self.rank(stretch.end);
        let mut needed = Set::new();
        let mut shared = Set::new();
        for inst in insts.iter().rev().filter(|it| !own.contains(it.results[0])) {
            let result = inst.results[0];
            if !is_vector(result) || outlives(result) || needed.contains(result) {
                shared.insert(result);
                needed.extend(inst.args.iter().copied());
            }
        }
        let results = own.iter().filter(|&it| outlives(it)).collect();
        (stretch.shared, stretch.results) = (shared, results);
    }
}
