//! Sets of lanes, as bits and as vectors.
//!
//! AVX2 has no mask registers. LLVM would pack a predicate that spans registers into bytes for any
//! work on it, and unpack it again, so here it stays in the sign of each element.

use std::ops::Range;

use super::arithmetic::integer;
use super::lanes::Lanes;
use super::opcodes::Test;
use super::writer::{Arg, Reg, Ty};
use super::{Emitter, bit_selects};
use crate::ir::{Block, Inst, IntOp, Op, Value};
use crate::options::Isa;

const AVX2_BITS: u32 = 256;

/// A predicate as a vector, which without mask registers is too costly to keep beyond its block.
#[derive(Clone, Copy, Debug)]
pub struct Compared {
    vector: Reg,
    /// Where it came from, if that is the signs of another vector.
    signs: Option<Reg>,
    /// The size of the elements that were compared.
    element_bits: u32,
    home: Option<Block>,
}

impl Emitter<'_> {
    /// A varying predicate.
    pub fn predicate(&self, inst: &Inst) -> Lanes {
        let w = self.w;
        let (bits, vector) = match (inst.op, &inst.args[..]) {
            _ if let Some(bits) = self.facts.patterns.holds_in(inst.results[0]) => {
                (self.no_lanes().ty.of(bits as i64), None)
            }
            (Op::Int(op), &[a, b]) => {
                let sizes = [a, b].map(|it| Some(self.compared(self.lanes(it))?.element_bits));
                let size = sizes.into_iter().flatten().next();
                let vector = size.map(|size| self.combine(op, [a, b], size));
                (integer(w, op, &[self.bits(a), self.bits(b)]), vector)
            }
            (Op::Select, &[condition, a, b]) => {
                let condition = self.bits(condition);
                (w.or(w.and(condition, self.bits(a)), w.and(w.not(condition), self.bits(b))), None)
            }
            (_, args) => {
                let (vector, size) = (self.on_vectors(inst), self.f.ty(args[0]).bits());
                let bits =
                    self.boundary(inst).unwrap_or_else(|| self.compared_to_bits(vector, size));
                (bits, Some(self.comparing(vector, size)))
            }
        };
        Lanes::Predicate { bits, vector }
    }

    /// The result of a comparison of elements with so many bits.
    pub fn predicate_of(&self, vector: Reg, element_bits: u32) -> Lanes {
        Lanes::Predicate {
            bits: self.compared_to_bits(vector, element_bits),
            vector: Some(self.comparing(vector, element_bits)),
        }
    }

    fn comparing(&self, vector: Reg, element_bits: u32) -> Compared {
        Compared { vector, signs: None, element_bits, home: self.mask.block }
    }

    fn compared(&self, lanes: Lanes) -> Option<Compared> {
        let Lanes::Predicate { vector, .. } = lanes else { return None };
        vector.filter(|it| it.home == self.mask.block)
    }

    /// A predicate in the signs of a vector, if the current block has compared it.
    pub fn compared_signs(&self, lanes: Lanes) -> Option<Reg> {
        Some(self.in_signs(lanes, self.compared(lanes)?.element_bits))
    }

    /// The same in all bits of elements of this size, if it has combined it from others.
    pub fn combined_signs(&self, lanes: Lanes, element_bits: u32) -> Option<Reg> {
        self.compared(lanes)?.signs.filter(|it| it.ty.bits() == element_bits)
    }

    fn in_signs(&self, lanes: Lanes, element_bits: u32) -> Reg {
        let (w, known) = (self.w, self.compared(lanes).and_then(|it| it.signs));
        let widened = || w.resize(self.condition(lanes, element_bits), element_bits, true);
        match lanes {
            _ if let Some(signs) = known.filter(|it| it.ty.bits() == element_bits) => signs,
            Lanes::Linear { base, .. } => w.splat(w.resize(base, element_bits, true), self.width),
            Lanes::Predicate { bits, .. } if bits.constant().is_some() => widened(),
            _ => bit_selects::fence(w, widened()),
        }
    }

    /// A predicate as a vector, for a choice between elements with so many bits.
    pub fn condition(&self, lanes: Lanes, element_bits: u32) -> Reg {
        match (self.compared(lanes), lanes) {
            (Some(compared), _) => compared.vector,
            (None, Lanes::Predicate { bits, .. }) => self.bits_to_vector(bits, element_bits),
            _ => self.spread(lanes),
        }
    }

    fn combine(&self, op: IntOp, args: [Value; 2], element_bits: u32) -> Compared {
        let (w, lanes) = (self.w, args.map(|it| self.lanes(it)));
        // A negation becomes part of the comparison.
        let is_negation = self.f.is_constant(args[1])
            && self.compared(lanes[0]).is_some_and(|it| it.signs.is_none());
        if !self.spans_registers(element_bits) || is_negation {
            let vectors = lanes.map(|it| self.condition(it, element_bits));
            return self.comparing(integer(w, op, &vectors), element_bits);
        }
        let signs = integer(w, op, &lanes.map(|it| self.in_signs(it, element_bits)));
        let vector = w.compare(Test::Slt, signs, 0);
        Compared { signs: Some(signs), ..self.comparing(vector, element_bits) }
    }

    fn spans_registers(&self, element_bits: u32) -> bool {
        self.options.isa == Isa::Avx2 && element_bits >= 32 && self.width * element_bits > AVX2_BITS
    }

    /// The registers of a comparison, with its results in their signs.
    fn signs(&self, vector: Reg, element_bits: u32) -> impl Iterator<Item = (u32, Reg)> {
        let (w, lanes) = (self.w, AVX2_BITS / element_bits);
        let signs = w.resize(vector, element_bits, true);
        let register = move |first| bit_selects::fence(w, w.pick(signs, first..first + lanes));
        (0..self.width).step_by(lanes as usize).map(move |first| (first, register(first)))
    }

    fn sign_bits(&self, register: Reg) -> Reg {
        let (w, lanes) = (self.w, register.ty.lanes.unwrap_or(1));
        let bits = w.bitcast(w.compare(Test::Slt, register, 0), Ty::int(lanes));
        w.resize(bits, self.no_lanes().ty.bits(), false)
    }

    /// The lanes that pass a comparison of elements with so many bits.
    pub fn compared_to_bits(&self, vector: Reg, element_bits: u32) -> Reg {
        let w = self.w;
        if !self.spans_registers(element_bits) {
            return self.vector_to_bits(vector);
        }
        let join = |all, (first, register)| w.or(all, w.shl(self.sign_bits(register), first));
        self.signs(vector, element_bits).fold(self.no_lanes(), join)
    }

    /// The lanes that pass several.
    pub fn passing_all(&self, vectors: &[Reg], element_bits: u32) -> Reg {
        let (w, vectors) = (self.w, vectors.iter().copied());
        let both = |a, b| w.and(a, b);
        let all = match self.spans_registers(element_bits) {
            true => vectors.map(|it| self.compared_to_bits(it, element_bits)).reduce(both),
            false => vectors.reduce(both).map(|it| self.vector_to_bits(it)),
        };
        all.expect("there is a comparison")
    }

    pub fn vector_to_bits(&self, vector: Reg) -> Reg {
        self.w.resize(self.w.bitcast(vector, Ty::int(self.width)), self.no_lanes().ty.bits(), false)
    }

    /// Whether a comparison of elements with so many bits fails in all active lanes.
    pub fn in_no_lane(&self, holds: Reg, element_bits: u32) -> Reg {
        let w = self.w;
        if !self.is_full(self.mask.bits) || !self.spans_registers(element_bits) {
            return w.eq(w.and(self.compared_to_bits(holds, element_bits), self.mask.bits), 0);
        }
        let any = self.signs(holds, element_bits).map(|it| it.1).reduce(|a, b| w.or(a, b));
        w.eq(self.sign_bits(any.expect("it spans registers")), 0)
    }

    /// A set of lanes as a vector, for a choice between elements with so many bits.
    pub fn bits_to_vector(&self, bits: Reg, element_bits: u32) -> Reg {
        self.some_bits_to_vector(bits, 0..self.width, element_bits)
    }

    /// The same for some of the gang's lanes.
    pub fn some_bits_to_vector(&self, bits: Reg, lanes: Range<u32>, element_bits: u32) -> Reg {
        let w = self.w;
        if self.is_full(bits) {
            return Ty::I1.times(lanes.len() as u32).of(1);
        }
        if self.options.isa != Isa::Avx512 {
            return self.test_lanes(bits, lanes, element_bits);
        }
        let all = w.bitcast(w.resize(bits, self.width, false), Ty::I1.times(self.width));
        if lanes.len() as u32 == self.width { all } else { w.pick(all, lanes) }
    }

    /// For each of `lanes`, whether it is among `bits`.
    pub fn test_lanes(
        &self,
        bits: Reg,
        lanes: impl ExactSizeIterator<Item = u32> + Clone,
        element_bits: u32,
    ) -> Reg {
        if let Some(known) = self.test_signs(bits, lanes.clone(), element_bits) {
            return known;
        }
        let (w, is_avx2) = (self.w, self.options.isa == Isa::Avx2);
        let size = if is_avx2 && element_bits == 64 { 64 } else { 32 };
        let words = match bits.ty.bits() <= size {
            true => w.splat(w.resize(bits, size, false), lanes.len() as u32),
            false => w.pick(w.bitcast(bits, Ty::I32.times(2)), lanes.clone().map(|it| it / 32)),
        };
        // Blends and masked moves read only the sign.
        if is_avx2 && element_bits >= 32 {
            let counts = w.vector_of(Ty::int(size), lanes.map(|it| (size - 1 - it % size).into()));
            return w.compare(Test::Slt, w.shl(words, counts), 0);
        }
        let own = w.vector_of(Ty::I32, lanes.map(|lane| 1 << (lane % 32)));
        w.eq(w.and(words, own), own)
    }

    /// `new` in the given lanes, and `old` in the rest.
    pub fn blend(&self, lanes: Reg, new: Reg, old: impl Arg) -> Reg {
        self.w.select(self.bits_to_vector(lanes, new.ty.bits()), new, old.typed(new.ty))
    }
}
