//! Finds the records whose elements are all treated alike, from their load to their store.
//!
//! Such records need no transposing. The value of element `j` holds the `j`th *slice* of the gang's
//! records as they lie in memory instead, and the same arithmetic gives the same bytes. The two
//! halves of a word are slices in the same way.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Demand, Shape, Strides, View};
use crate::ir::{Block, Inst, IntOp, Op, Type, Value};

/// One of `count` equal parts of a gang's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub index: u32,
    pub count: u32,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Its own definition.
    Itself,
    /// The first or second half of this value's bytes.
    Half(Value),
    /// These two, end to end.
    Halves([Value; 2]),
}

impl Slice {
    /// For each of its lanes, the thread whose element that holds.
    pub fn owners(self, width: u32) -> impl ExactSizeIterator<Item = u32> + Clone {
        (0..width).map(move |lane| (self.index * width + lane) / self.count)
    }
}

#[derive(Default)]
pub struct Slices(FxHashMap<Value, Slice>);

/// The values of a record's elements.
type Record = SmallVec<[Value; 8]>;

impl Slices {
    pub fn new(view: &View<'_>, strides: &Strides, demand: &Demand) -> Self {
        let mut kernel = Kernel::new(view, strides);
        let insts = |&block: &Block| view.f.blocks[block].insts.iter().map(move |it| (block, it));
        // A few lanes move their records one by one.
        let shared = view
            .order
            .blocks
            .iter()
            .flat_map(insts)
            .filter(|&(block, inst)| demand.few(block).is_none() && kernel.moves_records(inst));
        let (stores, loads): (Vec<&Inst>, _) =
            shared.map(|it| it.1).partition(|inst| inst.results.is_empty());
        kernel.loads = loads.into_iter().map(|inst| (inst.results[0], inst)).collect();
        let search = |store: &Inst| {
            [true, false]
                .into_iter()
                .find_map(|halves| Search::run(&kernel, &store.args[1..], halves))
        };
        Self(stores.into_iter().filter_map(search).flatten().collect())
    }

    pub fn of(&self, value: Value) -> Option<Slice> {
        self.0.get(&value).copied()
    }
}

struct Kernel<'a> {
    view: &'a View<'a>,
    strides: &'a Strides,
    uses: SecondaryMap<Value, u32>,
    params: SecondaryMap<Value, Option<(Block, usize)>>,
    /// By their first result.
    loads: FxHashMap<Value, &'a Inst>,
}

impl<'a> Kernel<'a> {
    fn new(view: &'a View<'a>, strides: &'a Strides) -> Self {
        let (mut uses, mut params) = (SecondaryMap::new(), SecondaryMap::new());
        for &block in &view.order.blocks {
            let data = &view.f.blocks[block];
            data.uses().for_each(|value| uses[value] += 1);
            data.params.iter().enumerate().for_each(|(at, &it)| params[it] = Some((block, at)));
        }
        Self { view, strides, uses, params, loads: FxHashMap::default() }
    }

    /// Whether it is a load or store of records that probably lie end to end.
    fn moves_records(&self, inst: &Inst) -> bool {
        let (access, elements) = match inst.op {
            Op::Load(access) => (access, &inst.results[..]),
            Op::Store(access) => (access, &inst.args[1..]),
            _ => return false,
        };
        let bytes = elements.len() as i64 * i64::from(self.view.f.ty(elements[0]).bytes());
        !access.volatile
            && elements.len().is_power_of_two()
            && self.strides.of(inst.args[0]) == Some(bytes)
    }

    fn operands(&self, op: Op, value: Value) -> Option<&[Value]> {
        self.view.definitions[value].filter(|inst| inst.op == op).map(|inst| &inst.args[..])
    }

    /// `x`, if all that `value` is for is to shift it by half a word.
    fn shifted(&self, shift: IntOp, value: Value) -> Option<Value> {
        let (f, args) = (self.view.f, self.operands(Op::Int(shift), value)?);
        (self.uses[value] == 1 && f.constant(args[1]) == Some(16)).then_some(args[0])
    }

    /// The word that these are the halves of.
    fn word_of(&self, halves: &[Value]) -> Option<Value> {
        let [low, high] = [0, 1].map(|it| Some(self.operands(Op::Truncate, *halves.get(it)?)?[0]));
        let word =
            self.shifted(IntOp::Shr { signed: false }, high?).filter(|&it| Some(it) == low)?;
        ([halves[0], word].map(|it| self.view.f.ty(it)) == [Type::I16, Type::I32]).then_some(word)
    }

    /// The halves that a word is made of.
    fn halves_of(&self, word: Value) -> Option<[Value; 2]> {
        let (f, &[a, b]) = (self.view.f, self.operands(Op::Int(IntOp::Or), word)?) else {
            return None;
        };
        let half = |wide: Value| {
            let half = self.operands(Op::Extend { signed: false }, wide)?[0];
            (self.uses[wide] == 1 && f.ty(half) == Type::I16).then_some(half)
        };
        let both = |(low, high)| Some([half(low)?, half(self.shifted(IntOp::Shl, high)?)?]);
        [(a, b), (b, a)].into_iter().find_map(both).filter(|_| f.ty(word) == Type::I32)
    }
}

