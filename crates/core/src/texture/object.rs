//! Texture and surface objects.

use std::sync::Arc;

use gantry_device::Address;
use gantry_device::texture::{Format, Sampler, Storage, Texels};

use super::{Array, check_countable, check_format, limit, max_linear_width};
use crate::{Context, ErrorKind, Result, allocation_at, refuse};

/// The memory that an object reads.
#[derive(Clone)]
pub enum Resource {
    /// An array, with all its levels.
    Array(Array),
    /// A range of memory.
    Linear {
        /// Its start.
        address: Address,
        /// Its texels.
        format: Format,
        /// Its size.
        bytes: u64,
    },
    /// Rows of memory.
    Pitched {
        /// The first row.
        address: Address,
        /// Its texels.
        format: Format,
        /// Texels in a row, and rows.
        size: [u64; 2],
        /// Bytes from one row to the next.
        pitch: u64,
    },
}

/// Part of an array, perhaps under another format.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// A format with texels of the same size, or `None` for the array's own.
    pub format: Option<Format>,
    /// The array's size.
    pub size: [u64; 3],
    /// The first and the last level.
    pub levels: [u32; 2],
    /// The first and the last layer.
    pub layers: [u32; 2],
}

impl Resource {
    /// The format that a texture reads it in.
    pub fn format(&self, view: Option<&View>) -> Format {
        view.and_then(|view| view.format).unwrap_or(match self {
            Self::Array(array) => array.shape().format,
            Self::Linear { format, .. } | Self::Pitched { format, .. } => *format,
        })
    }

    fn texels(&self, context: &Context, view: Option<&View>) -> Result<Texels> {
        let (info, format) = (context.device().info(), self.format(view));
        check_format(format)?;
        let texel = u64::from(format.bytes());
        let (storage, address, [width, height], row) = match (self, view) {
            (Self::Array(array), _) => {
                context.check_owns(array.context(), "the array")?;
                return view.map_or_else(|| array.all_texels(), |view| view.of(array, format));
            }
            (_, Some(_)) => refuse!(ErrorKind::InvalidValue, "only an array can have a view"),
            (&Self::Linear { address, bytes, .. }, _) => {
                let (width, most) = (bytes / texel, max_linear_width(info));
                if width > most {
                    refuse!(
                        ErrorKind::InvalidValue,
                        "linear memory has at most {most} texels, not {width}"
                    );
                }
                (Storage::Linear, address, [width, 0], width)
            }
            (&Self::Pitched { address, size: size @ [width, height], pitch, .. }, _) => {
                let [most_width, most_height, most_pitch, step] =
                    [70, 71, 72, 51].map(|it| limit(info, it));
                if !(1..=most_width).contains(&width) || !(1..=most_height).contains(&height) {
                    refuse!(
                        ErrorKind::InvalidValue,
                        "pitched memory has from 1 to [{most_width}, {most_height}] texels a \
                         side, not {size:?}"
                    );
                }
                if !pitch.is_multiple_of(step) || !(width * texel..=most_pitch).contains(&pitch) {
                    refuse!(
                        ErrorKind::InvalidValue,
                        "the pitch is {pitch}, and must be a multiple of {step} from a row's {} \
                         bytes to {most_pitch}",
                        width * texel
                    );
                }
                (Storage::Pitched, address, size, pitch / texel)
            }
        };
        if allocation_at(address).is_none() {
            refuse!(ErrorKind::InvalidValue, "{address:#x} is not device memory");
        }
        let alignment = limit(info, 14);
        if !address.is_multiple_of(alignment) {
            refuse!(
                ErrorKind::InvalidValue,
                "{address:#x} is not a multiple of `textureAlignment`, which is {alignment}"
            );
        }
        check_countable(row * height.max(1), format)?;
        let size = [width as u32, height as u32, 0];
        Ok(Texels {
            storage,
            address,
            format,
            size,
            layers: 0,
            is_layered: false,
            row_texels: row as u32,
            level_starts: vec![0],
            allows_gathers: false,
        })
    }
}

impl View {
    fn of(&self, array: &Array, format: Format) -> Result<Texels> {
        let shape = array.shape();
        if format.bytes() != shape.format.bytes() || self.size != shape.size {
            refuse!(
                ErrorKind::InvalidValue,
                "the view has {:?} texels of {} bytes, and its array {:?} of {}",
                self.size,
                format.bytes(),
                shape.size,
                shape.format.bytes()
            );
        }
        let is_one_cube = shape.is_cubemap && !shape.is_layered && self.layers == [0, 0];
        let layers = if is_one_cube { [0, 5] } else { self.layers };
        Ok(Texels { format, ..array.texels(self.levels, layers)? })
    }
}

/// A texture or surface object. It lasts until it is destroyed, or its context is.
pub struct Texture {
    context: Arc<Context>,
    handle: u64,
}

impl Texture {
    /// Makes a texture.
    pub fn new(
        context: &Arc<Context>,
        resource: &Resource,
        mut sampler: Sampler,
        view: Option<&View>,
    ) -> Result<Self> {
        context.check()?;
        let texels = resource.texels(context, view)?;
        sampler.blends_texels &= texels.storage != Storage::Linear;
        sampler.blends_levels &= texels.level_starts.len() > 1;
        if (sampler.blends_texels || sampler.blends_levels)
            && !texels.format.gives_floats(sampler.reads_fractions)
        {
            refuse!(
                crate::RawErrorKind::FiltersIntegers,
                "linear filtering needs float texels, or small integers that are read as \
                 normalised floats"
            );
        }
        if sampler.is_seamless && texels.storage != Storage::Cubemap {
            refuse!(ErrorKind::InvalidValue, "only a cubemap can be seamless");
        }
        Ok(Self {
            context: context.clone(),
            handle: context.backend.create_texture(&texels, Some(&sampler))?,
        })
    }

    /// Makes a surface over an array of one level.
    pub fn surface(context: &Arc<Context>, array: &Array) -> Result<Self> {
        context.check()?;
        context.check_owns(array.context(), "the array")?;
        if !array.shape().is_for_surfaces {
            refuse!(
                ErrorKind::InvalidValue,
                "a surface needs an array that was made with `cudaArraySurfaceLoadStore`"
            );
        }
        Ok(Self {
            context: context.clone(),
            handle: context.backend.create_texture(&array.all_texels()?, None)?,
        })
    }

    /// What kernels call it.
    pub fn handle(&self) -> u64 {
        self.handle
    }

    /// Its owner.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Work that is already queued may still use it.
    pub fn destroy(self) -> Result<()> {
        self.context.check()?;
        Ok(self.context.backend.destroy_texture(self.handle)?)
    }
}
