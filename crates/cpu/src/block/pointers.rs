//! Vouches for a launch's pointers once, so that its code need not test each access.

use std::sync::Arc;

use gantry_device::{Launch, Result};
use gantry_simt::Trust;
use gantry_simt::runtime::reach::{MOST_TRUSTED_THREADS, Pointer, Source, Target};
use smallvec::SmallVec;

use crate::code::Code;
use crate::context::Scope;

/// One for each of the layout's pointers.
pub type Targets = SmallVec<[Target; 6]>;

/// The variant of `code` that trusts no more than holds for a launch.
pub fn variant_for(
    mut code: Arc<Code>,
    launch: &Launch<'_>,
    scope: &Scope,
) -> Result<(Arc<Code>, Targets)> {
    let threads = u64::from(launch.grid.x) * u64::from(launch.block.x);
    if threads > MOST_TRUSTED_THREADS.into() {
        code = code.trusting(Trust::Nothing)?;
    }
    loop {
        code = code.for_launch();
        match targets(&code, launch.arguments, scope) {
            Ok(targets) => return Ok((code, targets)),
            Err(trust) => code = code.trusting(trust)?,
        }
    }
}

/// Fails with what can be trusted, if the code counts on more. That is no error: the kernel may
/// never make an access that would be refused.
pub fn targets(
    code: &Code,
    arguments: &[u8],
    scope: &Scope,
) -> std::result::Result<Targets, Trust> {
    let target = |&Pointer { source, align, is_written }: &Pointer| {
        let address = value(code, arguments, source)?;
        // Optional arguments are common, and the processor faults on them as a GPU does.
        if address == 0 {
            return Some(Target::default());
        }
        let shift = code.program.process.map.shift_for(&code.program.owner, address, is_written);
        let shift = shift.filter(|_| address.is_multiple_of(align.into()))?;
        let allocation = code.layout.bounds_hints.then(|| scope.block_around(address)).flatten();
        let end = allocation.map_or(u64::MAX, |it| it.end + shift);
        Some(Target { shift, end })
    };
    let targets = code.layout.pointers.iter().map(target).collect::<Option<_>>();
    let targets = targets.ok_or(Trust::Nothing)?;
    let all_apart = code.layout.apart.iter().all(|&it| are_apart(code, arguments, scope, it));
    if all_apart { Ok(targets) } else { Err(Trust::Reach) }
}

/// Whether two sources surely lead into different allocations.
pub fn are_apart(code: &Code, arguments: &[u8], scope: &Scope, pair: [Source; 2]) -> bool {
    let allocation = |source| match value(code, arguments, source)? {
        address if address == 0 || matches!(source, Source::Symbol(_)) => Some(address),
        address => scope.block_around(address).map(|it| it.start),
    };
    matches!(pair.map(allocation), [Some(a), Some(b)] if a != b)
}

pub fn value(code: &Code, arguments: &[u8], source: Source) -> Option<u64> {
    match source {
        Source::Symbol(index) => Some(code.symbols[index as usize]),
        Source::Argument(offset) => {
            Some(u64::from_le_bytes(*arguments.get(offset as usize..)?.first_chunk()?))
        }
    }
}
