//! Tests addresses before they are used, as [`crate::runtime::reach`] describes.
//!
//! One comparison tests both bounds and the alignment: a rotation to the right takes the bits
//! that must be zero to the top.

use std::mem::offset_of;
use std::ops::Range;

use smallvec::smallvec;

use super::Emitter;
use super::address::Address;
use super::lanes::Lanes;
use super::opcodes::{Intrinsic, Test};
use super::writer::{Memory, Odds, Reg, Ty, Writer};
use crate::guards::{Group, Groups};
use crate::ir::{Inst, Space, Value};
use crate::runtime::reach::{Form, Request, SHARED_BELOW, SHARED_GRANULE, Site, Target, Window};
use crate::runtime::{BlockContext, Debugger};

/// A stride over this has its lanes tested one by one, which keeps extents from overflowing.
const LONGEST_STRIDE: u64 = 1 << 24;

/// The tests that have been written so far.
pub struct Tests {
    pub sites: Vec<Site>,
    /// What leads from each of the layout's pointers to its bytes.
    shifts: Vec<Reg>,
    /// Where those end.
    ends: Vec<Reg>,
    /// The accesses of the current block.
    groups: Groups,
    /// For each group that has been tested, where its root's bytes are.
    tested: Vec<Option<Address>>,
}

impl Tests {
    /// Loads the targets, so it must be called where the function starts.
    pub fn new(w: &Writer, block: Reg, pointers: usize) -> Self {
        let load = |ty, start, offset: usize| w.load(ty, w.offset(start, offset), Memory::Constant);
        let targets = load(Ty::PTR, block, offset_of!(BlockContext, targets));
        let [shifts, ends] = [offset_of!(Target, shift), offset_of!(Target, end)].map(|field| {
            (0..pointers)
                .map(|it| load(Ty::I64, targets, it * size_of::<Target>() + field))
                .collect()
        });
        Self { sites: Vec::new(), shifts, ends, groups: Groups::default(), tested: Vec::new() }
    }
}

