//! The core keeps an array in plain device memory, which a GPU cannot sample. From its first texture
//! or surface on, it is mirrored in an array of the driver's. Only copies reach the plain memory, so
//! each copy carries the texels that it touches to or from the mirror, in its own queue.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gantry_device::texture::{Format, Storage, Texels};
use gantry_device::{Address, Error, Extent, Pitched, Result};
use parking_lot::{Mutex, RwLock};

use super::format_code;
use crate::deferred::Garbage;
use crate::driver::{ArrayDescription, Copy3D, CopySide, Handle};
use crate::scope::{Scope, within};

// The flags of an array.
const LAYERED: u32 = 1;
const SURFACE: u32 = 2;
const CUBEMAP: u32 = 4;
const GATHER: u32 = 8;
// `CUmemorytype`
const DEVICE: u32 = 2;
const ARRAY: u32 = 3;

/// Of all contexts, since any may copy to another's array.
static MIRRORS: RwLock<Vec<Arc<Mirror>>> = RwLock::new(Vec::new());

struct Mirror {
    context: Handle,
    handle: Handle,
    shape: (Storage, Format, [u32; 3], u32),
    levels: Vec<Level>,
    /// Whether it has had a surface, so that the plain memory may be stale.
    is_written: AtomicBool,
}

struct Level {
    array: Handle,
    start: Address,
    extent: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToMirror,
    FromMirror,
}

fn overlap(a: &Range<Address>, b: &Range<Address>) -> bool {
    a.start < b.end && b.start < a.end
}

fn span(place: Pitched, Extent { width, height, depth }: Extent) -> Range<Address> {
    let last_row = (height - 1) * place.row_pitch + (depth - 1) * place.slice_pitch;
    place.address..place.address + last_row + width
}

impl Level {
    fn of(texels: &Texels, index: usize) -> Self {
        let texel = u64::from(texels.format.bytes());
        let [width, height, depth] = texels.size.map(|size| u64::from(size >> index).max(1));
        let extent =
            Extent { width: width * texel, height, depth: depth.max(texels.layers.into()) };
        let start = texels.address + u64::from(texels.level_starts[index]) * texel;
        Self { array: Handle::NULL, start, extent }
    }

    fn place(&self) -> Pitched {
        let Extent { width, height, .. } = self.extent;
        Pitched { address: self.start, row_pitch: width, slice_pitch: width * height }
    }

    fn span(&self) -> Range<Address> {
        span(self.place(), self.extent)
    }

    /// Cuts what lies in this level of the rows at `place` into boxes, each with its first byte.
    fn boxes(&self, place: Pitched, extent: Extent, found: &mut Vec<(Address, Extent)>) {
        let (own, whole, wanted) = (self.place(), self.span(), span(place, extent));
        if !overlap(&whole, &wanted) {
            return;
        }
        let Extent { width, height, depth } = extent;
        let [x, y, _] = self.origin(wanted.start.max(whole.start));
        let is_box = whole.start <= wanted.start
            && wanted.end <= whole.end
            && x + width <= self.extent.width
            && y + height <= self.extent.height
            && (height == 1 || place.row_pitch == own.row_pitch)
            && (depth == 1 || place.slice_pitch == own.slice_pitch);
        let after = |bytes| Pitched { address: place.address + bytes, ..place };
        if is_box {
            found.push((place.address, extent));
        } else if depth > 1 {
            let slice = Extent { depth: 1, ..extent };
            (0..depth).for_each(|z| self.boxes(after(z * place.slice_pitch), slice, found));
        } else if height > 1 {
            let row = Extent { height: 1, ..extent };
            (0..height).for_each(|y| self.boxes(after(y * place.row_pitch), row, found));
        } else {
            let (mut start, end) = (wanted.start.max(whole.start), wanted.end.min(whole.end));
            while start < end {
                let width = (end - start).min(self.extent.width - self.origin(start)[0]);
                found.push((start, Extent { width, ..extent }));
                start += width;
            }
        }
    }

    fn origin(&self, address: Address) -> [u64; 3] {
        let (offset, Extent { width, height, .. }) = (address - self.start, self.extent);
        [offset % width, offset / width % height, offset / width / height]
    }
}

impl Scope {
    /// The driver's array, or mipmapped array, for these texels.
    pub(super) fn mirror(&self, texels: &Texels, is_written: bool) -> Result<Handle> {
        static CREATING: Mutex<()> = Mutex::new(());
        let _creating = CREATING.lock();
        let shape = (texels.storage, texels.format, texels.size, texels.layers);
        let levels: Vec<_> =
            (0..texels.level_starts.len()).map(|it| Level::of(texels, it)).collect();
        let mut same = None;
        for other in MIRRORS.read().iter() {
            let spans = || other.levels.iter().map(Level::span);
            if other.shape == shape && spans().eq(levels.iter().map(Level::span)) {
                same = Some(other.clone());
            } else if (is_written || other.is_written.load(Ordering::Relaxed))
                && spans().any(|theirs| levels.iter().any(|ours| overlap(&ours.span(), &theirs)))
            {
                return Err(Error::Unsupported(
                    "on a GPU, an array with a surface can be used only as that surface sees it: \
                     with the same format, levels and layers"
                        .into(),
                ));
            }
        }
        let mirror = match same {
            Some(mirror) => mirror,
            None => self.create_mirror(texels, levels)?,
        };
        mirror.is_written.fetch_or(is_written, Ordering::Relaxed);
        Ok(mirror.handle)
    }

