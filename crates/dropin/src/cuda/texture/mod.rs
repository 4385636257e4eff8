//! Arrays, textures and surfaces.

pub mod arrays;
mod formats;
pub mod objects;
mod resources;
mod samplers;

pub use arrays::CopySide::{Plain, Within};
pub use arrays::{CudaArray, Mipmapped, rectangle, stretch};
pub use formats::driver_format;
pub use objects::Sort;
pub use resources::{Resource, View};

use crate::edge::Handle;

crate::edge::c_structs! {
    struct FlatShape = "CUDA_ARRAY_DESCRIPTOR" {
        Width: u64, Height: u64, Format: u32, NumChannels: u32,
    }

    struct Shape = "CUDA_ARRAY3D_DESCRIPTOR" {
        Width: u64, Height: u64, Depth: u64, Format: u32, NumChannels: u32, Flags: u32,
    }

    struct RuntimeSampler = "struct cudaTextureDesc" {
        addressMode: [u32; 3], filterMode: u32, readMode: u32, sRGB: i32, borderColor: [f32; 4],
        normalizedCoords: i32, maxAnisotropy: u32, mipmapFilterMode: u32, mipmapLevelBias: f32,
        minMipmapLevelClamp: f32, maxMipmapLevelClamp: f32, disableTrilinearOptimization: i32,
        seamlessCubemap: i32,
    }

    struct DriverSampler = "CUDA_TEXTURE_DESC" {
        addressMode: [u32; 3], filterMode: u32, flags: u32, maxAnisotropy: u32,
        mipmapFilterMode: u32, mipmapLevelBias: f32, minMipmapLevelClamp: f32,
        maxMipmapLevelClamp: f32, borderColor: [f32; 4], reserved: [i32; 12],
    }
}

/// Makes stale the handles of all that destroyed contexts held.
pub fn forget_destroyed() {
    Handle::<CudaArray>::destroy_all(|it| it.array.context().is_destroyed());
    Handle::<Mipmapped>::destroy_all(|it| it.array.context().is_destroyed());
    objects::forget_destroyed();
}