impl Emitter<'_> {
    /// Starts on a block.
    pub fn group_accesses(&mut self, insts: &[Inst]) {
        self.tests.groups = self.guards.group(insts);
        self.tests.tested = vec![None; self.tests.groups.all.len()];
    }

    /// Where the bytes of an access are. The block ends here if it may not touch them.
    pub fn reach(&mut self, inst: &Inst, space: Space) -> Address {
        let Some((root, space, touch)) = self.guards.touch(inst) else {
            return self
                .by_pointer(inst, space)
                .unwrap_or_else(|| self.address(inst.args[0], space));
        };
        let group =
            self.tests.groups.find(root, space, Some(touch)).expect("every access has a group");
        self.tested(group).moved(self.w, Ty::I64.of(touch.distance.into()))
    }

    /// The same for a hint, which is of use only beside an access with the same root.
    pub fn reach_for_hint(&mut self, inst: &Inst) -> Option<Address> {
        if let Some(address) = self.by_pointer(inst, Space::Global) {
            return Some(address);
        }
        let (root, distance) = self.guards.split_address(inst.args[0]);
        let mut spaces = [Space::Global, Space::Generic].into_iter();
        let group = spaces.find_map(|space| self.tests.groups.find(root, space, None))?;
        Some(self.tested(group).moved(self.w, Ty::I64.of(distance)))
    }

    /// Where the bytes of an access end, if its pointer is known.
    pub fn end_of_target(&self, inst: &Inst) -> Option<Reg> {
        Some(self.tests.ends[self.guards.proofs.pointer(self.f, inst)?])
    }

    fn by_pointer(&self, inst: &Inst, space: Space) -> Option<Address> {
        let shift = self.tests.shifts[self.guards.proofs.pointer(self.f, inst)?];
        let (root, distance) = self.guards.split_address(inst.args[0]);
        Some(self.shifted(root, space, shift).moved(self.w, Ty::I64.of(distance)))
    }

    fn tested(&mut self, index: usize) -> Address {
        if let Some(address) = self.tests.tested[index] {
            return address;
        }
        let group = &self.tests.groups.all[index];
        let (root, number) = (self.address(group.root, group.space), self.tests.sites.len());
        let ((address, extent), form) = match group.space {
            Space::Shared => {
                (self.test_shared(group, number, root), self.form_of_offsets(group.root))
            }
            _ => (self.test_window(group, number, root), form_of(root)),
        };
        self.tests.sites.push(group.site(form, extent));
        *self.tests.tested[index].insert(address)
    }

    /// A run's stride, if a test of lane 0 can speak for all.
    fn even_stride(&self, group: &Group, stride: Option<i64>) -> Option<i64> {
        stride.filter(|it| it % group.align() == 0 && it.unsigned_abs() < LONGEST_STRIDE)
    }

    /// The bytes that a run touches, counted from the root of lane 0.
    fn extent_of_run(&self, group: &Group, stride: i64) -> Range<i64> {
        let (lane, span) = (group.extent(), stride * i64::from(self.width - 1));
        lane.start + span.min(0)..lane.end + span.max(0)
    }

    /// The same for lanes at known offsets, if a test of lane 0 can speak for all.
    fn extent_of_offsets(&self, group: &Group) -> Option<Range<i64>> {
        let terms = self.facts.offsets.of(group.root)?;
        let first = terms.clone().next()?;
        let distances = terms.map(|term| self.even_stride(group, Some(term - first)));
        let distances: Vec<i64> = distances.collect::<Option<_>>()?;
        let lane = group.extent();
        Some(lane.start + distances.iter().min()?..lane.end + distances.iter().max()?)
    }

    /// Whether `x`, in all active lanes, is one of the first `count` multiples of `align`.
    fn is_among(&self, x: Reg, align: i64, count: Reg) -> Reg {
        let w = self.w;
        let turn = x.ty.of(align.ilog2().into());
        let steps = if align == 1 { x } else { w.intrinsic(Intrinsic::Fshr, &[x, x, turn]) };
        match x.ty.lanes {
            None => w.compare(Test::Ult, steps, count),
            Some(lanes) => {
                let outside = w.compare(Test::Uge, steps, w.splat(count, lanes));
                self.in_no_lane(outside, x.ty.bits())
            }
        }
    }

    fn test_window(&self, group: &Group, site: usize, root: Address) -> (Address, Range<i64>) {
        let (w, align) = (self.w, group.align());
        let field = |field: usize| {
            let place = w.offset(self.context.windows, site * size_of::<Window>() + field);
            w.load(Ty::I64, place, Memory::Windows)
        };
        let [start, count, shift] =
            [offset_of!(Window, start), offset_of!(Window, count), offset_of!(Window, shift)]
                .map(field);
        let is_inside = |roots: Reg| {
            let start = roots.ty.lanes.map_or(start, |lanes| w.splat(start, lanes));
            self.is_among(w.sub(roots, start), align, count)
        };
        let (holds, extent) =
            match self.even_stride(group, root.run.map(|run| run.stride)).zip(root.run) {
                Some((stride, run)) => {
                    (is_inside(self.number(run.first)), self.extent_of_run(group, stride))
                }
                // Memory with a shift lies between guards, so one lane speaks for all. A registered
                // range has none.
                None if group.space == Space::Global
                    && form_of(root) != Form::Flat
                    && root.scale % align == 0 =>
                {
                    let holds = w.either_of(
                        Some(w.ne(shift, 0)),
                        Odds::Mostly,
                        || smallvec![is_inside(self.in_lowest_lane(group.root))],
                        || smallvec![is_inside(self.vector(group.root))],
                    );
                    (holds[0], group.extent())
                }
                None => (is_inside(self.vector(group.root)), group.extent()),
            };
        if form_of(root) == Form::Flat {
            let roots = self.spread(root.index);
            let each = || {
                self.ask(site, Ty::I64.of(0), roots);
                smallvec![Ty::I64.of(0), self.answer(roots.ty, offset_of!(Request, list))]
            };
            let found =
                w.either_of(Some(holds), Odds::NearlyAlways, || smallvec![shift, roots], each);
            let address = Address { index: Lanes::Vector(found[1]), root: None, ..root };
            return (address.moved(w, found[0]), extent);
        }
        let ask = || {
            self.ask(site, self.number(root.base), self.as_listed(root.index));
            smallvec![self.answer(Ty::I64, offset_of!(Request, base))]
        };
        let shift = w.either_of(Some(holds), Odds::NearlyAlways, || smallvec![shift], ask)[0];
        (root.moved(w, shift), extent)
    }

    fn test_shared(&self, group: &Group, site: usize, root: Address) -> (Address, Range<i64>) {
        let (w, offsets) = (self.w, self.lanes(group.root));
        let align = if self.guards.proofs.is_aligned(self.f, group) { 1 } else { group.align() };
        let fits = |roots: Reg, extent: Range<i64>| {
            let first = i64::from(group.touches[0].distance);
            let start = extent.start - (extent.start - first).rem_euclid(align);
            let spare = i64::from(SHARED_BELOW) - (extent.end - start) + align;
            let room =
                w.intrinsic(Intrinsic::Smax, &[w.add(self.shared_limit(), spare), Ty::I32.of(0)]);
            // Said apart, so that a known offset in the static part needs no test at all.
            let least = (i64::from(self.memory.static_shared_bytes) + spare).max(0) / align;
            let count =
                w.intrinsic(Intrinsic::Umax, &[w.lshr(room, align.ilog2()), Ty::I32.of(least)]);
            self.is_among(w.add(roots, start + i64::from(SHARED_BELOW)), align, count)
        };
        // The last test is exact, so the runtime only finds the words for what is wrong.
        let ask = || {
            self.ask(site, Ty::I64.of(0), self.as_listed(offsets));
            w.line(format_args!("unreachable"));
            w.start(w.label());
        };
        let unless = |holds: Reg, otherwise: &dyn Fn()| {
            w.choose(Some(holds), Odds::NearlyAlways, || (), otherwise);
        };
        match offsets {
            Lanes::Linear { base, stride } if self.even_stride(group, Some(stride)).is_some() => {
                // Idle lanes may well lie outside.
                let ends = || {
                    let at = self.by_lane(offsets, 0);
                    let [low, high] = [self.lowest_lane(), self.highest_lane()]
                        .map(|lane| fits(at(lane), group.extent()));
                    unless(w.and(low, high), &ask);
                };
                let is_exact = stride == 0 || self.is_full(self.mask.bits);
                let all = fits(base, self.extent_of_run(group, stride));
                unless(all, if is_exact { &ask } else { &ends });
            }
            _ => {
                let each = || unless(fits(self.spread(offsets), group.extent()), &ask);
                match self.extent_of_offsets(group) {
                    Some(extent) => unless(fits(self.in_lane(group.root, 0), extent), &each),
                    None => each(),
                }
            }
        }
        (root, group.extent())
    }

    /// As [`shared_limit`](crate::runtime::reach::shared_limit).
    fn shared_limit(&self) -> Reg {
        let w = self.w;
        w.and(w.add(self.shared_bytes(), SHARED_GRANULE - 1), !(SHARED_GRANULE - 1))
    }

    fn form_of_offsets(&self, root: Value) -> Form {
        Form::Indexed { scale: 1, signed: true, step: step_of(self.lanes(root)) }
    }

    /// Indices as a request holds them.
    fn as_listed(&self, index: Lanes) -> Reg {
        match index {
            Lanes::Linear { base, .. } => base,
            _ => self.spread(index),
        }
    }

    /// The call keeps every register, so that its being here costs the usual path no spills.
    fn ask(&self, site: usize, base: Reg, list: Reg) {
        let (w, block) = (self.w, self.context.block);
        let place = |field: usize| w.offset(block, offset_of!(BlockContext, request) + field);
        if self.options.check {
            w.store(self.gang.thread_index, place(offset_of!(Request, thread)), Memory::Windows);
        }
        for (field, value) in [
            (offset_of!(Request, site), Ty::I32.of(site as i64)),
            (offset_of!(Request, lanes), w.resize(self.mask.bits, 64, false)),
            (offset_of!(Request, base), base),
            (offset_of!(Request, list), list),
        ] {
            w.store(value, place(field), Memory::Windows);
        }
        let function = self.field(Ty::PTR, offset_of!(BlockContext, reach));
        let call = || {
            w.line(format_args!(
                r#"call void {function:#}({block}) nounwind cold "no_caller_saved_registers"{}"#,
                Memory::Windows
            ))
        };
        call();
        self.stop_if(Debugger::Awaited, call);
    }

    fn answer(&self, ty: Ty, field: usize) -> Reg {
        let place = self.w.offset(self.context.block, offset_of!(BlockContext, request) + field);
        self.w.load(ty, place, Memory::Windows)
    }
}

fn step_of(index: Lanes) -> Option<i64> {
    if let Lanes::Linear { stride, .. } = index { Some(stride) } else { None }
}

fn form_of(Address { scale, signed, index, .. }: Address) -> Form {
    match index {
        Lanes::Vector(roots) if roots.ty.bits() == 64 => Form::Flat,
        _ => Form::Indexed { scale, signed, step: step_of(index) },
    }
}
