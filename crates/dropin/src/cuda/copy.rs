//! Copies and fills, from the many forms in which C describes them and back.

use gantry_core::{
    self as raw, Completion, Extent, Fill, MemoryKind, Place, Queue, Side, Transfer,
};

use super::codes;
use super::stream::{DefaultStream, Stream};
use super::structs::{self, DriverCopy, DriverCopy2D, PitchedPointer, Position};
use super::structs::{RuntimeCopy, RuntimePeerCopy};
use super::texture::CudaArray;
use crate::edge::{Address, Cause, FromC, Handle, Id, Parameter, Result, refuse};

/// `cudaMemcpyDefault`
const INFERRED_KIND: i32 = 4;

/// A `cudaMemcpyKind`: what the caller says about the two sides.
#[derive(Clone, Copy)]
pub struct Direction {
    pub to: Side,
    pub from: Side,
    /// Whether the addresses alone decide.
    pub inferred: bool,
}

impl Direction {
    pub const TO_DEVICE: Self = Self::stated(Side::Device, Side::Any);
    pub const FROM_DEVICE: Self = Self::stated(Side::Any, Side::Device);
    pub const ON_DEVICE: Self = Self::stated(Side::Device, Side::Device);
    pub const INFERRED: Self = Self { to: Side::Any, from: Side::Any, inferred: true };

    const fn stated(to: Side, from: Side) -> Self {
        Self { to, from, inferred: false }
    }

    fn of_kind(kind: i32) -> Result<Self> {
        Ok(match kind {
            0 => Self::stated(Side::Any, Side::Any),
            1 => Self::TO_DEVICE,
            2 => Self::FROM_DEVICE,
            3 => Self::ON_DEVICE,
            INFERRED_KIND => Self::INFERRED,
            _ => refuse!(codes::INVALID_MEMCPY_DIRECTION, "there is no kind of copy {kind}"),
        })
    }

    /// Fails if it says that a side which is an array is on the host.
    pub fn check_arrays(self, to_array: bool, from_array: bool) -> Result<()> {
        let on_host = |side| !self.inferred && side != Side::Device;
        if to_array && on_host(self.to) || from_array && on_host(self.from) {
            refuse!(codes::INVALID_MEMCPY_DIRECTION, "the kind of copy puts an array on the host");
        }
        Ok(())
    }

    pub fn linear(self, to: Address, from: Address, bytes: u64) -> Transfer {
        Transfer::linear((self.to, to.0), (self.from, from.0), bytes)
    }

    /// Each side is an address and its pitch.
    pub fn rows(
        self,
        to: (Address, u64),
        from: (Address, u64),
        width: u64,
        height: u64,
    ) -> Transfer {
        Transfer {
            to: Place::pitched(self.to, to.0.0, to.1, height),
            from: Place::pitched(self.from, from.0.0, from.1, height),
            extent: Extent { width, height, depth: 1 },
        }
    }
}

impl FromC for Direction {
    type C = i32;
    unsafe fn from_c(kind: i32, _: Parameter<'_>) -> Result<Self> {
        Self::of_kind(kind)
    }
}

/// Where a copy or fill goes. A function that takes no stream blocks.
pub trait Submit {
    fn queue(&self) -> (&Queue, Completion);

    fn copy(&self, transfer: Transfer) -> Result<()> {
        let (queue, completion) = self.queue();
        // SAFETY: the caller vouches for host memory, and for not racing with the copy.
        Ok(unsafe { queue.copy(&transfer, completion) }?)
    }

    fn fill(&self, fill: Fill) -> Result<()> {
        let (queue, completion) = self.queue();
        fill.check_aligned()?;
        // SAFETY: the target is checked to be device memory; the caller does not race with it.
        Ok(unsafe { queue.fill(&fill, completion) }?)
    }
}

impl Submit for Stream {
    fn queue(&self) -> (&Queue, Completion) {
        (self, Completion::Async)
    }
}

impl Submit for DefaultStream {
    fn queue(&self) -> (&Queue, Completion) {
        (&self.0, Completion::Blocking)
    }
}

/// One side of the runtime's copy in three dimensions: an array or a pointer, and a position.
type RuntimeSide = (Side, Id, PitchedPointer, Position);

