//! Judges accesses to shared and local memory.

use gantry_simt::runtime::check::Action;

use super::cells::{Rival, Strength, Touch};
use super::observer::{Cause, Taints, Touching, Watch};
use super::{Kind, Memory};
use crate::block::bits;

impl Watch<'_> {
    /// The static variables, then dynamic shared memory, as offsets and sizes.
    fn shared_ranges(&self) -> impl Iterator<Item = (u64, u64, Option<&str>)> {
        let fixed =
            self.checks.shared.iter().map(|it| (it.offset, it.bytes, Some(it.name.as_str())));
        let dynamic = (self.code.layout.static_shared_bytes, self.block.dynamic_shared_bytes, None);
        fixed.chain([dynamic]).map(|(start, bytes, name)| (start.into(), bytes.into(), name))
    }

    pub fn shared_variable_near(&self, offset: u64) -> Memory {
        let distance = |&(start, bytes, _): &(u64, u64, _)| match offset.wrapping_sub(start) as i64
        {
            // Overruns are far more common than underruns.
            before @ ..0 => {
                before.unsigned_abs().saturating_mul(if bytes == 0 { u64::MAX } else { 4 })
            }
            after => (after as u64).saturating_sub(bytes),
        };
        let (address, bytes, name) = self.shared_ranges().min_by_key(distance).unwrap_or_default();
        Memory {
            space: "shared".into(),
            name: name.map(gantry_image::mangled::demangle),
            address,
            bytes,
        }
    }

    /// The lanes whose accesses lie in a variable, and are aligned.
    fn valid_in_shared(&mut self, t: Touching<'_>) -> u32 {
        let (area, bytes, site) =
            (self.block.shared as u64, t.access.bytes(), t.report.site as usize);
        let ((low, high, all_bits), known) = (t.extent(), &self.records.sites[site].shared);
        if all_bits & (bytes - 1) == 0
            && known.start <= low
            && high.saturating_add(bytes) <= known.end
        {
            return t.lanes;
        }
        let mut valid = 0;
        for lane in bits(t.lanes) {
            let offset = t.report.address(lane).wrapping_sub(area);
            let holds = |&(start, size, _): &(u64, u64, _)| {
                start <= offset && offset.saturating_add(bytes) <= start + size
            };
            let variable = self
                .shared_ranges()
                .find(holds)
                .map(|(start, size, _)| area + start..area + start + size);
            let kind = match variable {
                None => Kind::OutOfBounds,
                Some(_) if t.is_misaligned(offset) => Kind::Misaligned,
                Some(range) => {
                    self.records.sites[site].shared = range;
                    valid |= 1 << lane;
                    continue;
                }
            };
            self.report_access(kind, t, lane, offset, |watch| watch.shared_variable_near(offset));
        }
        valid
    }

    pub fn shared(&mut self, t: Touching<'_>, taints: &mut Taints) {
        if t.access.trusted {
            return;
        }
        let mut lanes = self.valid_in_shared(t);
        let strength = match t.access.action {
            _ if !t.access.volatile => Strength::Plain,
            Action::Read | Action::Write if !self.checks.polls => Strength::Volatile,
            _ => Strength::Atomic,
        };
        // Of the lanes that read one place, two stand for all.
        let is_broadcast = t.report.stride == 0 && t.access.action == Action::Read && lanes != 0;
        if is_broadcast {
            lanes &= 1 << lanes.trailing_zeros() | 1 << lanes.ilog2();
        }
        let (area, granule) = (self.block.shared as u64, self.records.granule);
        let count = (t.access.bytes() >> granule) as usize;
        let mut touch =
            Touch { time: self.records.order.now, thread: 0, strength, site: t.report.site };
        for lane in bits(lanes) {
            let offset = t.report.address(lane) - area;
            touch.thread = t.thread(lane) as u16;
            let (order, first) = (&self.records.order, (offset >> granule) as usize);
            let (mut rival, mut is_clean) = (None, true);
            for cell in &mut self.records.cells[first..first + count] {
                is_clean &= cell.is_written(order) && !cell.is_tainted;
                let found = match t.access.action {
                    Action::Read => cell.read(touch, order),
                    Action::Write => cell.write(touch, Some(t.report.words[lane]), order),
                    _ => cell.write(touch, None, order),
                };
                rival = rival.or(found);
            }
            if let Some(rival) = rival {
                self.report_race(t, lane, offset, rival);
            }
            if !is_clean
                || (t.access.action == Action::Write
                    && t.elements().any(|(it, _)| t.stores_taint(it, lane)))
            {
                self.follow_taint(t, lane, offset, taints);
            }
        }
        if is_broadcast {
            taints.iter_mut().filter(|it| **it & t.lanes != 0).for_each(|it| *it |= t.lanes);
        }
    }

    fn follow_taint(&mut self, t: Touching<'_>, lane: usize, start: u64, taints: &mut Taints) {
        let granule = self.records.granule;
        let cells_of = |offset: u64, bytes: u64| {
            (offset >> granule) as usize..=((offset + bytes - 1) >> granule) as usize
        };
        if t.access.action != Action::Read {
            let cells = &mut self.records.cells[cells_of(start, t.access.bytes())];
            let was_unwritten = matches!(t.access.action, Action::Update | Action::Swap);
            // A cell that holds several elements is clean if one of them is.
            cells.iter_mut().for_each(|cell| cell.is_tainted = true);
            for (_, offset) in t.elements().filter(|&(element, _)| !t.stores_taint(element, lane)) {
                let cells = &mut self.records.cells
                    [cells_of(start + offset, t.access.element_bytes.into())];
                cells.iter_mut().for_each(|cell| cell.is_tainted = false);
            }
            if was_unwritten {
                self.read_unwritten(t, lane, Cause::Shared(start));
            }
            return;
        }
        for (element, offset) in t.elements() {
            let (order, offset) = (&self.records.order, start + offset);
            let cells = &self.records.cells[cells_of(offset, t.access.element_bytes.into())];
            if cells.iter().all(|cell| !cell.is_written(order) || cell.is_tainted) {
                taints[element] |= 1 << lane;
                if !cells[0].is_written(order) {
                    self.read_unwritten(t, lane, Cause::Shared(offset));
                }
            }
        }
    }

    fn report_race(&mut self, t: Touching<'_>, lane: usize, offset: u64, rival: Rival) {
        // Either of the two can come first, and that is one race.
        let (own, other) = (t.report.site, rival.touch.site);
        if self.has_reported(Kind::Race, own.max(other)) {
            return;
        }
        let (thread, rival_thread) = (t.thread(lane), usize::from(rival.touch.thread));
        let writes = t.access.action != Action::Read;
        let mut sides = [(own, thread, writes), (other, rival_thread, rival.wrote)];
        sides.sort_by_key(|&(site, ..)| std::cmp::Reverse(site));
        let [(site, thread, writes), (other, rival_thread, rival_writes)] = sides;
        self.report(Kind::Race, site, thread, |watch, finding| {
            let verb = |writes: bool| if writes { "writes" } else { "reads" };
            let (memory, rival) =
                (watch.shared_variable_near(offset), watch.name_thread(rival_thread));
            let remedy = if thread / 32 == rival_thread / 32 {
                "barrier or `__syncwarp`"
            } else {
                "barrier"
            };
            finding.message = format!(
                "the thread {} and {rival} {} the same bytes, {}, with no {remedy} between them",
                verb(writes),
                verb(rival_writes),
                memory.locate(offset, 1),
            );
            finding.allocation = Some(memory);
            finding.other =
                watch.place(other).map(|it| (format!("{rival} {} them", verb(rival_writes)), it));
        });
    }

    /// The lanes' memories lie `apart` bytes from one another, as the addresses see it.
    pub fn local(&mut self, t: Touching<'_>, apart: u64, taints: &mut Taints) {
        let size = u64::from(self.checks.local_bytes);
        for lane in bits(t.lanes) {
            let offset = t.report.address(lane).wrapping_sub(t.report.local + apart * lane as u64);
            let memory =
                |_: &Self| Memory { space: "local".into(), name: None, address: 0, bytes: size };
            if offset.saturating_add(t.access.bytes()) > size {
                self.report_access(Kind::OutOfBounds, t, lane, offset, memory);
                continue;
            }
            if t.is_misaligned(offset) {
                self.report_access(Kind::Misaligned, t, lane, offset, memory);
            }
            for (element, within) in t.elements() {
                let start = (t.thread(lane) as u64 * size + offset + within) as usize;
                let flags =
                    &mut self.records.tainted_locals[start..][..t.access.element_bytes.into()];
                match t.access.action {
                    Action::Read => taints[element] |= u32::from(!flags.contains(&false)) << lane,
                    _ => flags.fill(t.stores_taint(element, lane)),
                }
            }
        }
    }
}
