//! The accesses that need no test where they are made.
//!
//! One that is an offset from a [`Pointer`] is vouched for by the launch, and unmapped guards
//! catch an offset that is far wrong. One in shared memory may be right whatever the threads do.

use super::{Group, access_of};
use crate::analysis::{AtMost, Facts, Origin, Zeros};
use crate::ir::{Block, Function, Inst, Space, Value};
use crate::options::{Options, Trust};
use crate::runtime::reach::{Action, Pointer, Source, shared_limit};

pub struct Proofs {
    zeros: Facts<Zeros>,
    bounds: Facts<AtMost>,
    origins: Option<Facts<Origin>>,
    shared_limit: u32,
    pub pointers: Vec<Pointer>,
}

impl Proofs {
    pub fn new(
        f: &Function,
        blocks: &[Block],
        static_shared_bytes: u32,
        options: &Options,
    ) -> Self {
        let zeros = Zeros::find(f);
        let mut this = Self {
            origins: (options.trust > Trust::Nothing && !options.check)
                .then(|| Origin::find(f, &zeros)),
            zeros,
            bounds: AtMost::find(f, options.block),
            shared_limit: shared_limit(static_shared_bytes),
            pointers: Vec::new(),
        };
        for inst in blocks.iter().flat_map(|&block| &f.blocks[block].insts) {
            let Some(((_, touch), source)) = access_of(f, inst).zip(this.source(f, inst)) else {
                continue;
            };
            let index = this.index_of(source).unwrap_or_else(|| {
                this.pointers.push(Pointer { source, align: 1, is_written: false });
                this.pointers.len() - 1
            });
            let pointer = &mut this.pointers[index];
            pointer.align = pointer.align.max(touch.align);
            pointer.is_written |= touch.action != Action::Read;
        }
        this
    }

    fn index_of(&self, source: Source) -> Option<usize> {
        self.pointers.iter().position(|pointer| pointer.source == source)
    }

    /// The pointer that an access is an aligned offset from.
    fn source(&self, f: &Function, inst: &Inst) -> Option<Source> {
        let (_, touch) = access_of(f, inst)?;
        match self.origins.as_ref()?.of(f, inst.args[0]) {
            Origin::Offset(source, zeros) if zeros.is_multiple_of(touch.align) => Some(source),
            _ => None,
        }
    }

    /// The index of the pointer that an access or a hint is an offset from.
    pub fn pointer(&self, f: &Function, inst: &Inst) -> Option<usize> {
        let source = match self.origins.as_ref()?.of(f, inst.args[0]) {
            Origin::Offset(source, _) if access_of(f, inst).is_none() => source,
            _ => self.source(f, inst)?,
        };
        self.index_of(source)
    }

    pub fn is_aligned(&self, f: &Function, group: &Group) -> bool {
        let first = group.touches[0];
        self.zeros.of(f, group.root).is_multiple_of(first.align)
            && first.distance % i32::from(first.align) == 0
    }

    /// A bound on a value that is never negative, and always a multiple of `unit`.
    pub fn greatest_multiple(&self, f: &Function, value: Value, unit: u32) -> Option<u32> {
        self.bounds.of(f, value).0.filter(|_| self.zeros.of(f, value).is_multiple_of(unit as u8))
    }

    pub fn needs_no_test(&self, f: &Function, inst: &Inst) -> bool {
        match access_of(f, inst) {
            Some((Space::Shared, touch)) => {
                let last = self.bounds.of(f, inst.args[0]).0;
                last.is_some_and(|last| last + u32::from(touch.bytes) <= self.shared_limit)
                    && self.zeros.of(f, inst.args[0]).is_multiple_of(touch.align)
            }
            Some((Space::Local, _)) => true,
            _ => self.source(f, inst).is_some(),
        }
    }
}
