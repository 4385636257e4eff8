//! Computes once for many blocks what each would compute alike, as a transform's twiddle factors.
//!
//! Such formulas know only the thread and the arguments. They move to a new first region, which leaves
//! their results in slots. A block skips it if its worker has just run another.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Order, Shape, rare_blocks};
use crate::gang::Gangs;
use crate::ir::{
    Block, Builder, Definitions, Function, Inst, IntOp, Op, Pause, Slot, SlotData, Special,
    Terminator, Type, Value, Values,
};
use crate::passes::normalize::dead_code;
use crate::runtime::Wait;

/// A shorter chain of floating-point steps is sooner computed than loaded.
const SHORTEST: u32 = 6;
/// More would crowd the block's own data out of the cache.
const MOST_BYTES: u32 = 12 << 10;

/// A value that is the same in every block.
#[derive(Clone, Copy, Default)]
struct Formula {
    /// The floating-point steps on its longest chain.
    length: u32,
    /// Whether gangs or launches differ in it. LLVM makes constants of the others.
    is_open: bool,
}

/// Returns whether it has added the region, which then has the number 0.
pub fn run(f: &mut Function, gangs: Gangs) -> bool {
    let Some(count) = gangs.full_count() else { return false };
    let order = Order::new(f);
    let (flow, rare) = (Flow::in_scope(f, &order, &gangs.scope()), rare_blocks(f, &order));
    let usual = Vec::from_iter(order.blocks.iter().copied().filter(|&it| !rare.contains(it)));
    let saved = only_saves(f, &order);
    let formulas = formulas(f, &order, &saved, gangs.width);
    let is_worthwhile = |&value: &Value| {
        formulas[value].is_some_and(|it| it.is_open && it.length >= SHORTEST)
            && flow.shape(f, value) == Shape::Varying
            && f.ty(value) >= Type::I32
    };
    let is_foreign = |inst: &&Inst| inst.results.first().is_none_or(|&it| formulas[it].is_none());
    let uses = usual.iter().flat_map(|&block| {
        let users = f.blocks[block].insts.iter().filter(is_foreign);
        users.flat_map(|it| it.args.iter().copied()).chain(f.blocks[block].end.uses())
    });
    let wanted = Vec::from_iter(uses.filter(is_worthwhile));
    if wanted.is_empty() {
        return false;
    }

    let (old, first) = (f.clone(), f.new_block());
    let definitions = old.definitions(&order.blocks);
    let mut copier =
        Copier { definitions, saved, copies: FxHashMap::default(), made: FxHashMap::default() };
    let (mut slots, mut kept) = (FxHashMap::<Value, Slot>::default(), FxHashMap::default());
    let mut bytes = 0;
    for value in wanted {
        let (ty, copy) = (f.ty(value), copier.copy(f, first, value));
        if !slots.contains_key(&copy) && bytes + count * gangs.width * ty.bytes() <= MOST_BYTES {
            bytes += count * gangs.width * ty.bytes();
            let slot = f.slots.push(SlotData { ty, whole: true, common: false });
            Builder::new(f, first).push(Op::Save(slot), &[copy], &[]);
            slots.insert(copy, slot);
        }
        kept.extend(slots.get(&copy).map(|&slot| (value, slot)));
    }
    for data in f.blocks.values_mut() {
        for inst in &mut data.insts {
            if let Some(&slot) = inst.results.first().and_then(|it| kept.get(it)) {
                (inst.op, inst.args) = (Op::Restore(slot), Values::new());
            }
        }
        if let Terminator::Suspend(_, point) = &mut data.end {
            *point += 1;
        }
    }
    f.blocks[first].end = Terminator::Suspend(Pause { wait: Wait::Nothing, offset: 0 }, 1);
    f.entries.insert(0, first);
    dead_code::run(f);
    true
}

/// The value of each slot that is saved in one place.
fn only_saves(f: &Function, order: &Order) -> FxHashMap<Slot, Option<Value>> {
    let mut found = FxHashMap::default();
    for inst in order.blocks.iter().flat_map(|&block| &f.blocks[block].insts) {
        if let Op::Save(slot) = inst.op {
            found.entry(slot).and_modify(|it| *it = None).or_insert(Some(inst.args[0]));
        }
    }
    found
}

fn formulas(
    f: &Function,
    order: &Order,
    saved: &FxHashMap<Slot, Option<Value>>,
    width: u32,
) -> SecondaryMap<Value, Option<Formula>> {
    let (mut all, definitions) = (SecondaryMap::new(), f.definitions(&order.blocks));
    let is_lane = |inst: &Inst| {
        inst.op == Op::Int(IntOp::And)
            && definitions[inst.args[0]]
                .is_some_and(|it| it.op == Op::Special(Special::ThreadId(0)))
            && f.constant(inst.args[1]).is_some_and(|mask| mask < width.into())
    };
    for inst in order.blocks.iter().flat_map(|&block| &f.blocks[block].insts) {
        let of = |value: Value| f.is_constant(value).then(Formula::default).or(all[value]);
        let join = |a: Formula, &b: &Value| {
            of(b).map(|b| Formula {
                length: a.length.max(b.length),
                is_open: a.is_open || b.is_open,
            })
        };
        use Special::*;
        let formula = match inst.op {
            Op::Argument(_)
            | Op::Special(ThreadId(_) | ThreadIndex | WarpLane | BlockSize(_) | GridSize(_)) => {
                Some(Formula { length: 0, is_open: true })
            }
            Op::Restore(slot) => saved.get(&slot).copied().flatten().and_then(of),
            Op::Special(_) => None,
            _ if is_lane(inst) => Some(Formula::default()),
            op if op.is_pure() => inst.args.iter().try_fold(Formula::default(), join).map(|it| {
                Formula { length: it.length + u32::from(matches!(op, Op::Float(_))), ..it }
            }),
            _ => continue,
        };
        all[inst.results[0]] = formula;
    }
    all
}

/// Writes formulas out again, and equal ones just once.
struct Copier<'f> {
    definitions: Definitions<'f>,
    saved: FxHashMap<Slot, Option<Value>>,
    copies: FxHashMap<Value, Value>,
    made: FxHashMap<(Op, Values, Type), Value>,
}

impl Copier<'_> {
    fn copy(&mut self, f: &mut Function, block: Block, value: Value) -> Value {
        // A formula can be too long to recurse over.
        let mut work = vec![value];
        while let Some(&next) = work.last() {
            let Some(inst) = self.definitions[next].filter(|_| !self.copies.contains_key(&next))
            else {
                self.copies.entry(next).or_insert(next);
                work.pop();
                continue;
            };
            let sources: Values = match inst.op {
                Op::Restore(slot) => self.saved[&slot].into_iter().collect(),
                _ => inst.args.clone(),
            };
            let Some(args) =
                sources.iter().map(|it| self.copies.get(it).copied()).collect::<Option<Values>>()
            else {
                work.extend(sources);
                continue;
            };
            let (op, ty) = (inst.op, f.ty(next));
            let emit = |(_, args, _): &(_, Values, _)| match op {
                Op::Restore(_) => args[0],
                _ => Builder::new(f, block).emit(op, args, ty),
            };
            self.copies.insert(next, *self.made.entry((op, args, ty)).or_insert_with_key(emit));
        }
        self.copies[&value]
    }
}
