//! The reports of checked code.

use std::mem::offset_of;

use super::Emitter;
use super::lanes::Lanes;
use super::writer::{Memory, Odds, Reg, Ty};
use crate::analysis::Shape;
use crate::ir::{Inst, Space, Value};
use crate::runtime::BlockContext;
use crate::runtime::check::{self, Action, DEVICE_RANGE, Event, Report, TAINTS};

impl Emitter<'_> {
    pub fn check(&mut self, site: u32, inst: &Inst) {
        let (w, lanes) = (self.w, self.mask.bits);
        let taint_at = |index: usize| offset_of!(Report, taints) + 4 * index.min(TAINTS - 1);
        match self.sites[site as usize].event {
            Event::Use(_) => {
                let tainted = w.and(lanes, self.bits(inst.args[0]));
                let report = || self.send_report(site, tainted);
                return w.choose(Some(w.eq(tainted, 0)), Odds::NearlyAlways, || (), report);
            }
            Event::Access(access) => {
                self.report_addresses(inst.args[0], access.space);
                if access.action == Action::Write {
                    self.fill(offset_of!(Report, words), self.vector(inst.args[1]));
                    for (index, &taint) in inst.args[2..].iter().enumerate() {
                        self.fill(taint_at(index), w.and(lanes, self.bits(taint)));
                    }
                }
            }
            Event::Collective { .. } => {
                self.fill(offset_of!(Report, words), self.vector(inst.args[0]));
                let sources = w.resize(self.vector(inst.args[1]), 64, false);
                self.fill(offset_of!(Report, addresses), sources);
            }
            Event::Barrier { .. } | Event::Fence => {}
        }
        self.send_report(site, lanes);
        for (index, &result) in inst.results.iter().enumerate() {
            let bits =
                w.load(Ty::I32, w.offset(self.context.report, taint_at(index)), Memory::Private);
            self.values[result] = Some(Lanes::Predicate { bits, vector: None });
        }
    }

    fn fill(&self, field: usize, value: Reg) {
        self.w.store(value, self.w.offset(self.context.report, field), Memory::Private);
    }

    fn report_addresses(&self, value: Value, space: check::Space) {
        let (w, number) =
            (self.w, |pointer: Reg| self.w.cast("ptrtoint", pointer, pointer.ty.with_ints(64)));
        let address = match space {
            check::Space::Shared => self.address(value, Space::Shared),
            check::Space::Local => self.address(value, Space::Local),
            _ => self.address(value, Space::Generic),
        };
        if matches!(space, check::Space::Local | check::Space::Generic) {
            self.fill(offset_of!(Report, local), number(self.gang.local));
        }
        let uneven = || {
            self.fill(
                offset_of!(Report, addresses),
                number(self.scaled(address, self.spread(address.index))),
            );
            self.fill(offset_of!(Report, stride), Ty::I64.of(Report::UNEVEN));
        };
        let Some(run) = address.run.filter(|run| run.stride != Report::UNEVEN) else {
            return uneven();
        };
        let even = || {
            self.fill(offset_of!(Report, first), number(run.first));
            self.fill(offset_of!(Report, stride), Ty::I64.of(run.stride));
        };
        w.choose(run.holds, Odds::NearlyAlways, even, uneven);
    }

    fn send_report(&self, site: u32, lanes: Reg) {
        self.fill(offset_of!(Report, site), Ty::I32.of(site.into()));
        self.fill(offset_of!(Report, lanes), lanes);
        self.fill(offset_of!(Report, thread), self.gang.thread_index);
        let function = self.field(Ty::PTR, offset_of!(BlockContext, check));
        let (block, report) = (self.context.block, self.context.report);
        self.w.line(format_args!("call void {function:#}({block}, {report})"));
    }

    /// Addresses that share a base lie in one kind of memory, so one lane speaks for them all.
    pub fn device_offset(&self, address: Value) -> Lanes {
        let (w, start) = (self.w, self.field(Ty::I64, offset_of!(BlockContext, device_memory)));
        let offset = |address: Reg, start: Reg| {
            let is_inside = w.compare("icmp ult", w.sub(address, start), DEVICE_RANGE as i64);
            w.select(is_inside, DEVICE_RANGE as i64, address.ty.of(0))
        };
        match self.shape(address) {
            Shape::Varying => {
                Lanes::Vector(offset(self.vector(address), w.splat(start, self.width)))
            }
            _ => Lanes::uniform(offset(self.in_lowest_lane(address), start)),
        }
    }
}
