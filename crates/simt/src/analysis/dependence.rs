//! Which values are computed from which.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, Inst, Op, Set, Value};

/// Each value with one that is computed from it.
pub struct Dependence(Vec<(Value, Value)>);

impl Dependence {
    /// By way of the edges of `blocks`, and those of their instructions that `carries` accepts.
    pub fn new(f: &Function, blocks: &[Block], carries: impl Fn(&Inst) -> bool) -> Self {
        let mut pairs = Vec::new();
        for &block in blocks {
            for inst in f.blocks[block].insts.iter().filter(|inst| carries(inst)) {
                pairs.extend(
                    inst.args.iter().flat_map(|&arg| inst.results.iter().map(move |&it| (arg, it))),
                );
            }
            pairs.extend(f.passed_by(block).map(|(param, arg)| (arg, param)));
        }
        Self(pairs)
    }

    /// `sources`, and all that depends on them.
    pub fn after(&self, sources: impl IntoIterator<Item = Value>) -> Set<Value> {
        follow(sources, self.0.iter().copied())
    }

    /// `results`, and all that they depend on.
    pub fn before(&self, results: impl IntoIterator<Item = Value>) -> Set<Value> {
        follow(results, self.0.iter().map(|&(from, to)| (to, from)))
    }
}

/// What the values of a loop depend on.
pub struct LoopValues {
    /// Those that change from trip to trip.
    pub moving: Set<Value>,
    /// Those that wait for a load from a moving address.
    pub fetched: Set<Value>,
}

impl LoopValues {
    pub fn new(f: &Function, blocks: &[Block]) -> Self {
        let dependence = Dependence::new(f, blocks, |_| true);
        let moving = dependence.after(f.blocks[blocks[0]].params.clone());
        let insts = blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let loads = insts.filter(|it| {
            matches!(it.op, Op::Load(_) | Op::Atomic(..)) && moving.contains(it.args[0])
        });
        let fetched = dependence.after(loads.flat_map(|load| load.results.clone()));
        Self { moving, fetched }
    }
}

fn follow(
    start: impl IntoIterator<Item = Value>,
    steps: impl Iterator<Item = (Value, Value)>,
) -> Set<Value> {
    let mut next: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    steps.for_each(|(from, to)| next.entry(from).or_default().push(to));
    Set::reached(start, |value| next.get(&value).into_iter().flatten().copied())
}
