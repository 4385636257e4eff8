//! In which lanes each value matters.
//!
//! A reduction by shuffles ends in `if (lane == 0)`. Going back from there, its last step matters in
//! one lane, the one before in two, and so on.

use cranelift_entity::SecondaryMap;

use super::View;
use super::presence::first_lanes;
use crate::ir::{Block, Inst, Op, Slot, Value};
use crate::runtime::{Collective, WARP};

const FEW: u32 = 2;

/// Sets of lanes have one bit for each.
pub struct Demand {
    present: SecondaryMap<Block, u64>,
    values: SecondaryMap<Value, u64>,
    slots: SecondaryMap<Slot, u64>,
}

impl Demand {
    /// Every lane, everywhere.
    pub fn all(width: u32) -> Self {
        Self::starting_with(first_lanes(width))
    }

    pub fn new(view: &View<'_>) -> Self {
        let mut this = Self { present: view.presence(), ..Self::starting_with(0) };
        let mut grew = true;
        while std::mem::take(&mut grew) {
            view.order.blocks.iter().rev().for_each(|&block| grew |= this.visit(view, block));
        }
        this
    }

    fn starting_with(lanes: u64) -> Self {
        Self {
            present: SecondaryMap::with_default(lanes),
            values: SecondaryMap::with_default(lanes),
            slots: SecondaryMap::with_default(lanes),
        }
    }

    /// No other lane can run the block.
    pub fn present(&self, block: Block) -> u64 {
        self.present[block]
    }

    /// The same, if they are so few that each is best taken alone.
    pub fn few(&self, block: Block) -> Option<u64> {
        Some(self.present[block]).filter(|it| (1..=FEW).contains(&it.count_ones()))
    }

    pub fn of(&self, value: Value) -> u64 {
        self.values[value]
    }

    /// Passes demands from a block's results to its operands, and says whether any grew.
    fn visit(&mut self, view: &View<'_>, block: Block) -> bool {
        let (f, present, mut grew) = (view.f, self.present[block], false);
        let mut add = |known: &mut u64, lanes: u64| {
            grew |= lanes & !*known != 0;
            *known |= lanes;
        };
        let data = &f.blocks[block];
        data.end.condition().into_iter().for_each(|it| add(&mut self.values[it], present));
        for (param, arg) in f.passed_by(block) {
            let lanes = self.values[param] & present;
            add(&mut self.values[arg], lanes);
        }
        for inst in data.insts.iter().rev() {
            let wanted = inst.results.first().map_or(0, |&it| self.values[it] & present);
            let lanes = match inst.op {
                op if op.is_pure() => wanted,
                Op::Restore(slot) => {
                    add(&mut self.slots[slot], wanted);
                    continue;
                }
                Op::Save(slot) if !f.slots[slot].common => self.slots[slot],
                Op::Collective(Collective::Shuffle) if let Some(read) = view.read(inst, wanted) => {
                    add(&mut self.values[inst.args[1]], read);
                    continue;
                }
                Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Prefetch | Op::TrapIf(_) => {
                    present
                }
                _ => first_lanes(view.width),
            };
            inst.args.iter().for_each(|&arg| add(&mut self.values[arg], lanes));
        }
        grew
    }
}

impl View<'_> {
    /// The lanes that the `readers` of a shuffle read, if that is known.
    fn read(&self, shuffle: &Inst, readers: u64) -> Option<u64> {
        let source = shuffle.args[2];
        if let Some(lane) = self.f.constant(source) {
            return Some(u64::from(readers != 0) << (lane % WARP as u64));
        }
        let is_vector = !self.flow.shape(self.f, source).is_uniform();
        let sources = self.patterns.of(source).filter(|_| is_vector)?.iter().enumerate();
        let read = sources.filter(|&(lane, _)| readers >> lane & 1 == 1);
        Some(read.fold(0, |all, (_, source)| all | 1 << (source % WARP as u64)))
    }
}
