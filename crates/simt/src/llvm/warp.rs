//! Collectives. A gang that has any is a warp.

use std::mem::offset_of;

use super::Emitter;
use super::lanes::{Lanes, Mask};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{Inst, IntOp, Value};
use crate::options::Isa;
use crate::runtime::{BlockContext, Collective, Exchange, WARP};

const MATCHED_AT_ONCE: u32 = 4;

impl Emitter<'_> {
    /// A collective whose members are all here.
    pub fn collective(&self, kind: Collective, inst: &Inst) -> Lanes {
        let (w, members, value) = (self.w, self.lanes(inst.args[0]), inst.args[1]);
        let combine = match kind {
            Collective::Sync => return Lanes::uniform(Ty::I32.of(0)),
            Collective::Shuffle => return self.shuffle(inst),
            Collective::Ballot => {
                let ayes = w.and(self.bits(value), self.mask.bits);
                return match members.as_uniform() {
                    Some(members) => Lanes::uniform(w.and(ayes, members)),
                    None => Lanes::Vector(w.and(w.splat(ayes, self.width), self.spread(members))),
                };
            }
            Collective::Match if let Some(members) = members.as_uniform() => {
                return self.equal_lanes(self.vector(value), w.and(members, self.mask.bits));
            }
            Collective::Match => None,
            Collective::Add => Some(IntOp::Add),
            Collective::MinSigned => Some(IntOp::Min { signed: true }),
            Collective::MaxSigned => Some(IntOp::Max { signed: true }),
            Collective::MinUnsigned => Some(IntOp::Min { signed: false }),
            Collective::MaxUnsigned => Some(IntOp::Max { signed: false }),
            Collective::And => Some(IntOp::And),
            Collective::Or => Some(IntOp::Or),
            Collective::Xor => Some(IntOp::Xor),
        };
        match combine.zip(members.as_uniform()) {
            Some((op, members)) => {
                Lanes::uniform(self.reduce(op, self.vector(value), w.and(members, self.mask.bits)))
            }
            None => self.by_runtime(kind, &inst.args),
        }
    }

    /// For each lane, those `among` some that have its value.
    fn equal_lanes(&self, values: Reg, among: Reg) -> Lanes {
        let w = self.w;
        let (ty, table) = (Ty::I32.times(self.width), self.scratch.buffers[1]);
        let found = w.alloca(ty);
        w.store(values, table, Memory::Private);
        w.store(ty.of(0), found, Memory::Private);
        w.repeat(Ty::I32.of(0), |first| {
            let mut all = w.load(ty, found, Memory::Private);
            for lane in (0..MATCHED_AT_ONCE).map(|it| w.add(first, it)) {
                let one = values.ty.scalar();
                let value = w.load(one, w.element(table, one, lane), Memory::Private);
                let is_equal = w.eq(values, w.splat(value, self.width));
                let bit = w.splat(w.shl(Ty::I32.of(1), lane), self.width);
                all = w.select(is_equal, w.or(all, bit), all);
            }
            w.store(all, found, Memory::Private);
            let next = w.add(first, MATCHED_AT_ONCE);
            (next, w.ne(next, self.width))
        });
        Lanes::Vector(w.and(w.load(ty, found, Memory::Private), w.splat(among, self.width)))
    }

    pub fn meet(&mut self, kind: Collective, inst: &Inst) {
        let (w, mask, exchange) = (self.w, self.mask, self.context.exchange);
        let [whole, part, after] = [(); 3].map(|()| w.label());
        w.branch(w.eq(mask.bits, -1), Odds::Mostly, whole, part);
        w.start(whole);
        self.mask.bits = Mask::full(self.width).bits;
        let results = self.spread(self.collective(kind, inst));
        w.store(results, w.offset(exchange, offset_of!(Exchange, result)), Memory::Private);
        self.mask = mask;
        w.jump(after);
        w.start(part);
        self.offer(exchange, &inst.args);
        w.jump(after);
        w.start(after);
    }

    fn by_runtime(&self, kind: Collective, args: &[Value]) -> Lanes {
        let (w, exchange) = (self.w, self.context.own_exchange);
        self.offer(exchange, args);
        let function = self.field(Ty::PTR, offset_of!(BlockContext, collective));
        w.line(format_args!(
            "call void {function:#}(i32 {}, {}, {exchange})",
            kind as u32, self.mask.bits
        ));
        self.receive(exchange)
    }

    fn shuffle(&self, inst: &Inst) -> Lanes {
        let (value, source) = (inst.args[1], inst.args[2]);
        let (w, offered) = (self.w, self.blend(self.mask.bits, self.vector(value), 0));
        let in_warp = |lanes: Reg| w.and(lanes, WARP - 1);
        if let Some(lane) = self.lanes(source).as_uniform() {
            return Lanes::uniform(w.extract(offered, in_warp(lane)));
        }
        if let Some(pattern) = self.facts.patterns.of(source) {
            let wanted = inst.results.first().map_or(!0, |&it| self.facts.demand.of(it));
            let read =
                |lane| (wanted >> lane & 1 == 1).then_some(pattern[lane] as u32 % self.width);
            return Lanes::Vector(w.pick_some(offered, (0..WARP).map(read)));
        }
        let sources = in_warp(self.vector(source));
        if self.options.isa != Isa::Portable {
            let lanes = self.register_words();
            let registers = |all: Reg| {
                (0..self.width).step_by(lanes as usize).map(move |at| w.pick(all, at..at + lanes))
            };
            let table = Vec::from_iter(registers(offered));
            let picked = registers(sources).map(|places| self.pick_words(&table, places));
            return Lanes::Vector(w.concatenate(&Vec::from_iter(picked)));
        }
        let (table, source) = (self.scratch.buffers[1], self.by_lane(Lanes::Vector(sources), 0));
        w.store(offered, table, Memory::Private);
        let read = |lane| w.load(Ty::I32, w.element(table, Ty::I32, source(lane)), Memory::Private);
        Lanes::Vector(self.collect_lanes(Ty::I32, read))
    }

    pub fn offer(&self, exchange: Reg, args: &[Value]) {
        let fields = [
            (offset_of!(Exchange, members), 32),
            (offset_of!(Exchange, value), 64),
            (offset_of!(Exchange, operand), 32),
        ];
        for (&arg, (field, bits)) in args.iter().zip(fields) {
            let lanes = self.w.resize(self.vector(arg), bits, false);
            self.blend_into(
                self.w.offset(exchange, field),
                Memory::Private,
                lanes,
                self.mask.bits,
                !0,
            );
        }
    }

    pub fn receive(&self, exchange: Reg) -> Lanes {
        let results = self.w.offset(exchange, offset_of!(Exchange, result));
        Lanes::Vector(self.w.load(Ty::I32.times(self.width), results, Memory::Private))
    }
}
