//! Who last touched each part of a block's shared memory.

use gantry_simt::runtime::WARP;

use super::order::Order;

/// One thread's access.
#[derive(Clone, Copy, Default)]
pub struct Touch {
    pub time: u32,
    pub thread: u16,
    pub strength: Strength,
    pub site: u32,
}

/// How an access may overlap others without a race.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Strength {
    #[default]
    Plain,
    /// Volatile, where nothing polls: such code counts on a warp's lanes keeping in step.
    Volatile,
    Atomic,
}

#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub write: Touch,
    /// A digest of what was written.
    pub data: u32,
    pub is_tainted: bool,
    /// The latest read, and the latest by another thread than that.
    pub reads: [Touch; 2],
}

impl Touch {
    #[inline]
    fn races(self, later: Touch, order: &Order) -> bool {
        self.time >= order.barrier && self.thread != later.thread && self.is_unordered(later, order)
    }

    fn is_unordered(self, later: Touch, order: &Order) -> bool {
        let (from, to) = (usize::from(self.thread), usize::from(later.thread));
        let may_overlap = match (self.strength, later.strength) {
            (Strength::Plain, _) | (_, Strength::Plain) => false,
            (Strength::Volatile, Strength::Volatile) => from / WARP != to / WARP,
            _ => true,
        };
        !(may_overlap || order.precedes(from, self.time, to) || order.is_spent())
    }
}

/// An earlier access that races with the present one.
pub struct Rival {
    pub touch: Touch,
    pub wrote: bool,
}

impl Cell {
    pub fn is_written(&self, order: &Order) -> bool {
        self.write.time >= order.began
    }

    #[inline]
    pub fn read(&mut self, touch: Touch, order: &Order) -> Option<Rival> {
        if self.reads[0].thread != touch.thread {
            self.reads[1] = self.reads[0];
        }
        self.reads[0] = touch;
        self.write.races(touch, order).then_some(Rival { touch: self.write, wrote: true })
    }

    /// Threads may all write the same `data`, as when they raise a flag.
    #[inline]
    pub fn write(&mut self, touch: Touch, data: Option<u32>, order: &Order) -> Option<Rival> {
        let earlier = std::mem::replace(&mut self.write, touch);
        // Its own atomic must not hide a thread's plain write from the atomics of others.
        if data.is_none() && earlier.thread == touch.thread && earlier.time >= order.barrier {
            self.write = earlier;
        }
        let is_repeat = data.is_some_and(|data| std::mem::replace(&mut self.data, data) == data);
        if !is_repeat && earlier.races(touch, order) {
            return Some(Rival { touch: earlier, wrote: true });
        }
        let reader = self.reads.iter().find(|read| read.races(touch, order))?;
        Some(Rival { touch: *reader, wrote: false })
    }
}
