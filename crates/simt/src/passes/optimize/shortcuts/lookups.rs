//! Finds the loads that a shortcut may make whatever its guesses are worth, such as those of a
//! sine's coefficients: they cannot leave their variable.

use crate::analysis::{AtMost, Flow, Shape, Zeros};
use crate::ir::{
    Access, Block, Definitions, Function, Inst, IntOp, Op, Set, Space, Special, Value,
};
use crate::options::BlockShape;

/// Their first results.
pub fn find(f: &Function, blocks: &[Block], flow: &Flow, block: BlockShape) -> Set<Value> {
    let definitions = f.definitions(blocks);
    let insts = blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let candidates = Vec::from_iter(insts.filter_map(|it| Lookup::of(f, &definitions, it)));
    if candidates.is_empty() {
        return Set::new();
    }
    let (bounds, zeros) = (AtMost::find(f, block), Zeros::find(f));
    let is_safe = |it: &&Lookup| {
        bounds.of(f, it.offset).0.is_some_and(|offset| u64::from(offset) <= it.room)
            && zeros.of(f, it.offset).is_multiple_of(it.align)
            && flow.shape(f, it.result) == Shape::Varying
    };
    candidates.iter().filter(is_safe).map(|it| it.result).collect()
}

/// A load from a variable, at an offset and a constant distance.
struct Lookup {
    result: Value,
    offset: Value,
    align: u8,
    /// The greatest offset that stays inside.
    room: u64,
}

impl Lookup {
    fn of(f: &Function, definitions: &Definitions<'_>, inst: &Inst) -> Option<Self> {
        let Op::Load(Access { space: Space::Global, volatile: false, align }) = inst.op else {
            return None;
        };
        let (root, distance) =
            f.with_constant(definitions, IntOp::Add, inst.args[0]).unwrap_or((inst.args[0], 0));
        let sum = definitions[root].filter(|it| it.op == Op::Int(IntOp::Add))?;
        let (symbol, offset) = [0, 1].into_iter().find_map(|side| {
            let Op::Special(Special::Symbol(symbol)) = definitions[sum.args[side]]?.op else {
                return None;
            };
            Some((symbol, sum.args[1 - side]))
        })?;
        let bytes = inst.results.iter().map(|&it| u64::from(f.ty(it).bytes())).sum();
        let room = f.symbol_bytes[symbol as usize].checked_sub(distance)?.checked_sub(bytes)?;
        let lookup = Self { result: inst.results[0], offset, align, room };
        distance.is_multiple_of(align.into()).then_some(lookup)
    }
}
