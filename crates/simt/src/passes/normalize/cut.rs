//! Cuts a function into its regions, which then share no edge and no value.
//!
//! An edge into a region becomes a suspension. A value that another region needs is computed again
//! there if that is cheap, and otherwise goes through a slot.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Order, Regions, Scope, Shape};
use crate::ir::{Block, Function, Inst, IntOp, Op, Pause, Set, Slot, SlotData, Terminator, Value};
use crate::runtime::Wait;

/// The most instructions that are run again in place of saving their result.
const RECOMPUTED: u32 = 24;

/// In `lockstep`, all ways into a region are alike. Lanes may run `split` blocks at different times,
/// and arrive at different times at the entries that are reached `in_turns`.
pub fn run(
    f: &mut Function,
    order: &Order,
    regions: &Regions,
    [split, in_turns]: [&Set<Block>; 2],
    lockstep: bool,
) {
    // What a thread loads stays its own, since a race could give each something else.
    let common = lockstep.then(|| {
        Flow::new(f, order, |_, inst, flow| match inst.op.is_pure() {
            true => Scope::BLOCK.shape(f, inst, |value| flow.shape(f, value)),
            false => Shape::Varying,
        })
    });
    f.entries = order.blocks.iter().copied().filter(|&block| regions.is_entry(block)).collect();
    let mut cutter = Cutter {
        f,
        split,
        common,
        home: SecondaryMap::new(),
        recipes: SecondaryMap::new(),
        slots: SecondaryMap::new(),
        recomputed: SecondaryMap::new(),
    };
    for &block in &order.blocks {
        cutter.survey(block);
    }
    for (entry, point) in cutter.f.entries.clone().into_iter().zip(0..) {
        if in_turns.contains(entry) {
            for param in cutter.f.blocks[entry].params.clone() {
                let slot = cutter.slot(param);
                cutter.f.slots[slot].whole = false;
            }
        }
        cutter.suspend_before(entry, point, order, regions, lockstep);
    }
    for &block in &order.blocks {
        cutter.fetch_foreign_values(block, regions);
    }
    for &block in &order.blocks {
        cutter.save_values(block);
    }
}

struct Cutter<'a> {
    f: &'a mut Function,
    split: &'a Set<Block>,
    /// Compares all threads of a block, if they run in lockstep.
    common: Option<Flow>,
    /// The block that defines each value. The parameters of entries have none: they live in slots.
    home: SecondaryMap<Value, Option<Block>>,
    /// The definition and total cost of each value that is cheap to compute from nothing.
    recipes: SecondaryMap<Value, Option<(Inst, u32)>>,
    slots: SecondaryMap<Value, Option<Slot>>,
    /// What each entry has computed again, which the rest of its region can use.
    recomputed: SecondaryMap<Block, FxHashMap<Value, Value>>,
}

