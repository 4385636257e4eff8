//! Which instructions always run together, although branches lie between them.
//!
//! Each branch spans the steps between itself and its target. If the same branches span two steps,
//! none leads into or out of the code between them. The second is then reached only by way of the
//! first, and always, unless the thread ends on the way.

use std::collections::BTreeSet;

use gantry_ptx::{Name, Operand};
use rustc_hash::FxHashMap;

use super::steps::Step;

/// The work is quadratic in the branches, so a kernel with more is left alone.
const MOST_BRANCHES: usize = 4096;

/// For each step, a number that stands for the branches that span it. `labels` has each label with
/// the index of the step after it.
pub fn number(steps: &[Step<'_>], labels: &[(&Name, usize)]) -> Option<Vec<usize>> {
    // Taking a branch to lead to every label of that name, in any scope, only makes regions smaller.
    let mut places: FxHashMap<&Name, Vec<usize>> = FxHashMap::default();
    labels.iter().for_each(|&(name, place)| places.entry(name).or_default().push(place));
    let anywhere: Vec<_> = labels.iter().map(|&(_, place)| place).collect();

    // Before each step, the branches whose span starts or ends there.
    let (mut ends, mut branches) = (vec![Vec::new(); steps.len() + 1], 0);
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.is_branch()) {
        let targets = match &step.instruction.operands[..] {
            [Operand::Name(label)] => places.get(label).unwrap_or(&anywhere),
            _ => &anywhere,
        };
        for &target in targets {
            ends[index + 1].push(branches);
            ends[target].push(branches);
            branches += 1;
        }
        if branches > MOST_BRANCHES {
            return None;
        }
    }

    let (mut spanning, mut numbers, mut current) = (BTreeSet::new(), FxHashMap::default(), 0);
    numbers.insert(Vec::new(), current);
    let region = |ends: &Vec<usize>| {
        for branch in ends {
            _ = spanning.remove(branch) || spanning.insert(*branch);
        }
        if !ends.is_empty() {
            let next = numbers.len();
            current =
                *numbers.entry(spanning.iter().map(|&it| it as u16).collect()).or_insert(next);
        }
        current
    };
    Some(ends[..steps.len()].iter().map(region).collect())
}

/// Tells, during one pass over the text, which earlier results still hold.
///
/// The text is cut into pieces at branches and labels. What a piece computed holds for as long as
/// the present piece can be reached only through it.
#[derive(Default)]
pub struct Dominators {
    /// Of each piece so far, whether a later one is known to bypass it.
    is_bypassed: Vec<bool>,
    /// The pieces that are not, in order.
    remaining: Vec<usize>,
    /// No piece before this one counts.
    floor: usize,
    /// For each region, its last piece and the floor there.
    last: FxHashMap<usize, (usize, usize)>,
}

impl Dominators {
    /// Starts a piece, after a label or else after a branch.
    pub fn start_piece(&mut self, region: usize, follows_label: bool) {
        let piece = self.is_bypassed.len();
        match self.last.get(&region) {
            Some(&(earlier, floor)) if !self.is_bypassed[earlier] => {
                while let Some(between) = self.remaining.pop_if(|it| *it > earlier) {
                    self.is_bypassed[between] = true;
                }
                self.floor = floor;
            }
            _ if follows_label => self.floor = piece,
            _ => {}
        }
        self.is_bypassed.push(false);
        self.remaining.push(piece);
        self.last.insert(region, (piece, self.floor));
    }

    pub fn present(&self) -> usize {
        self.is_bypassed.len() - 1
    }

    pub fn still_holds(&self, piece: usize) -> bool {
        piece >= self.floor && !self.is_bypassed[piece]
    }
}
