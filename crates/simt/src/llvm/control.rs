//! Control flow under masks, as [`Flow`](crate::analysis::Flow) describes it.
//!
//! Each block has a mask of the lanes that wait for it, and a place for each parameter. These are
//! stack variables that LLVM turns back into registers.

use rustc_hash::FxHashMap;

use super::entry::OnSuspend;
use super::lanes::{Mask, Parts, from_parts, part_types};
use super::writer::{Label, Memory, Odds, Reg, Ty};
use super::{Emitter, masks};
use crate::analysis::Shape;
use crate::ir::{Block, Op, Set, Terminator, Type, Value};
use crate::options::Isa;

/// With more parameters to blend than this, an edge first tests whether it has any lanes. In
/// the widest gangs it always does.
const BLENDED_BLINDLY: usize = 2;

/// Where a block's mask comes from.
#[derive(Clone, Copy)]
enum Source {
    Known(Reg),
    /// From the block's only edge, once that has been written.
    Edge,
    /// Edges add their lanes to this variable.
    Variable(Reg),
}

struct Target {
    body: Label,
    /// Goes on to the body if any lane waits, and else to the next block that may have some.
    test: Option<Label>,
    /// Whether it has lanes whenever its anchor has run.
    rejoins: bool,
    mask: Source,
    params: Vec<Parts<(Ty, Reg)>>,
}

struct Region {
    targets: FxHashMap<Block, Target>,
    end: Label,
}

impl Region {
    fn target(&mut self, block: Block) -> &mut Target {
        self.targets.get_mut(&block).expect("an anchor comes before the blocks below it")
    }
}

/// Where a block's end is in the PTX source, if it is a barrier.
fn end_offset(end: &Terminator) -> u32 {
    if let Terminator::Suspend(pause, _) = end { pause.offset } else { 0 }
}

