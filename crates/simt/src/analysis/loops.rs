//! The natural loops of a reducible function.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::Cfg;
use crate::ir::Block;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    pub header: Block,
    /// The blocks that jump back to the header.
    pub latches: Vec<Block>,
    pub parent: Option<Loop>,
}

pub struct Loops {
    /// Inner loops come before the loops around them.
    pub all: PrimaryMap<Loop, LoopData>,
    pub innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Self { all: PrimaryMap::new(), innermost: SecondaryMap::new() };
        for &header in cfg.blocks.iter().rev() {
            let preds = cfg.preds[header].iter().copied();
            let latches: Vec<Block> = preds.filter(|&pred| cfg.dominates(header, pred)).collect();
            if latches.is_empty() {
                continue;
            }
            let mut work = latches.clone();
            let this = loops.all.push(LoopData { header, latches, parent: None });
            loops.innermost[header] = Some(this);
            while let Some(block) = work.pop() {
                match loops.around(block).last() {
                    None => {
                        loops.innermost[block] = Some(this);
                        work.extend(&cfg.preds[block]);
                    }
                    Some(inner) if inner != this => {
                        loops.all[inner].parent = Some(this);
                        work.extend(&cfg.preds[loops.all[inner].header]);
                    }
                    Some(_) => {}
                }
            }
        }
        loops
    }

    /// The loops that hold `block`, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.innermost[block], |&inner| self.all[inner].parent)
    }

    pub fn contains(&self, this: Loop, block: Block) -> bool {
        self.around(block).any(|around| around == this)
    }

    /// Whether `to` lies in every loop that `from` lies in.
    pub fn stays_inside(&self, from: Block, to: Block) -> bool {
        self.innermost[from].is_none_or(|inner| self.contains(inner, to))
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block].is_some_and(|inner| self.all[inner].header == block)
    }
}