/// Goes back from one store.
struct Search<'a> {
    kernel: &'a Kernel<'a>,
    splits_words: bool,
    found: FxHashMap<Value, Slice>,
    /// How many uses of each value take it as a slice.
    uses: FxHashMap<Value, u32>,
    records: Vec<Record>,
    /// How many of the records have been traced to their operands.
    traced: usize,
}

impl<'a> Search<'a> {
    fn run(
        kernel: &'a Kernel<'a>,
        stored: &[Value],
        splits_words: bool,
    ) -> Option<FxHashMap<Value, Slice>> {
        let (found, uses) = Default::default();
        let mut this = Self { kernel, splits_words, found, uses, records: Vec::new(), traced: 0 };
        let gains = stored.len() > 1 || (splits_words && kernel.halves_of(stored[0]).is_some());
        gains.then(|| this.add(stored.into(), 1))??;
        while let Some(record) = this.records.get(this.traced).cloned() {
            this.traced += 1;
            this.trace(&record)?;
        }
        // A single slice is the value as it always is, and anything may use that.
        this.found.retain(|_, it| it.count > 1 || it.source != Source::Itself);
        let is_own =
            |(&it, slice): (&Value, &Slice)| slice.count == 1 || this.uses[&it] == kernel.uses[it];
        this.found.iter().all(is_own).then_some(this.found)
    }

    /// Notes so many uses of a record. One value that stands for all elements stays as it is.
    fn add(&mut self, record: Record, uses: u32) -> Option<()> {
        let (view, count) = (self.kernel.view, record.len() as u32);
        if count > 1 && record.iter().all(|&it| it == record[0]) {
            return (self.traced > 0).then_some(());
        }
        record.iter().for_each(|&it| *self.uses.entry(it).or_default() += uses);
        if self.found.contains_key(&record[0]) {
            return self.records.contains(&record).then_some(());
        }
        for (&value, index) in record.iter().zip(0..) {
            let is_vector = view.flow.shape(view.f, value) == Shape::Varying;
            let earlier = self.found.insert(value, Slice { index, count, source: Source::Itself });
            (is_vector && earlier.is_none() && view.f.ty(value) == view.f.ty(record[0]))
                .then_some(())?;
        }
        self.records.push(record);
        Some(())
    }

    fn trace(&mut self, record: &[Value]) -> Option<()> {
        let kernel = self.kernel;
        if self.splits_words {
            let halves = record.iter().map(|&it| kernel.halves_of(it)).collect::<Option<Vec<_>>>();
            if let Some(halves) = halves {
                self.set_sources(record, halves.iter().map(|&it| Source::Halves(it)));
                return self.add(halves.into_iter().flatten().collect(), 1);
            }
            if let Some(words) =
                record.chunks(2).map(|it| kernel.word_of(it)).collect::<Option<Record>>()
            {
                self.set_sources(record, words.iter().flat_map(|&it| [Source::Half(it); 2]));
                let is_same = words.len() > 1 && words.iter().all(|&it| it == words[0]);
                return self.add(words, 2).filter(|()| !is_same);
            }
        }
        match (kernel.params[record[0]], kernel.loads.get(&record[0])) {
            _ if record.len() == 1 => Some(()),
            (Some((block, _)), _) => self.trace_params(record, block),
            (_, Some(load)) => (load.results[..] == *record).then_some(()),
            _ => self.trace_operation(record),
        }
    }

    fn set_sources(&mut self, record: &[Value], sources: impl Iterator<Item = Source>) {
        for (value, source) in record.iter().zip(sources) {
            self.found.entry(*value).and_modify(|slice| slice.source = source);
        }
    }

    fn trace_params(&mut self, record: &[Value], block: Block) -> Option<()> {
        let (kernel, f) = (self.kernel, self.kernel.view.f);
        let place = |&it: &Value| kernel.params[it].filter(|it| it.0 == block).map(|it| it.1);
        let places: Vec<usize> = record.iter().map(place).collect::<Option<_>>()?;
        let mut preds = kernel.view.order.cfg.preds[block].to_vec();
        preds.sort_unstable();
        preds.dedup();
        let edges = preds.into_iter().flat_map(|pred| f.blocks[pred].end.edges());
        for edge in edges.filter(|edge| edge.to == block) {
            self.add(places.iter().map(|&at| edge.args[at]).collect(), 1)?;
        }
        (f.ty(record[0]) != Type::I1).then_some(())
    }

    fn trace_operation(&mut self, record: &[Value]) -> Option<()> {
        let kernel = self.kernel;
        let op = kernel.view.definitions[record[0]]?.op;
        let operands: Vec<&[Value]> =
            record.iter().map(|&it| kernel.operands(op, it)).collect::<Option<_>>()?;
        (op.is_pure() && operands.iter().any(|&it| it != operands[0])).then_some(())?;
        (0..operands[0].len())
            .try_for_each(|at| self.add(operands.iter().map(|it| it[at]).collect(), 1))
    }
}
