//! The descriptions of a resource and of a view.
//!
//! CUDA 12's runtime ends both structures early, so gantry touches only the part that all share.

use gantry_core::texture::{self, Format};

use super::formats::{driver_code, driver_format, view_format};
use super::{CudaArray, Mipmapped};
use crate::cuda::structs::ChannelFormat;
use crate::edge::{Address, Api, Handle, Id, Result, refuse};

const ARRAY: u32 = 0;
const MIPMAPPED: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

/// The start of a `cudaResourceDesc` or a `CUDA_RESOURCE_DESC`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Resource {
    sort: u32,
    padding: u32,
    /// An array's handle, or memory.
    address: Address,
    /// The format, in three words for the runtime and one for the driver. Then the size in bytes,
    /// or the width, height and pitch.
    rest: [u64; 6],
}

/// A resource, and the handle that names it if it is an array.
#[derive(Clone)]
pub struct Source {
    pub resource: texture::Resource,
    pub is_mipmapped: bool,
    id: Id,
}

impl Resource {
    pub fn source(self, api: Api) -> Result<Source> {
        let address = self.address.0;
        let resource = match self.sort {
            ARRAY => {
                texture::Resource::Array(Handle::<CudaArray>::get(self.address)?.array.clone())
            }
            MIPMAPPED => {
                texture::Resource::Array(Handle::<Mipmapped>::get(self.address)?.array.clone())
            }
            LINEAR => self.memory(api).map(|(format, sizes)| texture::Resource::Linear {
                address,
                format,
                bytes: sizes[0],
            })?,
            PITCHED => {
                let (format, sizes) = self.memory(api)?;
                texture::Resource::Pitched {
                    address,
                    format,
                    size: [sizes[0], sizes[1]],
                    pitch: sizes[2],
                }
            }
            other => refuse!("there is no type of resource {other}"),
        };
        Ok(Source { resource, is_mipmapped: self.sort == MIPMAPPED, id: self.address })
    }

    fn memory(&self, api: Api) -> Result<(Format, &[u64])> {
        let [x, y, z, w, f] =
            [0, 1, 2, 3, 4].map(|half| (self.rest[half / 2] >> (half % 2 * 32)) as i32);
        Ok(match api {
            Api::Driver => (driver_format(x as u32, y as u32)?, &self.rest[1..]),
            _ => (ChannelFormat { x, y, z, w, f }.format()?, &self.rest[3..]),
        })
    }

    pub fn of(source: &Source, api: Api) -> Self {
        let (sort, format, sizes) = match source.resource {
            texture::Resource::Array(_) => {
                let sort = if source.is_mipmapped { MIPMAPPED } else { ARRAY };
                return Self { sort, padding: 0, address: source.id, rest: [0; 6] };
            }
            texture::Resource::Linear { format, bytes, .. } => (LINEAR, format, [bytes, 0, 0]),
            texture::Resource::Pitched { format, size: [width, height], pitch, .. } => {
                (PITCHED, format, [width, height, pitch])
            }
        };
        let pair = |low: i32, high: i32| low as u64 | (high as u64) << 32;
        let (ChannelFormat { x, y, z, w, f }, [first, second, third]) =
            (ChannelFormat::of(format), sizes);
        let rest = match api {
            Api::Driver => [
                pair(driver_code(format) as i32, format.channels as i32),
                first,
                second,
                third,
                0,
                0,
            ],
            _ => [pair(x, y), pair(z, w), pair(f, 0), first, second, third],
        };
        Self { sort, padding: 0, address: source.id, rest }
    }
}

/// The start of a `cudaResourceViewDesc` or a `CUDA_RESOURCE_VIEW_DESC`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct View {
    format: u32,
    size: [u64; 3],
    levels: [u32; 2],
    layers: [u32; 2],
}

impl View {
    pub fn view(self) -> Result<texture::View> {
        let Self { format, size, levels, layers } = self;
        Ok(texture::View { format: Some(view_format(format)?), size, levels, layers })
    }
}