/// Where there is an array, the width and both positions count in its texels. CUDA's documents have
/// a pointer's position in bytes, but its runtime does not.
fn runtime_transfer(sides: [RuntimeSide; 2], size: structs::Extent) -> Result<Transfer> {
    let find = |(_, id, pointer, _): RuntimeSide| match (id.is_null(), pointer.ptr.is_null()) {
        (true, _) => Ok(None),
        (false, true) => Handle::<CudaArray>::get(id).map(Some),
        (false, false) => refuse!("a side of the copy is both an array and a pointer"),
    };
    let arrays = [find(sides[0])?, find(sides[1])?];
    let mut texel_sizes = arrays.iter().flatten().map(|array| array.texel_bytes());
    let texel = texel_sizes.next().unwrap_or(1);
    if let Some(other) = texel_sizes.find(|&other| other != texel) {
        refuse!("the arrays' texels differ in size: {texel} and {other} bytes");
    }
    let extent = Extent { width: size.width.saturating_mul(texel), ..extent(size) };
    let locate = |index: usize| {
        let (side, _, pointer, Position { x, y, z }) = sides[index];
        let x = x.saturating_mul(texel);
        match &arrays[index] {
            Some(array) => array.place([x, y, z], extent),
            None => Ok(place(side, pointer, Position { x, y, z })),
        }
    };
    Ok(Transfer { to: locate(0)?, from: locate(1)?, extent })
}

fn place(side: Side, pointer: PitchedPointer, Position { x, y, z }: Position) -> Place {
    Place { origin: [x, y, z], ..Place::pitched(side, pointer.ptr.0, pointer.pitch, pointer.ysize) }
}

fn extent(structs::Extent { width, height, depth }: structs::Extent) -> Extent {
    Extent { width, height, depth }
}

impl RuntimeCopy {
    pub fn transfer(self) -> Result<Transfer> {
        let direction = Direction::of_kind(self.kind)?;
        // An array as the destination is on the device, whatever the kind says.
        (direction.check_arrays(false, !self.srcArray.is_null()))
            .map_err(|failure| failure.with_cause(Cause::INVALID_VALUE))?;
        let to = (direction.to, self.dstArray, self.dstPtr, self.dstPos);
        runtime_transfer(
            [to, (direction.from, self.srcArray, self.srcPtr, self.srcPos)],
            self.extent,
        )
    }

    pub fn of(Transfer { to, from, extent: Extent { width, height, depth } }: Transfer) -> Self {
        let pointer = |place: Place| PitchedPointer {
            ptr: Address(place.address),
            pitch: place.row_pitch,
            xsize: width,
            ysize: place.slice_rows,
        };
        let position = |Place { origin: [x, y, z], .. }| Position { x, y, z };
        Self {
            srcArray: Id::NULL,
            srcPos: position(from),
            srcPtr: pointer(from),
            dstArray: Id::NULL,
            dstPos: position(to),
            dstPtr: pointer(to),
            extent: structs::Extent { width, height, depth },
            kind: match [to, from].map(|place| place.side != Side::Any) {
                [false, false] if is_on_device(to) || is_on_device(from) => INFERRED_KIND,
                [to, from] => i32::from(to) + 2 * i32::from(from),
            },
        }
    }
}

fn is_on_device(place: Place) -> bool {
    place.side != Side::Any
        || raw::allocation_at(place.address).is_some_and(|it| it.memory != MemoryKind::Pinned)
}

impl RuntimePeerCopy {
    pub fn transfer(self) -> Result<Transfer> {
        raw::device(self.srcDevice.into())?;
        raw::device(self.dstDevice.into())?;
        let to = (Side::Device, self.dstArray, self.dstPtr, self.dstPos);
        runtime_transfer([to, (Side::Device, self.srcArray, self.srcPtr, self.srcPos)], self.extent)
    }
}

const HOST: i32 = 1;
const DEVICE: i32 = 2;
const ARRAY: i32 = 3;
const UNIFIED: i32 = 4;

fn driver_side(memory_type: i32, host: Address, device: Address) -> Result<(Side, u64)> {
    match memory_type {
        HOST => Ok((Side::Any, host.0)),
        DEVICE => Ok((Side::Device, device.0)),
        UNIFIED => Ok((Side::Any, device.0)),
        _ => refuse!("there is no type of memory {memory_type}"),
    }
}

