//! Joins a thread's accesses to adjacent elements, where the lanes' addresses lie apart.
//!
//! One load for each lane and a transposition cost far less than one gather for each element.
//! Accesses pass those of another pointer if the launch vouches that the two are apart.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::{Order, Origin, Strides, Zeros};
use crate::ir::{Access, Function, Inst, IntOp, Op, Space, Type, Value};
use crate::runtime::reach::Source;

/// The most elements in one access.
const LONGEST: usize = 4;
/// The most records that are put together at one time, which keeps long blocks linear.
const OPEN: usize = 32;

/// What stands where one instruction stood.
type Replacement = SmallVec<[Inst; 1]>;

/// An access to one element at `root + offset`.
#[derive(Clone, Copy)]
struct Member {
    offset: i64,
    /// Its place in its block.
    index: usize,
}

/// Accesses of one kind at constant distances from one root.
struct Record {
    key: (Op, Value, Type),
    source: Option<Source>,
    members: Vec<Member>,
    /// The places and sources of the accesses that it conflicts with unless they are apart.
    passed: Vec<(usize, Source)>,
}

/// Returns the sources that it has taken to be apart, if it `may_assume` so.
pub fn run(
    f: &mut Function,
    order: &Order,
    strides: &Strides,
    may_assume: bool,
) -> Vec<[Source; 2]> {
    let origins = may_assume.then(|| Origin::find(f, &Zeros::find(f)));
    let (mut sums, mut apart) = (FxHashMap::default(), Vec::new());
    for &block in &order.blocks {
        let source = |inst: &Inst| match inst.op {
            Op::Load(access) | Op::Store(access)
                if !access.volatile && access.space == Space::Global =>
            {
                let Origin::Offset(source, _) = origins.as_ref()?.of(f, inst.args[0]) else {
                    return None;
                };
                Some(source)
            }
            _ => None,
        };
        let records = find(f, &f.blocks[block].insts, &mut sums, source);
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut insts: Vec<Replacement> = insts.into_iter().map(|inst| smallvec![inst]).collect();
        for record in records {
            let Some(moved) = join_all(f, &mut insts, &record, strides) else { continue };
            let others = record.passed.iter().filter(|it| moved.contains(&it.0));
            for pair in others.filter_map(|it| Some([record.source?, it.1])) {
                if !apart.contains(&pair) {
                    apart.push(pair);
                }
            }
        }
        f.blocks[block].insts = insts.into_iter().flatten().collect();
    }
    apart
}

/// `sums` has the values that are another plus a constant.
fn find(
    f: &Function,
    insts: &[Inst],
    sums: &mut FxHashMap<Value, (Value, i64)>,
    source_of: impl Fn(&Inst) -> Option<Source>,
) -> Vec<Record> {
    let (mut open, mut closed): (Vec<Record>, _) = (Vec::new(), Vec::new());
    for (index, inst) in insts.iter().enumerate() {
        if let (Op::Int(IntOp::Add), &[x, c]) = (inst.op, &inst.args[..])
            && let Some(constant) = f.constant(c)
        {
            sums.insert(inst.results[0], (x, f.ty(c).signed(constant)));
        }
        let place = element(inst).map(|element| {
            let (root, offset) = sums.get(&inst.args[0]).copied().unwrap_or((inst.args[0], 0));
            ((inst.op, root, f.ty(element)), Member { offset, index })
        });
        let (is_own, source) =
            (|it: &Record| place.is_some_and(|(own, _)| own == it.key), source_of(inst));
        let must_close = |it: &mut Record| match it.source.zip(source) {
            _ if is_own(it) || !conflicts(it.key.0, inst.op) => false,
            Some((own, other)) if own != other => {
                it.passed.push((index, other));
                false
            }
            _ => true,
        };
        closed.extend(open.extract_if(.., must_close));
        if open.len() > OPEN {
            closed.push(open.remove(0));
        }
        match (place, open.iter_mut().find(|it| is_own(it))) {
            (Some((_, member)), Some(record)) => record.members.push(member),
            (Some((key, member)), None) => {
                open.push(Record { key, source, members: vec![member], passed: Vec::new() });
            }
            (None, _) => {}
        }
    }
    closed.extend(open);
    closed
}

/// Returns the places that the record's accesses lie between, if it has changed any.
fn join_all(
    f: &mut Function,
    insts: &mut [Replacement],
    record: &Record,
    strides: &Strides,
) -> Option<Range<usize>> {
    let ((op, root, ty), mut members) = (record.key, record.members.clone());
    let (size, places) =
        (i64::from(ty.bytes()), members[0].index..members[members.len() - 1].index);
    members.sort_by_key(|member| member.offset);
    let overlap = members.windows(2).any(|it| it[1].offset.abs_diff(it[0].offset) < size as u64);
    if overlap && matches!(op, Op::Store(_)) {
        // Only the last of a running sum's stores can be seen.
        let (last, earlier) = members.split_last().filter(|it| it.0.offset == members[0].offset)?;
        debug_assert_eq!(last.index, places.end);
        earlier.iter().for_each(|it| insts[it.index].clear());
        return Some(places);
    }
    let mut changed = false;
    let runs = members.chunk_by(|a, b| a.offset.wrapping_add(size) == b.offset);
    for run in runs.flat_map(|run| run.chunks(LONGEST)).filter(|run| run.len() > 1) {
        let bytes = size.unsigned_abs() * run.len() as u64;
        if strides.of(root).is_none_or(|stride| stride.unsigned_abs() >= bytes) {
            join(f, insts, root, run);
            changed = true;
        }
    }
    changed.then_some(places)
}

/// Loads meet at the first of them, and stores at the last.
fn join(f: &mut Function, insts: &mut [Replacement], root: Value, run: &[Member]) {
    let address = f.new_like(root);
    let parts: Vec<Inst> = run.iter().filter_map(|member| insts[member.index].pop()).collect();
    let stored = parts.iter().flat_map(|part| part.args[1..].iter().copied());
    let joined = Inst {
        args: std::iter::once(address).chain(stored).collect(),
        results: parts.iter().flat_map(|part| part.results.iter().copied()).collect(),
        ..parts[0]
    };
    let places = run.iter().map(|member| member.index);
    let place = if joined.results.is_empty() { places.max() } else { places.min() };
    let args = smallvec![root, f.int(f.ty(root), run[0].offset as u64)];
    let sum = Inst { op: Op::Int(IntOp::Add), args, results: smallvec![address], offset: 0 };
    insts[place.expect("a run has members")] = smallvec![sum, joined];
}

/// The one element that a plain access moves.
fn element(inst: &Inst) -> Option<Value> {
    match (inst.op, &inst.args[..], &inst.results[..]) {
        (Op::Load(access), [_], &[element]) | (Op::Store(access), &[_, element], []) => {
            (!access.volatile).then_some(element)
        }
        _ => None,
    }
}

/// Whether the access `moved` must keep its order with `other`.
fn conflicts(moved: Op, other: Op) -> bool {
    let overlap = |a: Access, b: Access| {
        b.volatile || a.space == b.space || [a.space, b.space].contains(&Space::Generic)
    };
    match (moved, other) {
        (Op::Load(_), Op::Load(other)) => other.volatile,
        (Op::Load(own) | Op::Store(own), Op::Load(other) | Op::Store(other)) => overlap(own, other),
        (_, Op::Prefetch | Op::TrapIf(_) | Op::Save(_) | Op::Restore(_)) => false,
        (_, Op::Count(_) | Op::Measure(_)) => false,
        _ => !other.is_pure(),
    }
}
