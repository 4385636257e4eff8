//! Where values are defined, and where they are still needed. Values may be assigned many times.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Cfg;
use crate::ir::{Block, Function, Set, Terminator, Value};

type Blocks = SmallVec<[Block; 2]>;

pub struct Liveness {
    /// The blocks that assign each value.
    pub definitions: SecondaryMap<Value, Blocks>,
    /// The values that some block reads before assigning them.
    pub travelling: Vec<Value>,
    readers: SecondaryMap<Value, Blocks>,
}

impl Liveness {
    /// A `Return` reads `returned`.
    pub fn new(f: &Function, cfg: &Cfg, returned: &[Value]) -> Self {
        let mut this = Self {
            definitions: SecondaryMap::new(),
            travelling: Vec::new(),
            readers: SecondaryMap::new(),
        };
        for &block in &cfg.blocks {
            let data = &f.blocks[block];
            this.define(&data.params, block);
            for inst in &data.insts {
                this.read(f, inst.args.iter().copied(), block);
                this.define(&inst.results, block);
            }
            this.read(f, data.end.uses(), block);
            if matches!(data.end, Terminator::Return) {
                this.read(f, returned.iter().copied(), block);
            }
        }
        this
    }

    fn define(&mut self, values: &[Value], block: Block) {
        for &value in values {
            if self.definitions[value].last() != Some(&block) {
                self.definitions[value].push(block);
            }
        }
    }

    fn read(&mut self, f: &Function, values: impl Iterator<Item = Value>, block: Block) {
        for value in values.filter(|&value| !f.is_constant(value)) {
            let readers = &mut self.readers[value];
            if self.definitions[value].last() != Some(&block) && readers.last() != Some(&block) {
                if readers.is_empty() {
                    self.travelling.push(value);
                }
                readers.push(block);
            }
        }
    }

    /// The blocks that read `value` before assigning it.
    pub fn readers(&self, value: Value) -> &[Block] {
        &self.readers[value]
    }

    /// The blocks at whose start `value` is needed.
    pub fn live_in(&self, cfg: &Cfg, value: Value) -> Set<Block> {
        let assigning: Set<Block> = self.definitions[value].iter().copied().collect();
        let mut work = self.readers[value].to_vec();
        let mut live: Set<Block> = work.iter().copied().collect();
        while let Some(block) = work.pop() {
            let preds = cfg.preds[block].iter().copied();
            work.extend(preds.filter(|&pred| !assigning.contains(pred) && live.insert(pred)));
        }
        live
    }
}
