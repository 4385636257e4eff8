//! Writes a stretch's shortcut, in which branches are gone or have become selections.
//!
//! A guess is tested where its value is defined, before anything relies on it. So the first that is
//! wrong is tested on the true value, whatever becomes of the rest.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::guesses::{Bounds, Guesser};
use super::quadrants::{self, Quadrants};
use super::stretch::Stretch;
use crate::analysis::{Facts, Range, RangeRules};
use crate::ir::{
    Block, Builder, FloatOp, FloatTest, Function, Inst, IntOp, Op, Set, Shortcut, Type, Value,
    Values,
};
use crate::passes::optimize::ranges;

/// The function as it was before any shortcut.
pub struct Source<'a> {
    pub f: &'a Function,
    pub guesser: Guesser<'a>,
    pub rules: RangeRules<'a>,
    pub ranges: Facts<Range>,
}

/// What the shortcut has in place of a value.
#[derive(Clone, Copy)]
struct Known {
    value: Value,
    range: Range,
    /// The range of its absolute value, which can leave out 0.
    size: Range,
}

#[derive(Clone, Copy, Default)]
struct Assumed {
    value: Option<Bounds>,
    size: Option<Bounds>,
}

struct Writer<'a> {
    b: &'a Builder<'a>,
    source: &'a Source<'a>,
    stretch: &'a Stretch,
    assumed: FxHashMap<Value, Assumed>,
    known: FxHashMap<Value, Known>,
    quadrants: Quadrants,
    /// The arguments of those that are tested for being small.
    small: Set<Value>,
    /// All that must hold.
    tests: Vec<Value>,
}

/// Returns whether the guesses held, and the stretch's results if they did.
pub fn write<'a>(
    b: &'a Builder<'a>,
    source: &'a Source<'a>,
    stretch: &'a Stretch,
) -> (Value, Vec<Value>) {
    let (f, always) = (source.f, b.int(Type::I1, 1));
    let assumed = assumptions(source, stretch);
    let insts = stretch.usual.iter().flat_map(|&it| stretch.insts(f, it));
    let quadrants = Quadrants::new(f, &source.guesser, insts);
    let ((known, tests), small) = (Default::default(), Set::new());
    let mut w = Writer { b, source, stretch, assumed, known, quadrants, small, tests };
    // For each block, the lanes that come by each edge, and what they bring.
    let mut arrivals: FxHashMap<Block, Vec<(Value, Vec<Known>)>> = FxHashMap::default();
    arrivals.insert(stretch.start.block, vec![(always, Vec::new())]);
    for &block in &stretch.usual {
        let Some(ways) = arrivals.remove(&block) else { continue };
        for (index, &param) in stretch.params(f, block).iter().enumerate() {
            let brought = ways.iter().map(|(lanes, args)| (*lanes, args[index])).rev();
            let chosen = brought.reduce(|(_, no), (lanes, yes)| (lanes, w.select(lanes, yes, no)));
            w.define(param, chosen.expect("some lanes come").1);
        }
        let own =
            stretch.insts(f, block).iter().filter(|it| !stretch.shared.contains(it.results[0]));
        own.for_each(|inst| w.copy(inst));
        if block == stretch.end.block {
            break;
        }
        let lanes = ways.iter().map(|it| it.0).reduce(|a, b| w.logic(IntOp::Or, a, b));
        let lanes = lanes.filter(|_| !arrivals.is_empty()).unwrap_or(always);
        let end = &f.blocks[block].end;
        let holds = end.condition().map_or(always, |it| w.get(it).value);
        for (edge, way) in end.edges().iter().zip([holds, w.logic(IntOp::Xor, holds, always)]) {
            if b.constant(way) != Some(0) {
                let arrival = (
                    w.logic(IntOp::And, lanes, way),
                    edge.args.iter().map(|&it| w.get(it)).collect(),
                );
                arrivals.entry(edge.to).or_default().push(arrival);
            }
        }
    }
    let results = stretch.results.iter().map(|&it| w.get(it).value).collect();
    (b.emit(Op::Shortcut(Shortcut::Holds), &w.tests, Type::I1), results)
}

/// The bounds that stand in for guesses about `f32`s. They tell more, and several need one test.
fn assumptions(source: &Source<'_>, stretch: &Stretch) -> FxHashMap<Value, Assumed> {
    let guesser = &source.guesser;
    let mut all: FxHashMap<Value, Assumed> = FxHashMap::default();
    let mut add = |x: Value, is_size: bool, bounds: Bounds| {
        let assumed = all.entry(x).or_default();
        let known = if is_size { &mut assumed.size } else { &mut assumed.value };
        *known = Some(known.map_or(bounds, |it| it.and(bounds)));
    };
    for inst in stretch.usual.iter().flat_map(|&it| stretch.insts(source.f, it)) {
        let guess = stretch.guesses.get(&inst.results[0]);
        if let Some((x, bounds)) = guess.and_then(|&it| guesser.bounds(inst, it)) {
            let inner = guesser.inside(Op::Float(FloatOp::Abs), x);
            add(inner.unwrap_or(x), inner.is_some(), bounds);
        } else if matches!(inst.op, Op::FloatToWord(_)) && !stretch.shared.contains(inst.results[0])
        {
            add(inst.args[0], true, Bounds::WORD);
        }
    }
    for assumed in all.values_mut() {
        if let Assumed { value: Some(value), size: Some(size) } = *assumed
            && value.low >= 0.0
        {
            *assumed = Assumed { value: Some(value.and(size)), size: None };
        }
    }
    all
}

