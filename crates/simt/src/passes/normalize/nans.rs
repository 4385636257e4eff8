//! Gives `f32` arithmetic the GPU's NaN, but only where its bits can be seen.
//!
//! A GPU's result is `0x7fffffff` whenever it is NaN, and a processor's has any sign and payload.
//! Further arithmetic cannot tell, so a value stays *raw* through it, and through the selections,
//! shuffles and parameters that hold nothing else. It is mended where it is stored, or read as an integer.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::ir::{Block, Builder, FloatOp, Function, Inst, Nan, Op, Set, Terminator, Type, Value};
use crate::numeric::canonical_nan;
use crate::runtime::Collective;

const SHUFFLE: Op = Op::Collective(Collective::Shuffle);

/// For each value, some others.
type Links = SecondaryMap<Value, SmallVec<[Value; 2]>>;

pub fn run(f: &mut Function) {
    let blocks = Cfg::new(f).blocks;
    // What each selection or parameter may be, and the reverse.
    let (mut sources, mut heirs) = (Links::new(), Links::new());
    let (mut computed, mut read) = (Set::new(), Vec::new());
    // Lanes at different shuffles can pair up, so all of them pass through one value.
    let shuffled = f.new_value(Type::I32);
    for &block in &blocks {
        let mut links: Vec<(Value, Value)> = f.passed_by(block).collect();
        for inst in &f.blocks[block].insts {
            match inst.op {
                Op::Select => links.extend(inst.args[1..].iter().map(|&it| (inst.results[0], it))),
                SHUFFLE => {
                    links.extend([(shuffled, inst.args[1]), (inst.results[0], shuffled)]);
                    read.extend([inst.args[0], inst.args[2]]);
                }
                Op::Nan(Nan::Canonical) => _ = computed.insert(inst.results[0]),
                _ if is_blind(f, inst) => {}
                _ => read.extend(&inst.args),
            }
        }
        for (heir, source) in links {
            sources[heir].push(source);
            heirs[source].push(heir);
        }
    }
    let seen = Set::reached(read, |value| sources[value].clone());
    let touched = Set::reached(computed.iter(), |value| heirs[value].clone());
    // Any other value may be a NaN whose bits must stay as they are.
    let is_harmless = |value: Value| match f.constant(value) {
        Some(bits) => !f32::from_bits(bits as u32).is_nan() || bits == canonical_nan(Type::I32),
        None => touched.contains(value),
    };
    let mixed = touched.iter().filter(|&it| !sources[it].iter().all(|&source| is_harmless(source)));
    let mixed = Set::reached(mixed, |value| heirs[value].clone());
    let is_raw = |value: Value| touched.contains(value) && !mixed.contains(value);
    let needs_bits = |heir: Value| mixed.contains(heir) && seen.contains(heir);

    for block in blocks {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let reads = |inst: &Inst| match inst.op {
            Op::Select => needs_bits(inst.results[0]),
            SHUFFLE => needs_bits(shuffled) || is_raw(inst.args[0]) || is_raw(inst.args[2]),
            _ => !is_blind(f, inst),
        };
        let reads: Vec<bool> = insts.iter().map(reads).collect();
        let b = Builder::new(f, block);
        for (mut inst, reads) in insts.into_iter().zip(reads) {
            b.offset.set(inst.offset);
            for arg in inst.args.iter_mut().filter(|arg| reads && is_raw(**arg)) {
                *arg = mend(&b, *arg);
            }
            b.push(inst.op, &inst.args, &inst.results);
        }
        mend_edges(f, block, |param, arg| needs_bits(param) && is_raw(arg));
    }
    super::ssa::forward(f, |op| matches!(op, Op::Nan(_)));
}

/// Whether its result is the same for every NaN, or is itself raw.
fn is_blind(f: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Float(FloatOp::Flush) => false,
        Op::Nan(_) | Op::Float(_) | Op::DirectedFma(_) | Op::FloatCompare(_) => true,
        Op::FloatToInt { .. } | Op::FloatToWord(_) => true,
        Op::FloatResize => f.ty(inst.results[0]) == Type::I16,
        _ => false,
    }
}

fn mend(b: &Builder<'_>, x: Value) -> Value {
    b.select(b.is_nan(x), canonical_nan(Type::I32), x)
}

/// Mends the arguments that `wanted` picks, on their edge: out of a loop, that is once.
fn mend_edges(f: &mut Function, block: Block, wanted: impl Fn(Value, Value) -> bool) {
    let mut end = std::mem::take(&mut f.blocks[block].end);
    let is_alone = end.edges().len() == 1;
    for edge in end.edges_mut() {
        let params = &f.blocks[edge.to].params;
        let picked: Vec<_> =
            (0..params.len()).filter(|&it| wanted(params[it], edge.args[it])).collect();
        if picked.is_empty() {
            continue;
        }
        let place = if is_alone { block } else { f.new_block() };
        let b = Builder::new(f, place);
        picked.into_iter().for_each(|index| edge.args[index] = mend(&b, edge.args[index]));
        if !is_alone {
            f.blocks[place].end = Terminator::Jump(std::mem::replace(edge, place.into()));
        }
    }
    f.blocks[block].end = end;
}
