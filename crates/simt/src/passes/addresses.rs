//! Lays out a gang's local memory, and spells out conversions to and from generic addresses.
//!
//! If no generic address points into local memory, the lanes' words are interleaved, so that a
//! gang's access to one array element is one vector. Otherwise each thread's memory is contiguous.

use super::rewrite;
use crate::analysis::Cfg;
use crate::ir::{Access, Builder, Function, Inst, Op, Space, Special, Type, Value, Values};

const LOCAL: Access = Access { space: Space::Local, volatile: false };

pub fn run(f: &mut Function, local_bytes: u32) {
    let is_generic = |inst: &Inst| {
        matches!(inst.op, Op::ToGeneric(Space::Local) | Op::FromGeneric(Space::Local))
    };
    let interleave =
        !Cfg::new(f).blocks.iter().any(|&block| f.blocks[block].insts.iter().any(is_generic));

    rewrite(f, |b, inst| {
        let thread_start = |space| match space {
            Space::Local => b.mul(b.special(Special::GangLane), local_bytes),
            _ => b.word(0),
        };
        match inst.op {
            Op::ToGeneric(space) => {
                // Compilers may step below the start of an array before they index it.
                let offset = b.resize(b.add(thread_start(space), inst.args[0]), Type::I64, true);
                b.assign(inst.results[0], b.add(b.special(Special::Area(space)), offset));
            }
            Op::FromGeneric(space) => {
                let offset =
                    b.cast(b.sub(inst.args[0], b.special(Special::Area(space))), Type::I32);
                b.assign(inst.results[0], b.sub(offset, thread_start(space)));
            }
            Op::Load(LOCAL) if interleave => load_interleaved(b, inst),
            Op::Store(LOCAL) if interleave => store_interleaved(b, inst),
            Op::Load(LOCAL) | Op::Store(LOCAL) => {
                let mut args = inst.args.clone();
                args[0] = b.add(thread_start(Space::Local), args[0]);
                b.push(inst.op, &args, &inst.results);
            }
            Op::Special(Special::LocalBytes) => b.assign(inst.results[0], local_bytes),
            _ => return false,
        }
        true
    });
}

/// The pieces of an element of type `ty`, none over a word, and how many there are.
fn pieces(ty: Type) -> (Type, u32) {
    (ty.min(Type::I32), ty.bytes().div_ceil(4))
}

/// Where piece number `index` of an access at `start` lies. Accesses are aligned to their size.
fn interleaved(b: &Builder<'_>, start: Value, piece: Type, index: u32) -> Value {
    let offset = b.add(start, index * piece.bytes());
    let (word, byte) = if piece == Type::I32 {
        (offset, b.word(0))
    } else {
        (b.and(offset, !3), b.and(offset, 3))
    };
    let row = b.add(b.mul(word, b.special(Special::GangWidth)), byte);
    b.add(row, b.shl(b.special(Special::GangLane), 2))
}

fn load_interleaved(b: &Builder<'_>, inst: &Inst) {
    for (&result, element) in inst.results.iter().zip(0..) {
        let (piece, count) = pieces(b.ty(result));
        let load = |index| {
            b.load(LOCAL, interleaved(b, inst.args[0], piece, element * count + index), piece)
        };
        b.assign(result, b.pack(&(0..count).map(load).collect::<Values>(), b.ty(result)));
    }
}

fn store_interleaved(b: &Builder<'_>, inst: &Inst) {
    for (&value, element) in inst.args[1..].iter().zip(0..) {
        let (piece, count) = pieces(b.ty(value));
        for index in 0..count {
            let address = interleaved(b, inst.args[0], piece, element * count + index);
            b.store(LOCAL, address, b.part(value, piece, index));
        }
    }
}