    fn create_mirror(&self, texels: &Texels, mut levels: Vec<Level>) -> Result<Arc<Mirror>> {
        let handle = self.create_array(texels)?;
        let is_mipmapped = levels.len() > 1;
        let mut fill = || {
            self.synchronize()?;
            for (level, index) in levels.iter_mut().zip(0..) {
                level.array = handle;
                if is_mipmapped {
                    // SAFETY: the array has this level, and it writes one handle.
                    unsafe {
                        within!(self, cuMipmappedArrayGetLevel(&mut level.array, handle, index))?
                    };
                }
                let whole = (level.start, level.extent);
                self.carry_box(level, whole, Direction::ToMirror, Handle::LEGACY_STREAM)?;
            }
            self.synchronize()
        };
        fill().inspect_err(|_| drop(self.discard(Garbage::Array { handle, is_mipmapped })))?;
        let shape = (texels.storage, texels.format, texels.size, texels.layers);
        let mirror =
            Mirror { context: self.handle, handle, shape, levels, is_written: false.into() };
        Ok(MIRRORS.write().push_mut(Arc::new(mirror)).clone())
    }

    fn create_array(&self, texels: &Texels) -> Result<Handle> {
        let ([width, height, depth], levels) = (texels.size, texels.level_starts.len() as u32);
        let mut flags = match (texels.storage, texels.layers) {
            (Storage::Cubemap, 6) => CUBEMAP,
            (Storage::Cubemap, _) => CUBEMAP | LAYERED,
            (_, 0) => 0,
            _ => LAYERED,
        };
        // It is not known yet how the array will be used, so it gets all that its size allows.
        let allows = |attribute, size| self.gpu.attribute(attribute).map(|most| size <= most);
        if levels == 1
            && flags == 0
            && height > 0
            && depth == 0
            && allows(45, width)?
            && allows(46, height)?
        {
            flags |= GATHER;
        }
        if levels == 1 && (height > 0 || allows(55, width)?) {
            flags |= SURFACE;
        }
        let description = ArrayDescription {
            size: [width, height, depth.max(texels.layers)].map(Into::into),
            format: format_code(texels.format),
            channels: texels.format.channels,
            flags,
        };
        let mut handle = Handle::NULL;
        // SAFETY: each reads the description, and writes one handle.
        unsafe {
            match levels {
                1 => within!(self, cuArray3DCreate_v2(&mut handle, &description)),
                _ => within!(self, cuMipmappedArrayCreate(&mut handle, &description, levels)),
            }?
        };
        Ok(handle)
    }

    /// Queues the copies that bring these rows of plain memory and their mirrors into step.
    pub fn carry(
        &self,
        place: Pitched,
        extent: Extent,
        direction: Direction,
        stream: Handle,
    ) -> Result<()> {
        let is_needed = |mirror: &&Arc<Mirror>| {
            direction == Direction::ToMirror || mirror.is_written.load(Ordering::Relaxed)
        };
        for level in MIRRORS.read_recursive().iter().filter(is_needed).flat_map(|it| &it.levels) {
            let mut boxes = Vec::new();
            level.boxes(place, extent, &mut boxes);
            boxes.into_iter().try_for_each(|it| self.carry_box(level, it, direction, stream))?;
        }
        Ok(())
    }

    fn carry_box(
        &self,
        level: &Level,
        (start, Extent { width, height, depth }): (Address, Extent),
        direction: Direction,
        stream: Handle,
    ) -> Result<()> {
        let (origin, none) = (level.origin(start), CopySide::default());
        let array = CopySide { origin, memory_type: ARRAY, array: level.array, ..none };
        let (pitch, rows) = (level.extent.width, level.extent.height);
        let plain = CopySide {
            origin,
            memory_type: DEVICE,
            device: level.start,
            pitch,
            height: rows,
            ..none
        };
        let (from, to) =
            if direction == Direction::ToMirror { (plain, array) } else { (array, plain) };
        let copy = Copy3D { from, to, extent: [width, height, depth] };
        // SAFETY: the box lies in the level, whose memory and array are freed after queued work.
        unsafe { within!(self, cuMemcpy3DAsync_v2(&copy, stream)) }
    }
}

/// Takes the mirrors of a context that lie in `range` out of use.
pub fn forget_mirrors(context: Handle, range: Range<Address>) -> Vec<Garbage> {
    let lies_there =
        |it: &mut Arc<Mirror>| it.context == context && range.contains(&it.levels[0].start);
    let garbage =
        |it: Arc<Mirror>| Garbage::Array { handle: it.handle, is_mipmapped: it.levels.len() > 1 };
    MIRRORS.write().extract_if(.., lies_there).map(garbage).collect()
}
