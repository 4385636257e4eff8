//! Decides which accesses become one. Loads move up to the first of their group, and stores down
//! to the last.

use gantry_ptx::Name;
use rustc_hash::FxHashMap;

use super::Knowledge;
use super::access::{Access, Form};
use super::value::{Origin, Pointers, Terms, mask};

/// The most bytes that one access moves.
pub const WIDEST: u32 = 16;

/// Accesses that together fill an aligned range.
pub struct Group<'k> {
    pub bytes: u32,
    /// In the order of the text.
    pub members: Vec<Member<'k>>,
}

pub struct Member<'k> {
    pub step: usize,
    pub form: Form<'k>,
    /// Where in the range it starts.
    pub start: u32,
}

#[derive(Default)]
pub struct Plan<'k> {
    pub groups: Vec<Group<'k>>,
    /// The pointers that must be aligned.
    pub assumes: Pointers,
    /// The pairs of pointers that must lead into different allocations.
    pub apart: Vec<(usize, usize)>,
}

/// What the members of a group have in common.
#[derive(PartialEq, Eq, Hash)]
struct Range<'a> {
    region: usize,
    terms: &'a Terms,
    constant: u64,
    manner: &'a [Name],
    guard: &'a Option<(Terms, bool)>,
}

/// Why two accesses can change places.
enum Reason {
    /// Nothing more is needed than that these pointers are aligned.
    Given(Pointers),
    Apart(usize, usize),
}

struct Planner<'a, 'k> {
    accesses: &'a [Access<'k>],
    /// For each access that is in a group, the one at whose place it now happens.
    moved_to: Vec<Option<usize>>,
    knowledge: Knowledge,
    plan: &'a mut Plan<'k>,
}

impl<'k> Plan<'k> {
    pub fn of(stretches: &[Vec<Access<'k>>], align: u32, knowledge: Knowledge) -> Self {
        let mut plan = Self::default();
        for accesses in stretches.iter().filter(|accesses| accesses.len() > 1) {
            let moved_to = vec![None; accesses.len()];
            let mut planner = Planner { accesses, moved_to, knowledge, plan: &mut plan };
            // Once the loads are out of the way, more stores can sink.
            for stores in [false, true] {
                for log in (1..=align.min(WIDEST).ilog2()).rev() {
                    planner.gather(stores, 1 << log);
                }
            }
        }
        plan
    }
}

impl Planner<'_, '_> {
    /// Makes the groups of loads or stores that fill `bytes`.
    fn gather(&mut self, stores: bool, bytes: u32) {
        // For each range: its members so far, and a bit for each byte that they cover.
        let mut open: FxHashMap<Range<'_>, (Vec<usize>, u64)> = FxHashMap::default();
        for (index, access) in self.accesses.iter().enumerate() {
            let Access { form, address, guard, .. } = access;
            let start = start_in(access, bytes);
            if form.is_store != stores
                || !access.can_merge
                || self.moved_to[index].is_some()
                || address.known() < bytes.ilog2()
                || form.bytes() >= bytes
                || !start.is_multiple_of(form.bytes())
            {
                continue;
            }
            let constant = address.constant - u64::from(start);
            let range = Range {
                region: access.region,
                terms: &address.terms,
                constant,
                manner: form.manner,
                guard,
            };
            let (run, covers) = (open.entry(range).or_default(), mask(form.bytes()) << start);
            if stores && run.1 & covers != 0 {
                *run = Default::default();
            }
            run.0.push(index);
            run.1 |= covers;
            if run.1 == mask(bytes) {
                self.try_group(&std::mem::take(run).0, bytes);
            }
        }
    }

    fn try_group(&mut self, members: &[usize], bytes: u32) {
        let accesses = self.accesses;
        let is_store = accesses[members[0]].form.is_store;
        let target = members[if is_store { members.len() - 1 } else { 0 }];
        let mut reasons = Vec::new();
        for &member in members {
            reasons.push(Reason::Given(accesses[member].address.assumes));
            let passed = member.min(target) + 1..member.max(target);
            for (index, other) in accesses.iter().enumerate() {
                if (is_store || other.form.is_store)
                    && passed.contains(&self.moved_to[index].unwrap_or(index))
                    && !members.contains(&index)
                {
                    let Some(reason) = self.commute(&accesses[member], other) else { return };
                    reasons.push(reason);
                }
            }
        }
        for reason in reasons {
            match reason {
                Reason::Given(pointers) => self.plan.assumes |= pointers,
                Reason::Apart(a, b) if self.plan.apart.contains(&(a, b)) => {}
                Reason::Apart(a, b) => self.plan.apart.push((a, b)),
            }
        }
        members.iter().for_each(|&member| self.moved_to[member] = Some(target));
        let members = members.iter().map(|&index| &accesses[index]);
        let members =
            members.map(|it| Member { step: it.step, form: it.form, start: start_in(it, bytes) });
        self.plan.groups.push(Group { bytes, members: members.collect() });
    }

    fn commute(&self, a: &Access<'_>, b: &Access<'_>) -> Option<Reason> {
        if a.address.terms == b.address.terms {
            let distance = b.address.constant.wrapping_sub(a.address.constant) as i64;
            let apart = distance >= a.form.bytes().into() || distance <= -i64::from(b.form.bytes());
            return apart.then_some(Reason::Given(a.address.assumes | b.address.assumes));
        }
        match (a.origin, b.origin, self.knowledge) {
            _ if a.form.is_read_only() || b.form.is_read_only() => Some(Reason::Given(0)),
            (Origin::Argument(a), Origin::Argument(b), Knowledge::AtLaunch) if a != b => {
                Some(Reason::Apart(a.min(b), a.max(b)))
            }
            _ => None,
        }
    }
}

/// Where the access starts in the aligned range of `bytes` that holds it.
fn start_in(access: &Access<'_>, bytes: u32) -> u32 {
    (access.address.constant % u64::from(bytes)) as u32
}