impl Emitter<'_> {
    /// Runs `lanes` through a region's blocks, and then goes to `end`.
    pub fn region(&mut self, blocks: &[Block], lanes: Reg, end: Label, suspend: OnSuspend<'_>) {
        let (f, w, order) = (self.f, self.w, self.order);
        let rejoining: Set<Block> =
            blocks.iter().copied().filter(|&b| masks::rejoins_anchor(f, order, b)).collect();
        let undivided = masks::undivided(f, order, self.flow, blocks, &rejoining);
        let full = masks::proved_full(f, order, self.flow, blocks, &rejoining);
        let mut below: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
        for &block in blocks {
            order.anchor[block]
                .into_iter()
                .for_each(|anchor| below.entry(anchor).or_default().push(block));
        }
        let mut region = Region { targets: FxHashMap::default(), end };
        region.targets.insert(blocks[0], self.prepare(blocks[0], Some(lanes), true));
        w.jump(region.target(blocks[0]).body);

        for &block in blocks {
            self.enter(&mut region, block);
            if full.contains(block) {
                self.mask.bits = Mask::full(self.width).bits;
            }
            for &next in below.get(&block).into_iter().flatten() {
                let rejoins = rejoining.contains(next);
                // A block that is tested needs a mask that can be empty.
                let is_tested = || {
                    order.cfg.preds[next]
                        .iter()
                        .any(|&pred| self.flow.next(order, pred, &[next]) != Some(next))
                };
                let known = if rejoins {
                    Some(self.mask.bits)
                } else {
                    (undivided.contains(next) && !is_tested()).then_some(lanes)
                };
                region.targets.insert(next, self.prepare(next, known, rejoins));
            }
            self.show_lanes();
            self.loaded.clear();
            self.in_lanes.get_mut().clear();
            self.group_accesses(&f.blocks[block].insts);
            let [insts, by_lane] = self.part_update(&f.blocks[block].insts);
            self.with_hints(&insts);
            self.write_held();
            self.update_by_lane(&by_lane);
            self.show_line(end_offset(&f.blocks[block].end), false);
            self.leave(&mut region, block, suspend);
        }
    }

    /// Makes a block's variables, and starts them afresh so that no loop seems to carry them.
    fn prepare(&self, block: Block, known: Option<Reg>, rejoins: bool) -> Target {
        let w = self.w;
        let variable = |ty: Ty| {
            let place = w.alloca(ty);
            w.store(ty.of(0), place, Memory::Private);
            (ty, place)
        };
        let has_one_edge = match self.order.cfg.preds[block][..] {
            [pred] => {
                let edges = self.f.blocks[pred].end.successors().filter(|&to| to == block);
                self.order.anchor[block] == Some(pred) && edges.count() == 1
            }
            _ => false,
        };
        let mask = match known {
            Some(lanes) => Source::Known(lanes),
            None if has_one_edge => Source::Edge,
            None => Source::Variable(variable(Mask::ty(self.width)).1),
        };
        let types = |&param| part_types(self.shape(param), self.f.ty(param), self.width);
        let params = self.f.blocks[block]
            .params
            .iter()
            .map(|param| types(param).into_iter().map(variable).collect());
        Target { body: w.label(), test: None, rejoins, mask, params: params.collect() }
    }

    fn enter(&mut self, region: &mut Region, block: Block) {
        let w = self.w;
        let Target { body, test, mask, .. } = *region.target(block);
        let lanes = || match mask {
            Source::Known(lanes) => lanes,
            Source::Variable(place) => w.load(Mask::ty(self.width), place, Memory::Private),
            Source::Edge => unreachable!("the edge comes before the block"),
        };
        if let Some(test) = test {
            w.start(test);
            let skip = self.label_after(region, block, &[], false);
            let odds =
                if self.facts.rare.contains(block) { Odds::NearlyAlways } else { Odds::Unknown };
            w.branch(w.eq(lanes(), 0), odds, skip, body);
        }
        w.start(body);
        self.mask = self.mask_of(block, lanes());
        for (&param, places) in self.f.blocks[block].params.iter().zip(&region.target(block).params)
        {
            let parts: Parts<Reg> =
                places.iter().map(|&(ty, place)| w.load(ty, place, Memory::Private)).collect();
            self.define(param, from_parts(self.shape(param), &parts));
        }
    }

    /// Where to go once `block` has sent lanes to `targets`. If `surely`, each of them has some.
    fn label_after(
        &self,
        region: &mut Region,
        block: Block,
        targets: &[Block],
        surely: bool,
    ) -> Label {
        let Some(next) = self.flow.next(self.order, block, targets) else { return region.end };
        let target = region.target(next);
        if target.rejoins || (surely && targets.contains(&next)) {
            return target.body;
        }
        *target.test.get_or_insert_with(|| self.w.label())
    }

    fn leave(&self, region: &mut Region, block: Block, suspend: OnSuspend<'_>) {
        let (w, lanes) = (self.w, self.mask.bits);
        let end = &self.f.blocks[block].end;
        let follow = |region: &mut Region, index: usize| {
            self.send(region, block, index, lanes);
            w.jump(self.label_after(region, block, &[end.edges()[index].to], true));
        };
        match end {
            // There is always a lane to elect.
            Terminator::Branch(condition, [yes, _])
                if self.facts.definitions[*condition].is_some_and(|it| it.op == Op::Elect) =>
            {
                self.send(region, block, 0, self.bits(*condition));
                self.send(region, block, 1, w.and(lanes, w.sub(lanes, 1)));
                let targets = [yes.to, end.edges()[1].to];
                let is_next = self.flow.next(self.order, block, &targets) == Some(yes.to);
                w.jump(self.label_after(region, block, &targets, is_next));
            }
            Terminator::Branch(condition, [yes, no]) if self.flow.diverges(self.f, block) => {
                let taken = w.and(lanes, self.bits(*condition));
                let ways = [taken, w.xor(lanes, taken)];
                self.note_ways(*condition, ways);
                self.send(region, block, 0, ways[0]);
                self.send(region, block, 1, ways[1]);
                w.jump(self.label_after(region, block, &[yes.to, no.to], false));
            }
            Terminator::Branch(condition, [_, no]) => {
                let arms = [w.label(), w.label()];
                let test = self.facts.definitions[*condition];
                let is_shortcut = test.is_some_and(|it| matches!(it.op, Op::Shortcut(_)));
                let ends_list =
                    self.f.blocks[no.to].insts.iter().any(|it| matches!(it.op, Op::Deposit(_)));
                let odds = if is_shortcut || ends_list { Odds::Mostly } else { Odds::Unknown };
                w.branch(self.first_lane(*condition), odds, arms[0], arms[1]);
                for (index, arm) in arms.into_iter().enumerate() {
                    w.start(arm);
                    follow(region, index);
                }
            }
            Terminator::Jump(_) | Terminator::Yield(..) => follow(region, 0),
            Terminator::Trap(trap, offset) => self.trap(*trap, *offset),
            Terminator::Suspend(..) | Terminator::Exit | Terminator::Return => {
                if let Terminator::Suspend(pause, point) = *end {
                    suspend(self, pause, point);
                }
                w.jump(self.label_after(region, block, &[], false));
            }
        }
    }

    /// What an elected lane passes to a vector, if storing that is quicker than blending it.
    fn of_elected_lane(&self, param: Value, arg: Value) -> Option<Reg> {
        let applies = self.options.isa != Isa::Avx512
            && self.facts.elected.contains(self.mask.block?)
            && self.shape(param) == Shape::Varying
            && self.f.ty(param) != Type::I1;
        self.lanes(arg).as_uniform().filter(|_| applies)
    }

    /// Sends `lanes`, which may be none, along edge number `index` of `block`.
    fn send(&self, region: &mut Region, block: Block, index: usize, lanes: Reg) {
        let (w, edge) = (self.w, &self.f.blocks[block].end.edges()[index]);
        let (merges, target) = (self.flow.merges(self.f, block, index), region.target(edge.to));
        match target.mask {
            Source::Known(_) => {}
            Source::Edge => target.mask = Source::Known(lanes),
            Source::Variable(place) => {
                let all = if merges {
                    w.or(w.load(lanes.ty, place, Memory::Private), lanes)
                } else {
                    lanes
                };
                w.store(all, place, Memory::Private);
            }
        }
        // Lanes that go another way will be written again if they come here. The block's mask is
        // known sooner than the edge's, and often whole.
        let edges = self.f.blocks[block].end.edges();
        let written = match merges {
            false => Mask::full(self.width).bits,
            true if index > 0 && edges[0].to == edge.to => lanes,
            true => self.mask.bits,
        };
        let pass_to = |written: Reg| {
            for ((&param, &arg), places) in
                self.f.blocks[edge.to].params.iter().zip(&edge.args).zip(&target.params)
            {
                if let Some(slice) = self.facts.slices.of(param) {
                    self.blend_slice_into(places[0].1, arg, slice, written);
                    continue;
                }
                if merges && let Some(scalar) = self.of_elected_lane(param, arg) {
                    let place = w.element(places[0].1, scalar.ty, self.lowest_lane());
                    w.store(scalar, place, Memory::Private);
                    continue;
                }
                for (part, &(_, place)) in
                    self.to_parts(arg, self.shape(param)).into_iter().zip(places)
                {
                    self.blend_into(place, Memory::Private, part, written, self.wanted(param));
                }
            }
        };
        let (all, is_vector) = (Mask::full(self.width).bits, |&it: &Value| {
            self.shape(it) == Shape::Varying && self.f.ty(it) != Type::I1
        });
        let is_mostly_whole = self.options.isa == Isa::Avx2
            && written.constant().is_none()
            && self.has_tidy_mask()
            && !self.is_rare()
            && self.order.loops.stays_inside(block, edge.to)
            && self.f.blocks[edge.to].params.iter().any(is_vector);
        let pass = || match is_mostly_whole {
            true => w.choose(
                Some(w.eq(written, all)),
                Odds::Mostly,
                || pass_to(all),
                || pass_to(written),
            ),
            false => pass_to(written),
        };
        // Without mask registers, blending at each trip of a loop costs more than its rare exits.
        let leaves_loop = !self.order.loops.stays_inside(block, edge.to);
        let is_dear = self.width > 32 || leaves_loop && self.options.isa == Isa::Avx2;
        let blind = if is_dear { 0 } else { BLENDED_BLINDLY };
        let worth_testing = merges && edge.args.len() > blind && self.flow.diverges(self.f, block);
        w.choose(worth_testing.then(|| w.ne(lanes, 0)), Odds::Unknown, pass, || ());
    }
}
