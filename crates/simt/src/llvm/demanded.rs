//! Leaves out the registers of a value that hold no lane in which it [matters](crate::analysis::Demand).

use super::Emitter;
use super::lanes::{Lanes, Mask};
use super::transfer::Transfer;
use super::writer::{Memory, Reg};
use crate::ir::{Block, Value};

impl Emitter<'_> {
    /// A block's mask. If only one lane can run it, that one does.
    pub fn mask_of(&self, block: Block, lanes: Reg) -> Mask {
        let present = self.facts.demand.present(block);
        let bits = if present.is_power_of_two() { lanes.ty.of(present as i64) } else { lanes };
        Mask { bits, block: Some(block) }
    }

    /// The number of the active lane, if there is known to be just one.
    pub fn only_lane(&self) -> Option<Reg> {
        self.mask.bits.only_bit()
    }

    /// The lanes of a value that must be kept.
    pub fn wanted(&self, value: Value) -> u64 {
        if self.speaks_for_rows(value) { !0 } else { self.facts.demand.of(value) }
    }

    /// The lanes that can be active, if they are so few that each is best taken alone.
    pub fn few_lanes(&self) -> Option<impl Iterator<Item = u32>> {
        let lanes = self.facts.demand.few(self.mask.block?)?;
        Some((0..self.width).filter(move |lane| lanes >> lane & 1 == 1))
    }

    /// The test for a lane being active, unless it is known to be.
    pub fn is_active(&self, lane: u32) -> Option<Reg> {
        let (w, bits) = (self.w, self.mask.bits);
        self.only_lane().is_none().then(|| w.ne(w.and(bits, 1i64 << lane), 0))
    }

    /// Zeros stand in for what is not `wanted`, so that LLVM drops its computation.
    pub fn trimmed(&self, vector: Reg, wanted: u64) -> Reg {
        let kept = self.whole_registers(wanted, vector.ty.bits());
        if vector.ty.lanes != Some(self.width) || kept.count_ones() == self.width {
            return vector;
        }
        let source = |lane: u32| if kept >> lane & 1 == 1 { lane } else { self.width + lane };
        self.w.shuffle(vector, vector.ty.of(0), (0..self.width).map(source))
    }

    /// Keeps a load whole though some of its lanes do not matter, since those can still fault.
    pub fn keep_load(&self, t: Transfer, result: Value, loaded: Lanes) {
        let (Lanes::Vector(vector), Some(block)) = (loaded, self.mask.block) else { return };
        let idle = self.facts.demand.present(block) & !self.facts.demand.of(result);
        if idle != 0
            && self.facts.used.contains(result)
            && matches!(t.address.memory, Memory::Global | Memory::Generic)
        {
            self.w.line(format_args!("store volatile {vector}, {}", self.scratch.buffers[3]));
        }
    }

    fn whole_registers(&self, lanes: u64, element_bits: u32) -> u64 {
        let count = (self.options.isa.register_bits() / element_bits).min(self.width);
        let registers = (0..self.width).step_by(count as usize);
        let registers = registers.map(|first| u64::MAX >> (64 - count) << first);
        registers.filter(|own| own & lanes != 0).sum()
    }
}
