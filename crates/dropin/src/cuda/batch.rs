//! Many copies in one call.

use super::check_flags;
use super::copy::{Direction, Submit};
use super::stream::Stream;
use super::structs::CopyAttributes;
use crate::edge::{Address, Array, Out, Result, refuse};

const READ_DURING_CALL: i32 = 2;
const OVERLAP_WITH_COMPUTE: u64 = 1;

/// The destinations, the sources, the sizes, and how many of each there are.
pub type Copies = (Array<Address>, Array<Address>, Array<u64>, usize);
/// The sets of attributes, the first copy that each applies to, and how many of each there are.
pub type Attributes = (Array<CopyAttributes>, Array<usize>, usize);

fn check(set: &CopyAttributes) -> Result<()> {
    if !(1..=3).contains(&set.srcAccessOrder) {
        refuse!("there is no order of access {}", set.srcAccessOrder);
    }
    for hint in [set.srcLocHint, set.dstLocHint].into_iter().filter(|hint| hint.r#type != 0) {
        hint.device()?;
    }
    check_flags(set.flags, OVERLAP_WITH_COMPUTE)
}

/// CUDA 12 has `culprit`, for the index of a copy that fails.
pub fn copy(
    (to, from, sizes, count): Copies,
    (attributes, starts, sets): Attributes,
    culprit: Option<Out<usize>>,
    stream: &Stream,
) -> Result<()> {
    Out::offer(&culprit, usize::MAX);
    if stream.order().is_none() {
        refuse!("a batch of copies cannot go into the legacy default stream");
    }
    if sets > count {
        refuse!("there are {sets} sets of attributes for {count} copies");
    }
    // SAFETY: the caller passes that many.
    let starts: Vec<_> = unsafe { starts.read(sets) }?.chain([count]).collect();
    if sets == 0 || starts[0] != 0 || !starts.is_sorted_by(|earlier, later| earlier < later) {
        refuse!("the attributes' first copies must rise from 0, and stay below {count}");
    }
    // SAFETY: the caller passes that many.
    let sets: Vec<_> = unsafe { attributes.read(sets) }?.collect();
    sets.iter().try_for_each(check)?;
    // SAFETY: the caller passes that many.
    let copies = unsafe { to.read(count) }?
        .zip(unsafe { from.read(count) }?)
        .zip(unsafe { sizes.read(count) }?);
    for (index, ((to, from), bytes)) in copies.enumerate() {
        let copy = || match bytes {
            0 => refuse!("copy {index} of the batch has no bytes"),
            _ => stream.copy(Direction::INFERRED.linear(to, from, bytes)),
        };
        let outcome = copy();
        outcome.inspect_err(|_| Out::offer(&culprit, index))?;
    }
    if sets.iter().any(|set| set.srcAccessOrder == READ_DURING_CALL) {
        stream.synchronize()?;
    }
    Ok(())
}