impl Cutter<'_> {
    fn survey(&mut self, block: Block) {
        let data = &self.f.blocks[block];
        data.definitions().for_each(|value| self.home[value] = Some(block));
        for inst in data.insts.iter().filter(|inst| is_cheap(inst.op)) {
            let variable = inst.args.iter().filter(|&&arg| !self.f.is_constant(arg));
            let cost: Option<u32> = variable.map(|&arg| Some(self.recipes[arg].as_ref()?.1)).sum();
            let cost = cost.filter(|&cost| cost < RECOMPUTED);
            self.recipes[inst.results[0]] = cost.map(|cost| (inst.clone(), cost + 1));
        }
    }

    fn slot(&mut self, value: Value) -> Slot {
        let whole = self.home[value].is_some_and(|home| !self.split.contains(home));
        let common =
            self.common.as_ref().is_some_and(|flow| flow.shape(self.f, value).is_uniform());
        let data = SlotData { ty: self.f.ty(value), whole, common };
        *self.slots[value].get_or_insert_with(|| self.f.slots.push(data))
    }

    /// Lanes that go from one region to `entry` for one reason meet first, to be suspended as one.
    fn suspend_before(
        &mut self,
        entry: Block,
        point: u32,
        order: &Order,
        regions: &Regions,
        lockstep: bool,
    ) {
        let params = self.f.blocks[entry].params.clone();
        let slots: Vec<Slot> = params.iter().map(|&param| self.slot(param)).collect();
        params.iter().for_each(|&param| self.home[param] = None);
        let mut landings: FxHashMap<(Block, Wait), Block> = FxHashMap::default();
        for &pred in &order.cfg.preds[entry] {
            let pause = match self.f.blocks[pred].end {
                Terminator::Yield(pause, _) if !lockstep => pause,
                _ => Pause { wait: Wait::Nothing, offset: 0 },
            };
            let f = &mut *self.f;
            let landing = *landings.entry((regions.of(pred), pause.wait)).or_insert_with(|| {
                let landing = f.new_forwarder(entry);
                let data = &mut f.blocks[landing];
                data.insts.extend(
                    slots.iter().zip(&data.params).map(|(&slot, &param)| save(slot, param)),
                );
                data.end = Terminator::Suspend(pause, point);
                landing
            });
            f.redirect(pred, entry, landing);
        }
        self.f.blocks[entry].params.clear();
    }

    fn fetch_foreign_values(&mut self, block: Block, regions: &Regions) {
        let mut data = std::mem::take(&mut self.f.blocks[block]);
        let mut insts = Vec::with_capacity(data.insts.len());
        let mut fetched = self.recomputed[regions.of(block)].clone();
        let mut local = |this: &mut Self, insts: &mut Vec<Inst>, value: Value| {
            let is_local =
                this.home[value].is_some_and(|home| regions.of(home) == regions.of(block));
            if is_local { value } else { this.fetch(value, insts, &mut fetched) }
        };
        for mut inst in data.insts {
            inst.args.iter_mut().for_each(|arg| *arg = local(self, &mut insts, *arg));
            insts.push(inst);
        }
        data.end.map_uses(|value| local(self, &mut insts, value));
        if let Terminator::Yield(_, edge) = data.end {
            data.end = Terminator::Jump(edge);
        }
        data.insts = insts;
        self.f.blocks[block] = data;
        if regions.is_entry(block) {
            fetched.retain(|&value, _| self.recipes[value].is_some());
            self.recomputed[block] = fetched;
        }
    }

    fn fetch(
        &mut self,
        value: Value,
        insts: &mut Vec<Inst>,
        fetched: &mut FxHashMap<Value, Value>,
    ) -> Value {
        if self.f.is_constant(value) {
            return value;
        }
        if let Some(&copy) = fetched.get(&value) {
            return copy;
        }
        let copy = self.f.new_like(value);
        let (op, mut args, offset) = match self.recipes[value].clone() {
            Some((inst, _)) => (inst.op, inst.args, inst.offset),
            None => (Op::Restore(self.slot(value)), [][..].into(), 0),
        };
        args.iter_mut().for_each(|arg| *arg = self.fetch(*arg, insts, fetched));
        insts.push(Inst { op, args, results: [copy][..].into(), offset });
        fetched.insert(value, copy);
        copy
    }

    /// Saves each value as soon as it exists, which frees its register.
    fn save_values(&mut self, block: Block) {
        let data = &mut self.f.blocks[block];
        let saves = |values: &[Value]| -> Vec<Inst> {
            values.iter().filter_map(|&value| Some(save(self.slots[value]?, value))).collect()
        };
        let mut insts = saves(&data.params);
        for inst in std::mem::take(&mut data.insts) {
            let after = saves(&inst.results);
            insts.push(inst);
            insts.extend(after);
        }
        data.insts = insts;
    }
}

fn save(slot: Slot, value: Value) -> Inst {
    Inst { op: Op::Save(slot), args: [value][..].into(), results: [][..].into(), offset: 0 }
}

fn is_cheap(op: Op) -> bool {
    match op {
        Op::Int(op) => !matches!(op, IntOp::Div { .. } | IntOp::Rem { .. } | IntOp::MulHigh { .. }),
        Op::Compare(_) | Op::Select | Op::Extend { .. } | Op::Truncate => true,
        op => matches!(op, Op::Special(_) | Op::Argument(_)),
    }
}