impl DriverCopy {
    pub fn transfer(self) -> Result<Transfer> {
        let extent = Extent { width: self.WidthInBytes, height: self.Height, depth: self.Depth };
        // A pitch or height of 0 stands for the copy's own.
        let place = |(side, address), pitch, rows, origin: [u64; 3]| {
            let or = |given: u64, start: u64, length| match given {
                0 => start.saturating_add(length),
                _ => given,
            };
            let (pitch, rows) =
                (or(pitch, origin[0], extent.width), or(rows, origin[1], extent.height));
            Place { origin, ..Place::pitched(side, address, pitch, rows) }
        };
        let (to, from) =
            ([self.dstXInBytes, self.dstY, self.dstZ], [self.srcXInBytes, self.srcY, self.srcZ]);
        let to = match self.dstMemoryType {
            ARRAY => Handle::<CudaArray>::get(self.dstArray)?.place(to, extent)?,
            other => place(
                driver_side(other, self.dstHost, self.dstDevice)?,
                self.dstPitch,
                self.dstHeight,
                to,
            ),
        };
        let from = match self.srcMemoryType {
            ARRAY => Handle::<CudaArray>::get(self.srcArray)?.place(from, extent)?,
            other => place(
                driver_side(other, self.srcHost, self.srcDevice)?,
                self.srcPitch,
                self.srcHeight,
                from,
            ),
        };
        Ok(Transfer { to, from, extent })
    }

    pub fn of(Transfer { to, from, extent }: Transfer) -> Self {
        let side = |place: Place| match is_on_device(place) {
            true if place.side == Side::Any => (UNIFIED, Address::NULL, Address(place.address)),
            true => (DEVICE, Address::NULL, Address(place.address)),
            false => (HOST, Address(place.address), Address::NULL),
        };
        let mut copy = Self::default();
        (copy.srcMemoryType, copy.srcHost, copy.srcDevice) = side(from);
        (copy.dstMemoryType, copy.dstHost, copy.dstDevice) = side(to);
        [copy.srcXInBytes, copy.srcY, copy.srcZ] = from.origin;
        [copy.dstXInBytes, copy.dstY, copy.dstZ] = to.origin;
        (copy.srcPitch, copy.srcHeight) = (from.row_pitch, from.slice_rows);
        (copy.dstPitch, copy.dstHeight) = (to.row_pitch, to.slice_rows);
        (copy.WidthInBytes, copy.Height, copy.Depth) = (extent.width, extent.height, extent.depth);
        copy
    }
}

impl DriverCopy2D {
    pub fn transfer(self) -> Result<Transfer> {
        macro_rules! widen {
            ($($field:ident)*) => {
                DriverCopy { $($field: self.$field,)* Depth: 1, ..Default::default() }
            };
        }
        let copy = widen!(
            srcXInBytes srcY srcMemoryType srcHost srcDevice srcArray srcPitch
            dstXInBytes dstY dstMemoryType dstHost dstDevice dstArray dstPitch WidthInBytes Height
        );
        copy.transfer()
    }
}

/// A fill of `count` elements.
pub fn elements(to: Address, element: &[u8], count: u64) -> Fill {
    rows(to, 0, element, count, 1)
}

/// A fill of `height` rows of `count` elements.
pub fn rows(to: Address, pitch: u64, element: &[u8], count: u64, height: u64) -> Fill {
    // A width that overflows stays a whole number of elements, and is refused as too long.
    let size = element.len() as u64;
    let width = count.min(u64::MAX / size) * size;
    Fill {
        to: Place::pitched(Side::Device, to.0, if height == 1 { width } else { pitch }, height),
        pattern: element.into(),
        extent: Extent { width, height, depth: 1 },
    }
}

pub fn volume(to: PitchedPointer, value: i32, size: structs::Extent) -> Fill {
    let to = place(Side::Device, to, Position { x: 0, y: 0, z: 0 });
    Fill { to, pattern: [value as u8][..].into(), extent: extent(size) }
}

impl structs::Fill {
    pub fn fill(self) -> Result<Fill> {
        let size @ (1 | 2 | 4) = self.elementSize as usize else {
            refuse!("a fill's element has 1, 2 or 4 bytes, not {}", self.elementSize);
        };
        let bytes = self.value.to_le_bytes();
        // A GPU repeats the element by shifting and joining the whole value.
        if (size..4).any(|at| bytes[at] & !bytes[at % size] != 0) {
            refuse!("the value {:#x} does not fit an element of {size} bytes", self.value);
        }
        let fill = rows(self.dst, self.pitch, &bytes[..size], self.width, self.height);
        fill.check_aligned()?;
        Ok(fill)
    }

    pub fn of(fill: Fill) -> Self {
        let size = fill.pattern.len();
        Self {
            dst: Address(fill.to.address),
            pitch: fill.to.row_pitch,
            value: fill.pattern.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)),
            elementSize: size as u32,
            width: fill.extent.width / size as u64,
            height: fill.extent.height,
        }
    }
}
