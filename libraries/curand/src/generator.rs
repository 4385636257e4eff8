//! Generators, for the device's memory and for the host's.

use std::sync::{Arc, Mutex, PoisonError};

use gantry_library::{Binding, Cause, Handle, Handles, Out, Result, Stream, refuse, unsupported};

use crate::distributions::{Distribution, Element};
use crate::sequence::{Kind, Sequence, Start};

pub const TYPE_ERROR: Cause = Cause::Code(103);
const LENGTH_NOT_MULTIPLE: Cause = Cause::Code(105);

pub static GENERATORS: Handles<Mutex<Generator>> = Handles::new("cuRAND generator");

#[derive(Clone)]
pub struct Generator {
    /// `None` for one of the host's.
    binding: Option<Binding>,
    start: Start,
    /// How many numbers have been asked for since the last whole turn.
    spare: u64,
    /// It moves on when the work runs, so each launch of a graph has new numbers.
    sequence: Arc<Mutex<Option<Sequence>>>,
}

pub fn create(generator: Out<Handle>, number: i32, is_for_host: bool) -> Result {
    let kind = match number {
        100 | 101 => Kind::Xorwow,
        121 => Kind::Mrg,
        161 => Kind::Philox,
        141 | 142 | 200..=204 => unsupported!(
            "gantry's cuRAND has XORWOW, MRG32k3a and Philox, but no Mersenne twister and no Sobol"
        ),
        _ => refuse!(TYPE_ERROR, "{number} is no `curandRngType_t`"),
    };
    let binding = (!is_for_host).then(Binding::new).transpose()?;
    let start = Start { kind, seed: 0, offset: 0, is_legacy: false };
    let made = Generator { binding, start, spare: 0, sequence: Arc::default() };
    generator.set("generator", GENERATORS.add(Mutex::new(made)))
}

pub fn set_stream(generator: Handle, stream: Stream) -> Result {
    GENERATORS.with(generator, |it| it.binding.iter_mut().for_each(|it| it.stream = stream))
}

impl Generator {
    /// Lines the subsequences up again at the offset.
    fn line_up(&mut self) {
        if self.start.offset == 0 {
            self.start.offset = self.spare;
        }
        self.spare = self.start.offset % self.start.kind.turn();
        self.sequence = Arc::default();
    }

    /// cuRAND counts whole turns into the offset, although it takes Philox's as numbers.
    fn advance(&mut self, items: u64) {
        let (all, turn) = (self.spare.saturating_add(items), self.start.kind.turn());
        (self.start.offset, self.spare) = (self.start.offset.wrapping_add(all / turn), all % turn);
    }
}

pub fn set_offset(generator: Handle, offset: u64) -> Result {
    GENERATORS.with(generator, |it| {
        (it.start.offset, it.spare) = (offset, 0);
        it.line_up();
    })
}

pub fn reseed(generator: Handle) -> Result {
    GENERATORS.with(generator, Generator::line_up)
}

/// A setting that has the value already changes nothing.
pub fn restart(generator: Handle, change: impl FnOnce(&mut Start)) -> Result {
    let is_changed = GENERATORS.with(generator, |it| {
        let before = it.start;
        change(&mut it.start);
        it.start != before
    })?;
    if is_changed { reseed(generator) } else { Ok(()) }
}

pub fn set_ordering(generator: Handle, ordering: i32) -> Result {
    let (kind, is_on_device) =
        GENERATORS.with(generator, |it| (it.start.kind, it.binding.is_some()))?;
    match ordering {
        100 | 101 | 103 => {}
        102 if kind == Kind::Xorwow => {
            unsupported!("gantry's cuRAND lacks `CURAND_ORDERING_PSEUDO_SEEDED`")
        }
        // The dynamic ordering promises no particular numbers.
        104 if is_on_device => {}
        _ => refuse!("{ordering} is no ordering of this generator"),
    }
    restart(generator, |it| it.is_legacy = ordering == 103)
}

pub fn generate<T: Element>(
    generator: Handle,
    output: Out<T>,
    count: usize,
    distribution: Distribution,
) -> Result {
    let Generator { binding, start, sequence, .. } = GENERATORS.with(generator, |it| it.clone())?;
    let group = if start.kind == Kind::Philox { 1 } else { distribution.group() };
    if !count.is_multiple_of(group) {
        refuse!(LENGTH_NOT_MULTIPLE, "normal numbers come in pairs, and `n` is {count}");
    }
    // cuRAND stores a pair at once.
    let align = (group * size_of::<T>()) as u64;
    if binding.is_some() && !output.address().0.is_multiple_of(align) {
        refuse!(Cause::Execution, "`outputPtr` must be aligned to {align} bytes");
    }
    GENERATORS.with(generator, |it| it.advance((count / group) as u64))?;
    let fill = move |values: &mut [T]| {
        let mut sequence = sequence.lock().unwrap_or_else(PoisonError::into_inner);
        sequence.get_or_insert_with(|| Sequence::new(start)).fill(distribution, values);
    };
    let Some(binding) = binding else {
        let mut some = [T::nearest(0.0); 1024];
        return (0..count).step_by(some.len()).try_for_each(|first| {
            let some = &mut some[..(count - first).min(1024)];
            fill(some);
            output.offset(first).set_array("outputPtr", some)
        });
    };
    let address = output.address();
    binding.checked()?.stream.submit(move |run| run.write("outputPtr", address, count).map(&fill))
}
