//! Finds the arguments that a kernel uses as addresses.

use rustc_hash::FxHashMap;

use super::Cfg;
use crate::ir::{Function, IntOp, Op, Set, Space, Type, Value};

/// The offsets of the 64-bit arguments that are a term of some global access's address.
pub fn pointer_arguments(f: &Function) -> Vec<u32> {
    let mut terms: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let (mut work, mut arguments) = (Vec::new(), Vec::new());
    for data in Cfg::new(f).blocks.into_iter().map(|block| &f.blocks[block]) {
        for inst in &data.insts {
            let space = match inst.op {
                Op::Load(access) | Op::Store(access) => access.space,
                Op::Atomic(_, space) => space,
                Op::Argument(offset) if f.ty(inst.results[0]) == Type::I64 => {
                    arguments.push((inst.results[0], offset));
                    continue;
                }
                Op::Int(IntOp::Add) | Op::Select => {
                    terms.insert(inst.results[0], inst.args.to_vec());
                    continue;
                }
                _ => continue,
            };
            work.extend(matches!(space, Space::Global | Space::Generic).then_some(inst.args[0]));
        }
        for edge in data.end.edges() {
            for (&param, &arg) in f.blocks[edge.to].params.iter().zip(&edge.args) {
                terms.entry(param).or_default().push(arg);
            }
        }
    }
    let mut found: Set<Value> = work.iter().copied().collect();
    while let Some(value) = work.pop() {
        work.extend(terms.get(&value).into_iter().flatten().filter(|&&term| found.insert(term)));
    }
    let used = arguments.into_iter().filter(|&(value, _)| found.contains(value));
    let offsets: std::collections::BTreeSet<u32> = used.map(|(_, offset)| offset).collect();
    offsets.into_iter().collect()
}
