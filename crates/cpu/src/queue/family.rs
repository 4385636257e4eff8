//! The work that a running grid queues. The grid is complete only when all of that is.
//!
//! CUDA promises a grid no concurrency among its children, so one stream runs them in the order of
//! their launches. That keeps every order that streams and events can ask for.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::stream::{Operation, Position, Stream};
use crate::context::Scope;

use crate::services::Belongings;
use crate::sys::lock;

/// The families of a context's running grids, by `%gridid`.
#[derive(Default)]
pub struct Families {
    /// Whether there ever was one. Most programs have none, and every launch asks.
    is_used: AtomicBool,
    by_parent: Mutex<HashMap<u64, Arc<Family>>>,
}

pub struct Family {
    children: Arc<Stream>,
    /// What waits for the parent and its other children.
    tail: Mutex<Vec<Operation>>,
    pub belongings: Mutex<Belongings>,
}

impl Families {
    /// The family of a running grid, which starts empty.
    pub fn of(&self, scope: &Scope, parent: u64) -> Arc<Family> {
        self.is_used.store(true, Ordering::Relaxed);
        let new = || {
            let (tail, belongings) = Default::default();
            Arc::new(Family { children: Stream::for_children(scope), tail, belongings })
        };
        lock(&self.by_parent).entry(parent).or_insert_with(new).clone()
    }

    /// Notes that a grid's own blocks are over. Returns the end of its children, if any is left.
    pub fn end(&self, parent: u64) -> Option<Position> {
        if !self.is_used.load(Ordering::Relaxed) {
            return None;
        }
        let family = lock(&self.by_parent).remove(&parent)?;
        lock(&family.belongings).release(&family.children.scope);
        let tail = std::mem::take(&mut *lock(&family.tail));
        tail.into_iter().for_each(|work| family.queue(work, false));
        family.children.unfinished()
    }
}

impl Family {
    pub fn queue(&self, work: Operation, is_tail: bool) {
        if is_tail {
            lock(&self.tail).push(work);
        } else {
            self.children.submit(work);
        }
    }
}
