//! The slots in which a gang keeps values between regions.

use std::mem::offset_of;

use cranelift_entity::SecondaryMap;

use super::Emitter;
use super::lanes::{Lanes, Mask, Parts, from_parts, part_types};
use super::writer::{Memory, Reg, Ty, Writer};
use crate::analysis::{Flow, Shape};
use crate::ir::{Inst, Op, Set, Slot, Value};
use crate::runtime::BlockContext;
use crate::schedule::Scheduled;

/// The layout of one gang's state.
pub struct State {
    offsets: SecondaryMap<Slot, Parts<u32>>,
    /// The variables that stand for slots which are common to a block. The gangs of a region all
    /// read the first and write the second.
    common: SecondaryMap<Slot, Option<(Ty, [Reg; 2])>>,
    /// Where a kernel in lockstep keeps the lanes that have not exited.
    pub alive: u32,
    /// Where it keeps those that wait for each region that does not start a stage.
    pub waiting: Vec<u32>,
    pub bytes: u32,
}

impl State {
    pub fn new(w: &Writer, kernel: &Scheduled, flow: &Flow) -> Self {
        let mut offsets: SecondaryMap<Slot, Parts<u32>> = SecondaryMap::new();
        let mut parts = Vec::new();
        let mut common = SecondaryMap::new();
        for (slot, data) in kernel.function.slots.iter() {
            if data.common {
                let ty = Ty::from(data.ty);
                let places = [(); 2].map(|()| w.alloca(ty));
                places.iter().for_each(|&place| w.store(ty.of(0), place, Memory::Private));
                common[slot] = Some((ty, places));
                continue;
            }
            for (index, ty) in
                part_types(flow.slot_shape(slot), data.ty, kernel.gangs.width).iter().enumerate()
            {
                offsets[slot].push(0);
                parts.push((ty.bytes(), slot, index));
            }
        }
        // Sizes are powers of two, so the largest first leaves each aligned.
        parts.sort_by_key(|&(bytes, ..)| std::cmp::Reverse(bytes));
        let mut end = 0;
        for &(bytes, slot, index) in &parts {
            offsets[slot][index] = end;
            end += bytes;
        }
        let mask_bytes = Mask::ty(kernel.gangs.width).bytes();
        let alive = end.next_multiple_of(mask_bytes);
        let keeps_alive = kernel.lockstep && kernel.regions.iter().any(|it| !it.complete);
        let mut end = if keeps_alive { alive + mask_bytes } else { alive };
        let mut waiting = vec![0; kernel.regions.len()];
        for (index, _) in kernel.regions.iter().enumerate().filter(|(at, it)| it.stage != *at) {
            waiting[index] = end;
            end += mask_bytes;
        }
        let align = parts.first().map_or(0, |&(bytes, ..)| bytes).clamp(mask_bytes, 64);
        Self { offsets, common, alive, waiting, bytes: end.next_multiple_of(align) }
    }
}

impl Emitter<'_> {
    pub fn end_of_gang_states(&self) -> Reg {
        let (w, area) = (self.w, self.field(Ty::PTR, offset_of!(BlockContext, state)));
        w.offset(area, w.mul(w.resize(self.gang_count(), 64, false), self.state.bytes))
    }

    fn places(&self, slot: Slot) -> impl Iterator<Item = Reg> {
        self.state.offsets[slot].iter().map(|&offset| self.w.offset(self.gang.state, offset))
    }

    /// The variables of the common slots that some regions save.
    pub fn common_variables(&self, regions: impl Iterator<Item = usize>) -> Vec<(Ty, Reg)> {
        let saved: Set<Slot> = regions.flat_map(|region| self.saved_slots(region)).collect();
        let slots = self.f.slots.keys().filter(|&slot| saved.contains(slot));
        let common = slots.filter_map(|slot| self.state.common[slot]);
        common.flat_map(|(ty, both)| both.map(|variable| (ty, variable))).collect()
    }

    pub fn saved_slots(&self, region: usize) -> impl Iterator<Item = Slot> {
        let saved = |inst: &Inst| if let Op::Save(slot) = inst.op { Some(slot) } else { None };
        self.insts_of(region).filter_map(saved)
    }

    /// Makes what all gangs have saved in a common slot visible to the next region.
    pub fn publish(&self, slot: Slot) {
        if let Some((ty, [read, written])) = self.state.common[slot] {
            self.w.store(self.w.load(ty, written, Memory::Private), read, Memory::Private);
        }
    }

    pub fn save(&self, slot: Slot, value: Value) {
        if let Some((_, [_, written])) = self.state.common[slot] {
            let value =
                self.lanes(value).as_uniform().unwrap_or_else(|| self.in_lowest_lane(value));
            return self.w.store(value, written, Memory::Private);
        }
        let lanes = if self.f.slots[slot].whole { Mask::full(self.width) } else { self.mask };
        let parts = match (self.flow.slot_shape(slot), self.accumulator(value)) {
            (Shape::Varying, Some(words)) => Parts::from_elem(words, 1),
            (shape, _) => self.to_parts(value, shape),
        };
        for (part, place) in parts.into_iter().zip(self.places(slot)) {
            self.blend_into(place, Memory::State, part, lanes.bits, self.wanted(value));
        }
    }

    pub fn restore(&self, slot: Slot) -> Lanes {
        if let Some((ty, [read, _])) = self.state.common[slot] {
            return Lanes::uniform(self.w.load(ty, read, Memory::Private));
        }
        let shape = self.flow.slot_shape(slot);
        let types = part_types(shape, self.f.slots[slot].ty, self.width);
        let load = |(ty, place)| self.w.load(ty, place, Memory::State);
        from_parts(
            shape,
            &types.into_iter().zip(self.places(slot)).map(load).collect::<Parts<Reg>>(),
        )
    }
}
