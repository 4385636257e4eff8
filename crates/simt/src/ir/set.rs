//! A set of blocks, values or loops.

use std::ops::{Deref, DerefMut};

use cranelift_entity::{EntityRef, EntitySet};

/// An [`EntitySet`] that can be collected.
#[derive(Clone)]
pub struct Set<K: EntityRef>(EntitySet<K>);

impl<K: EntityRef> Set<K> {
    pub fn new() -> Self {
        Self(EntitySet::new())
    }

    /// `start`, and all that any number of steps by `next` lead to.
    pub fn reached<I: IntoIterator<Item = K>>(
        start: impl IntoIterator<Item = K>,
        next: impl Fn(K) -> I,
    ) -> Self {
        let mut work: Vec<K> = start.into_iter().collect();
        let mut found: Self = work.iter().copied().collect();
        while let Some(item) = work.pop() {
            work.extend(next(item).into_iter().filter(|&it| found.insert(it)));
        }
        found
    }
}

impl<K: EntityRef> FromIterator<K> for Set<K> {
    fn from_iter<I: IntoIterator<Item = K>>(items: I) -> Self {
        let mut set = Self::new();
        set.extend(items);
        set
    }
}

impl<K: EntityRef> Deref for Set<K> {
    type Target = EntitySet<K>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: EntityRef> DerefMut for Set<K> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
