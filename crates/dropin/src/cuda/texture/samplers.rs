//! The runtime's and the driver's descriptions of how a texture is read.

use gantry_core::texture::{AddressMode, Sampler};

use super::{DriverSampler, RuntimeSampler};
use crate::cuda::{check_flags, check_reserved};
use crate::edge::{Result, refuse};

/// In the order of their numbers.
const ADDRESS_MODES: [AddressMode; 4] =
    [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];

const READ_AS_INTEGER: u32 = 1;
const NORMALIZED_COORDINATES: u32 = 2;
const SRGB: u32 = 0x10;
const EXACT_LEVELS: u32 = 0x20;
const SEAMLESS: u32 = 0x40;

fn address_modes(numbers: [u32; 3]) -> Result<[AddressMode; 3]> {
    if let Some(number) = numbers.iter().find(|&&number| number as usize >= ADDRESS_MODES.len()) {
        refuse!("there is no address mode {number}");
    }
    Ok(numbers.map(|number| ADDRESS_MODES[number as usize]))
}

fn is_second(mode: u32, name: &str) -> Result<bool> {
    if mode > 1 {
        refuse!("`{name}` is {mode}, and must be 0 or 1");
    }
    Ok(mode == 1)
}

impl RuntimeSampler {
    pub fn sampler(self) -> Result<Sampler> {
        Ok(Sampler {
            address_modes: address_modes(self.addressMode)?,
            has_normalized_coordinates: self.normalizedCoords != 0,
            reads_fractions: is_second(self.readMode, "readMode")?,
            is_srgb: self.sRGB != 0,
            blends_texels: is_second(self.filterMode, "filterMode")?,
            is_seamless: self.seamlessCubemap != 0,
            border: self.borderColor,
            blends_levels: is_second(self.mipmapFilterMode, "mipmapFilterMode")?,
            blends_levels_exactly: self.disableTrilinearOptimization != 0,
            level_bias: self.mipmapLevelBias,
            level_range: [self.minMipmapLevelClamp, self.maxMipmapLevelClamp],
            max_anisotropy: self.maxAnisotropy,
        })
    }

    pub fn of(sampler: Sampler) -> Self {
        Self {
            addressMode: sampler.address_modes.map(|mode| mode as u32),
            filterMode: sampler.blends_texels.into(),
            readMode: sampler.reads_fractions.into(),
            sRGB: sampler.is_srgb.into(),
            borderColor: sampler.border,
            normalizedCoords: sampler.has_normalized_coordinates.into(),
            maxAnisotropy: sampler.max_anisotropy,
            mipmapFilterMode: sampler.blends_levels.into(),
            mipmapLevelBias: sampler.level_bias,
            minMipmapLevelClamp: sampler.level_range[0],
            maxMipmapLevelClamp: sampler.level_range[1],
            disableTrilinearOptimization: sampler.blends_levels_exactly.into(),
            seamlessCubemap: sampler.is_seamless.into(),
        }
    }
}

impl DriverSampler {
    pub fn sampler(self) -> Result<Sampler> {
        let known = READ_AS_INTEGER | NORMALIZED_COORDINATES | SRGB | EXACT_LEVELS | SEAMLESS;
        check_flags(self.flags, known.into())?;
        check_reserved("the texture's description", &self.reserved)?;
        let has = |flag: u32| self.flags & flag != 0;
        Ok(Sampler {
            address_modes: address_modes(self.addressMode)?,
            has_normalized_coordinates: has(NORMALIZED_COORDINATES),
            reads_fractions: !has(READ_AS_INTEGER),
            is_srgb: has(SRGB),
            blends_texels: is_second(self.filterMode, "filterMode")?,
            is_seamless: has(SEAMLESS),
            border: self.borderColor,
            blends_levels: is_second(self.mipmapFilterMode, "mipmapFilterMode")?,
            blends_levels_exactly: has(EXACT_LEVELS),
            level_bias: self.mipmapLevelBias,
            level_range: [self.minMipmapLevelClamp, self.maxMipmapLevelClamp],
            max_anisotropy: self.maxAnisotropy,
        })
    }

    pub fn of(sampler: Sampler) -> Self {
        let flags = [
            (READ_AS_INTEGER, !sampler.reads_fractions),
            (NORMALIZED_COORDINATES, sampler.has_normalized_coordinates),
            (SRGB, sampler.is_srgb),
            (EXACT_LEVELS, sampler.blends_levels_exactly),
            (SEAMLESS, sampler.is_seamless),
        ];
        Self {
            addressMode: sampler.address_modes.map(|mode| mode as u32),
            filterMode: sampler.blends_texels.into(),
            flags: flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum(),
            maxAnisotropy: sampler.max_anisotropy,
            mipmapFilterMode: sampler.blends_levels.into(),
            mipmapLevelBias: sampler.level_bias,
            minMipmapLevelClamp: sampler.level_range[0],
            maxMipmapLevelClamp: sampler.level_range[1],
            borderColor: sampler.border,
            reserved: [0; 12],
        }
    }
}
