//! Tells the processor what to bring into its cache.

use super::Emitter;
use super::opcodes::{Cast, Intrinsic};
use super::transfer::CACHE_LINE;
use super::writer::{Odds, Reg, Ty};
use crate::analysis::{Dependence, Order};
use crate::ir::{Function, Inst, Op, Set, Special, Value};
use crate::options::BlockShape;

/// The addresses of more hints would not stay in registers.
const MOST_EARLY: usize = 4;

/// An address and a distance from it. Added before their use, each sum would take a register.
pub type Line = (Reg, i64);

impl Emitter<'_> {
    /// Emits a block's instructions. What its hints ask for is fetched a line of each array in turn,
    /// and a share after each access. In bunches they make a dot product up to 12% slower.
    pub fn with_hints(&mut self, insts: &[&Inst]) {
        let hints = insts.iter().filter(|it| it.op == Op::Prefetch).count();
        // Each hint stands in front of its access.
        let end = insts.iter().rposition(|it| it.op == Op::Prefetch).map_or(0, |it| it + 2);
        let (hinted, rest) = insts.split_at(insts.len().min(end));
        if hints <= MOST_EARLY && self.facts.rows.is_none() {
            let (early, late) = self.part_early_hints(hinted);
            early.iter().for_each(|inst| self.instruction(inst));
            let mut shares = late.iter().filter(|it| is_access(it)).count();
            for inst in late {
                if is_access(inst) {
                    self.fetch_share(shares + 1);
                    shares -= 1;
                }
                self.instruction(inst);
            }
        } else {
            for inst in hinted {
                if inst.op == Op::Prefetch && self.facts.rows.is_none() {
                    self.fetch_share(1);
                }
                self.instruction(inst);
            }
        }
        self.fetch_share(1);
        rest.iter().for_each(|inst| self.instruction(inst));
    }

    /// Takes out the hints that can come first, with what they need. One that needs a test of its
    /// address stays, so that faults keep their order.
    fn part_early_hints<'i>(&self, insts: &[&'i Inst]) -> (Vec<&'i Inst>, Vec<&'i Inst>) {
        let saves = |slot| insts.iter().any(|it| it.op == Op::Save(slot));
        let mut fixed: Set<Value> = Set::new();
        for inst in insts {
            let may_move = inst.op.is_pure() || matches!(inst.op, Op::Restore(it) if !saves(it));
            if !may_move || inst.args.iter().any(|&it| fixed.contains(it)) {
                fixed.extend(inst.results.iter().copied());
            }
        }
        let is_early = |inst: &Inst| {
            inst.op == Op::Prefetch
                && self.facts.strides.is_dense(inst.args[0])
                && self.guards.proofs.pointer(self.f, inst).is_some()
                && !inst.args.iter().any(|&it| fixed.contains(it))
        };
        let mut needed: Set<Value> = Set::new();
        let needs = |inst: &Inst, needed: &Set<Value>| {
            is_early(inst) || inst.results.iter().any(|&it| needed.contains(it))
        };
        for inst in insts.iter().rev() {
            if needs(inst, &needed) {
                needed.extend(inst.args.iter().copied());
            }
        }
        insts.iter().partition(|inst| needs(inst, &needed))
    }

    /// Fetches one of so many shares of each array's wanted lines.
    fn fetch_share(&mut self, shares: usize) {
        let take = |lines: &mut Vec<Line>| {
            Vec::from_iter(lines.drain(..(lines.len() + shares / 2) / shares))
        };
        let arrays = Vec::from_iter(self.wanted_lines.iter_mut().map(take));
        self.wanted_lines.retain(|lines| !lines.is_empty());
        for index in 0..arrays.iter().map(Vec::len).max().unwrap_or(0) {
            arrays.iter().filter_map(|lines| lines.get(index)).for_each(|&line| self.fetch(line));
        }
    }

    /// Fetches the cache lines that lie `distance` beyond the lanes' addresses.
    pub fn prefetch(&mut self, inst: &Inst) {
        let (w, root, distance) = (self.w, inst.args[0], inst.args[1]);
        let strides = &self.facts.strides;
        let touches_each_line = |stride: &i64| stride.unsigned_abs() <= CACHE_LINE.into();
        let Some(stride) = strides.of(root).filter(touches_each_line) else {
            return self.prefetch_one_lane(inst);
        };
        let Some(address) = self.reach_for_hint(inst) else { return };
        let lanes = self.facts.runs.of(self.f, root).0.min(self.width);
        let firsts: Vec<Reg> = match address.run {
            Some(run) => vec![run.first],
            None => {
                let lanes = (0..self.width).step_by(lanes as usize);
                lanes.map(|lane| self.address_in_lane(address, lane)).collect()
            }
        };
        let bytes = stride.unsigned_abs() as u32 * self.width / firsts.len() as u32;
        let distance = self.first_lane(distance);
        // Beyond the end, each hint would have the processor search its page tables in vain. A kernel
        // that runs straight through an array once seldom gets there, and spares its launch the search.
        let of_rows = &self.facts.of_rows;
        let is_reread = !of_rows.is_empty() && !of_rows.contains(root);
        let may_return =
            is_reread || self.current_loop().is_some() || self.kernel.regions.len() > 1;
        let end = self.end_of_target(inst).filter(|_| may_return);
        self.bounds_hints |= end.is_some();
        let last = end.map(|end| w.sub(end, if stride > 0 { bytes } else { 1 }));
        let lines_of = |&first: &Reg| {
            let wanted = w.offset(first, distance);
            let ahead = last.map_or(wanted, |last| {
                let within = w.intrinsic(Intrinsic::Umin, &[self.number(wanted), last]);
                w.cast(Cast::Inttoptr, within, Ty::PTR)
            });
            let steps = (0..bytes.max(1)).step_by(CACHE_LINE as usize);
            steps.map(move |step| (ahead, stride.signum() * i64::from(step)))
        };
        let lines: Vec<Line> = firsts.iter().flat_map(lines_of).collect();
        let fetch = || lines.iter().for_each(|&line| self.fetch(line));
        match self.stream_of(inst).filter(|_| stride > 0 && bytes >= CACHE_LINE) {
            Some(left) => {
                w.choose(Some(self.streams_at(left, &firsts)), Odds::Unknown, || (), fetch)
            }
            None => self.wanted_lines.push(lines),
        }
    }

    fn fetch(&self, (base, offset): Line) {
        self.prefetch_line(self.w.offset(base, offset), false);
    }

    /// Where lanes go down a column, the block's rows most likely go along the same lines. So each
    /// fetches one lane's.
    fn prefetch_one_lane(&mut self, inst: &Inst) {
        let has_rows = matches!(self.options.block, BlockShape::Exact([_, y, _]) if y > 1);
        if !has_rows || self.current_loop().is_some() || self.only_lane().is_some() {
            return;
        }
        let Some(address) = self.reach_for_hint(inst) else { return };
        let w = self.w;
        let columns = self.facts.rows.as_ref().map_or(self.width, |it| it.lanes);
        let (first, at) = (w.udiv(self.gang.thread_index, columns), self.lane_addresses(address));
        for row in 0..self.width / columns {
            let own = at(w.urem(w.add(first, row), columns));
            self.prefetch_line(w.offset(own, self.first_lane(inst.args[1])), false);
        }
    }

    pub fn prefetch_line(&self, address: Reg, to_write: bool) {
        let [write, keep, data] = [to_write.into(), 3, 1].map(|flag| Ty::I32.of(flag));
        self.w.call_with(None, "llvm.prefetch.p0", &[address, write, keep, data], "");
    }
}

fn is_access(inst: &Inst) -> bool {
    matches!(inst.op, Op::Load(_) | Op::Store(_))
}

/// The values that depend on the y or z of a thread or of its block.
pub fn of_rows(f: &Function, order: &Order) -> Set<Value> {
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let ids = insts
        .filter(|it| matches!(it.op, Op::Special(Special::ThreadId(1..) | Special::BlockId(1..))));
    Dependence::new(f, &order.blocks, |it| it.op.is_pure()).after(ids.map(|it| it.results[0]))
}