impl Writer<'_> {
    fn get(&mut self, old: Value) -> Known {
        if !self.known.contains_key(&old) {
            self.define(old, Known::new(old, self.source.ranges.of(self.source.f, old)));
        }
        self.known[&old]
    }

    /// Applies what is taken for granted about a value, and tests it.
    fn define(&mut self, old: Value, mut new: Known) {
        let (b, assumed) = (self.b, self.assumed.get(&old).copied().unwrap_or_default());
        if let Some(bounds) = assumed.size {
            new.size = self.confine(b.fabs(new.value), new.size, bounds);
            new.range = new.range.with_size(new.size);
        }
        if let Some(bounds) = assumed.value {
            new.range = self.confine(new.value, new.range, bounds);
            let size = new.range.size();
            new.size = new.size.within(size.low, size.high);
        }
        if let Some(&outcome) = self.stretch.guesses.get(&old)
            && b.constant(new.value) != Some(outcome.into())
        {
            match self.quadrants.refuter(self.source.f, &self.source.guesser, old) {
                Some(argument) if !outcome => self.take_for_small(argument),
                _ => self.tests.push(if outcome { new.value } else { b.not(new.value) }),
            }
            new.value = b.int(Type::I1, outcome.into());
        }
        self.known.insert(old, new);
    }

    fn take_for_small(&mut self, argument: Value) {
        if self.small.insert(argument) {
            let size = self.b.fabs(self.get(argument).value);
            self.tests.push(self.b.flt(size, quadrants::SMALL));
        }
    }

    /// The result of a conversion to a quadrant, or back from one.
    fn by_rounding(&mut self, inst: &Inst) -> Option<Value> {
        let (word, form) = match inst.op {
            Op::IntToFloat { signed: true } if self.b.ty(inst.results[0]) == Type::I64 => {
                (inst.args[0], 1)
            }
            _ => (inst.results[0], 0),
        };
        let quadrant = self.quadrants.of(word)?;
        self.take_for_small(quadrant.argument);
        Some(quadrants::round(self.b, self.get(quadrant.real).value)[form])
    }

    fn confine(&mut self, x: Value, range: Range, bounds: Bounds) -> Range {
        let b = self.b;
        let [low, high] = [bounds.low, bounds.high].map(|it| b.word(it.to_bits()));
        if range.low < bounds.low {
            self.tests.push(b.fle(low, x));
        }
        if range.high > bounds.high || (range.may_be_nan && range.low >= bounds.low) {
            self.tests.push(b.fle(x, high));
        }
        range.within(bounds.low, bounds.high)
    }

    fn copy(&mut self, inst: &Inst) {
        let (b, result) = (self.b, inst.results[0]);
        b.offset.set(inst.offset);
        let args: SmallVec<[Known; 3]> = inst.args.iter().map(|&it| self.get(it)).collect();
        let values: SmallVec<[Value; 3]> = args.iter().map(|it| it.value).collect();
        if let Op::Load(_) = inst.op {
            let loaded: Values = inst.results.iter().map(|&it| b.new_value(b.ty(it))).collect();
            b.push(inst.op, &values, &loaded);
            for (&old, new) in inst.results.iter().zip(loaded) {
                self.define(old, Known::new(new, self.source.ranges.of(self.source.f, old)));
            }
            return;
        }
        let ranges: SmallVec<[Range; 3]> = args.iter().map(|it| it.range).collect();
        let source = self.source;
        let same = |value: Value| match inst.op {
            Op::Float(FloatOp::Abs) => Known::new(value, args[0].size),
            _ => Known::new(value, source.rules.of_result(inst, &ranges)),
        };
        let new = match (inst.op, &args[..]) {
            _ if let Some(value) = self.by_rounding(inst) => same(value),
            (Op::Select, &[condition, yes, no]) => self.select(condition.value, yes, no),
            (Op::Int(op @ (IntOp::And | IntOp::Or | IntOp::Xor)), _)
                if b.ty(result) == Type::I1 =>
            {
                same(self.logic(op, values[0], values[1]))
            }
            (Op::FloatCompare(FloatTest::Equal), &[x, y])
                if b.ty(x.value) == Type::I32
                    && x.size.decides(FloatTest::Equal, y.size).is_some() =>
            {
                same(b.int(Type::I1, 0))
            }
            _ => same(
                ranges::simpler(b, inst.op, &values, &ranges)
                    .unwrap_or_else(|| b.emit(inst.op, &values, b.ty(result))),
            ),
        };
        self.define(result, new);
    }

    fn select(&self, condition: Value, yes: Known, no: Known) -> Known {
        match self.b.constant(condition) {
            Some(0) => no,
            None if yes.value != no.value => {
                Known::new(self.b.select(condition, yes.value, no.value), yes.range.or(no.range))
            }
            _ => yes,
        }
    }

    fn logic(&self, op: IntOp, x: Value, y: Value) -> Value {
        let b = self.b;
        let (x, y) = if b.constant(x).is_some() { (y, x) } else { (x, y) };
        match (op, b.constant(x), b.constant(y)) {
            (IntOp::And, _, Some(0)) | (IntOp::Or, _, Some(1)) => y,
            (IntOp::And, _, Some(1)) | (_, _, Some(0)) => x,
            (_, Some(bit), Some(1)) => b.int(Type::I1, bit ^ 1),
            _ => b.binary(Op::Int(op), x, y),
        }
    }
}

impl Known {
    fn new(value: Value, range: Range) -> Self {
        Self { value, range, size: range.size() }
    }
}
