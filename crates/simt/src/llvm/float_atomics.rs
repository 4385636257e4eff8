//! Atomic sums of floats. They depend on their order, so terms are always added one by one.

use smallvec::smallvec;

use super::Emitter;
use super::opcodes::{Binary, Intrinsic, Test};
use super::writer::{Memory, Odds, Reg, Ty};

/// From this `f32` up, all are multiples of the least normal one, and so are their sums.
const LEAST_COARSE: u32 = (1 + 23) << 23;

impl Emitter<'_> {
    /// Adds what `terms` gives with one locked instruction. Returns the old contents.
    pub fn add_in_turn(
        &self,
        flush: bool,
        ty: Ty,
        at: Reg,
        memory: Memory,
        terms: impl Fn(&dyn Fn(Reg)),
    ) -> Reg {
        let w = self.w;
        let (total, real_total, least) = (w.alloca(ty), w.alloca(real(ty)), w.alloca(ty));
        let carefully = |old: Reg| {
            w.store(old, total, Memory::Private);
            terms(&|term| {
                let earlier = w.load(ty, total, Memory::Private);
                w.store(self.float_sum(flush, at, memory, [earlier, term]), total, Memory::Private);
            });
            w.load(ty, total, Memory::Private)
        };
        // Flushing at each step would make the chain five times as long.
        let quickly = |old: Reg| {
            let size = |x: Reg| w.sub(w.and(x, i32::MAX), 1);
            w.store(w.bitcast(old, real(ty)), real_total, Memory::Private);
            w.store(size(old), least, Memory::Private);
            terms(&|term| {
                let earlier = w.load(real(ty), real_total, Memory::Private);
                let sum = w.binary(Binary::Fadd, earlier, w.bitcast(term, real(ty)));
                w.store(sum, real_total, Memory::Private);
                let sizes = [w.load(ty, least, Memory::Private), size(term)];
                w.store(w.intrinsic(Intrinsic::Umin, &sizes), least, Memory::Private);
            });
            let sum = w.load(real(ty), real_total, Memory::Private);
            let is_coarse = w.compare(Test::Uge, w.load(ty, least, Memory::Private), LEAST_COARSE);
            let holds = w.and(is_coarse, w.compare(Test::Oeq, sum, sum));
            let (plain, again) = (|| smallvec![w.bitcast(sum, ty)], || smallvec![carefully(old)]);
            w.either_of(Some(holds), Odds::NearlyAlways, plain, again)[0]
        };
        self.modify(ty, at, memory, |old| if ty == Ty::I32 { quickly(old) } else { carefully(old) })
    }

    /// What one addition leaves at `at`. It takes and gives bits.
    pub fn float_sum(&self, flush: bool, at: Reg, memory: Memory, terms: [Reg; 2]) -> Reg {
        let (w, ty) = (self.w, terms[0].ty);
        let flushes = (flush && memory != Memory::Shared).then(|| match memory {
            Memory::Generic => {
                let offset = w.sub(self.number(at), self.number(self.context.shared));
                w.compare(Test::Uge, offset, w.resize(self.shared_bytes(), 64, false))
            }
            _ => ty.with_ints(1).of(1),
        });
        let flushed = |x: Reg| {
            let Some(flushes) = flushes else { return x };
            w.select(w.and(flushes, w.eq(w.and(x, 0x7f80_0000), 0)), w.and(x, i32::MIN), x)
        };
        let [a, b] = terms.map(|x| w.bitcast(flushed(x), real(ty)));
        let sum = w.binary(Binary::Fadd, a, b);
        let bits = flushed(w.bitcast(sum, ty));
        match ty.bits() {
            32 => w.select(w.compare(Test::Uno, sum, sum), ty.of(i32::MAX.into()), bits),
            _ => bits,
        }
    }
}

fn real(ty: Ty) -> Ty {
    ty.with_floats(ty.bits())
}
