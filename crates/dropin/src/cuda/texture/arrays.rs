//! The handles of arrays, and copies to and from them.

use gantry_core::texture::{Array, ArrayShape, Format};
use gantry_core::{Extent, Place, Side, Transfer};

use super::formats::driver_code;
use super::{FlatShape, Shape};
use crate::cuda::context::Current;
use crate::cuda::copy::Direction;
use crate::cuda::structs::{self, ChannelFormat};
use crate::edge::{Address, Cause, Handle, Id, Out, Result, object, refuse};

const LAYERED: u32 = 1;
const SURFACE: u32 = 2;
const CUBEMAP: u32 = 4;
const GATHER: u32 = 8;
/// Depth, colour attachment, sparse, deferred and video arrays.
const UNSUPPORTED_FLAGS: u32 = 0x1f0;

pub struct CudaArray {
    pub array: Array,
    flags: u32,
    /// Whether it belongs to a mipmapped array.
    is_level: bool,
}
object!(CudaArray, Kind { noun: "CUDA array", code: 400 });

pub struct Mipmapped {
    pub array: Array,
    levels: Vec<Handle<CudaArray>>,
}
object!(Mipmapped, Kind { noun: "mipmapped array", code: 400 });

impl From<structs::Extent> for [u64; 3] {
    fn from(size: structs::Extent) -> Self {
        [size.width, size.height, size.depth]
    }
}

fn shape(format: Format, size: [u64; 3], flags: u32) -> Result<ArrayShape> {
    if flags & UNSUPPORTED_FLAGS != 0 {
        refuse!(
            Cause::UNSUPPORTED,
            "gantry has no arrays for graphics or video, and no sparse or deferred ones"
        );
    }
    crate::cuda::check_flags(flags, (LAYERED | SURFACE | CUBEMAP | GATHER).into())?;
    let [is_layered, is_for_surfaces, is_cubemap, is_for_gathers] =
        [LAYERED, SURFACE, CUBEMAP, GATHER].map(|flag| flags & flag != 0);
    Ok(ArrayShape { format, size, is_layered, is_cubemap, is_for_surfaces, is_for_gathers })
}

pub fn create(
    out: Out<Id>,
    context: Current,
    format: Format,
    size: [u64; 3],
    flags: u32,
) -> Result<()> {
    let array = Array::new(&context.core, shape(format, size, flags)?, 1)?;
    out.set(Handle::new(CudaArray { array, flags, is_level: false }).id)
}

pub fn create_mipmapped(
    out: Out<Id>,
    context: Current,
    format: Format,
    size: [u64; 3],
    flags: u32,
    levels: u32,
) -> Result<()> {
    let array = Array::new(&context.core, shape(format, size, flags)?, levels)?;
    let levels = array
        .levels()
        .map(|array| Handle::new(CudaArray { array, flags, is_level: true }))
        .collect();
    out.set(Handle::new(Mipmapped { array, levels }).id)
}

impl Handle<CudaArray> {
    pub fn free(&self, context: Current) -> Result<()> {
        if self.is_level {
            refuse!("the array is a level of a mipmapped array, and is freed with that");
        }
        self.array.free(&context.core)?;
        self.destroy()
    }
}

impl Handle<Mipmapped> {
    pub fn free(&self, context: Current) -> Result<()> {
        self.array.free(&context.core)?;
        self.levels.iter().try_for_each(Handle::destroy)?;
        self.destroy()
    }

    pub fn level(&self, level: u32) -> Result<Id> {
        match self.levels.get(level as usize) {
            Some(level) => Ok(level.id),
            None => refuse!("there is no level {level}: the array has {}", self.levels.len()),
        }
    }
}

impl CudaArray {
    pub fn format(&self) -> Format {
        self.array.shape().format
    }

    pub fn texel_bytes(&self) -> u64 {
        self.format().bytes().into()
    }

    pub fn place(&self, origin: [u64; 3], extent: Extent) -> Result<Place> {
        Ok(self.array.place(origin, extent)?)
    }

    pub fn report(
        &self,
        format: Option<Out<ChannelFormat>>,
        size: Option<Out<structs::Extent>>,
        flags: Option<Out<u32>>,
    ) -> Result<()> {
        let [width, height, depth] = self.array.shape().size;
        Out::offer(&format, ChannelFormat::of(self.format()));
        Out::offer(&size, structs::Extent { width, height, depth });
        Out::offer(&flags, self.flags);
        Ok(())
    }

    pub fn shape(&self) -> Shape {
        let ([width, height, depth], format) = (self.array.shape().size, self.format());
        Shape {
            Width: width,
            Height: height,
            Depth: depth,
            Format: driver_code(format),
            NumChannels: format.channels,
            Flags: self.flags,
        }
    }

    pub fn flat_shape(&self) -> Result<FlatShape> {
        let Shape { Width, Height, Depth: 0, Format, NumChannels, .. } = self.shape() else {
            refuse!("the array has depth or layers: ask `cuArray3DGetDescriptor`");
        };
        Ok(FlatShape { Width, Height, Format, NumChannels })
    }
}

/// One side of a copy in one or two dimensions.
pub enum CopySide {
    /// An address and its pitch.
    Plain(Address, u64),
    /// An array, and the first byte and row in it.
    Within(Handle<CudaArray>, u64, u64),
}

fn transfer(
    [to, from]: [CopySide; 2],
    extent: Extent,
    kind: Direction,
    within: impl Fn(&Array, u64, u64) -> gantry_core::Result<Place>,
) -> Result<Transfer> {
    let is_array = |side: &CopySide| matches!(side, CopySide::Within(..));
    kind.check_arrays(is_array(&to), is_array(&from))?;
    let locate = |side: CopySide, said: Side| match side {
        CopySide::Plain(address, pitch) => {
            Ok(Place::pitched(said, address.0, pitch, extent.height))
        }
        CopySide::Within(array, x, y) => within(&array.array, x, y),
    };
    Ok(Transfer { to: locate(to, kind.to)?, from: locate(from, kind.from)?, extent })
}

/// A copy of `height` rows of `width` bytes.
pub fn rectangle(
    to: CopySide,
    from: CopySide,
    width: u64,
    height: u64,
    kind: Direction,
) -> Result<Transfer> {
    let extent = Extent { width, height, depth: 1 };
    if width > 0 && height > 0 && [&to, &from].iter().any(|it| matches!(it, CopySide::Plain(_, 0)))
    {
        refuse!("the pitch is 0, and a row has {width} bytes");
    }
    transfer([to, from], extent, kind, |array, x, y| array.place([x, y, 0], extent))
}

/// A copy of `bytes` that run on from one row of an array into the next.
pub fn stretch(to: CopySide, from: CopySide, bytes: u64, kind: Direction) -> Result<Transfer> {
    let extent = Extent { width: bytes, height: 1, depth: 1 };
    transfer([to, from], extent, kind, |array, x, y| array.stretch(x, y, bytes))
}
