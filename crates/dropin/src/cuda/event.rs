//! Events.

use std::sync::Arc;

use gantry::raw::{self, Queue};

use super::check_flags;
use super::context::Current;
use crate::edge::{Handle, Id, Out, Result, object, refuse};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// Asks a capture for a node that records or waits, rather than for a dependency.
const EXTERNAL: u32 = 1;

pub struct Event(pub Arc<raw::Event>);
object!(Event, Event);

pub fn create(out: Out<Id>, flags: u32, context: Current) -> Result<()> {
    check_flags(flags, 7)?;
    let timed = flags & DISABLE_TIMING == 0;
    if timed && flags & INTERPROCESS != 0 {
        refuse!("an event for other processes must have timing disabled");
    }
    out.set(Handle::new(Event(context.core.create_event(timed)?)).id)
}

/// The handle of an event, or null if the program has destroyed it.
pub fn handle_of(event: &Arc<raw::Event>) -> Id {
    Handle::search(|it: &Event| Arc::ptr_eq(&it.0, event)).map_or(Id::NULL, |found| found.id)
}

pub fn record(event: &Event, stream: &Queue, flags: u32) -> Result<()> {
    check_flags(flags, EXTERNAL.into())?;
    Ok(if flags == EXTERNAL { stream.record_external(&event.0) } else { stream.record(&event.0) }?)
}

pub fn wait(stream: &Queue, event: &Event, flags: u32) -> Result<()> {
    check_flags(flags, EXTERNAL.into())?;
    Ok(if flags == EXTERNAL { stream.wait_external(&event.0) } else { stream.wait(&event.0) }?)
}

pub fn elapsed(out: Out<f32>, start: &Event, end: &Event) -> Result<()> {
    out.set(end.0.milliseconds_since(&start.0)?)
}
