//! Arrays, textures and surfaces.

use super::*;

exports! {
    Runtime, "cudart13";
    implemented {
        cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, f: i32) -> ChannelFormat
            => Ok(ChannelFormat { x, y, z, w, f });
    }
    unsupported {
        cudaArrayGetInfo cudaArrayGetMemoryRequirements cudaArrayGetPlane
        cudaArrayGetSparseProperties cudaCreateSurfaceObject cudaCreateTextureObject
        cudaDestroySurfaceObject cudaDestroyTextureObject cudaDeviceGetTexture1DLinearMaxWidth
        cudaFreeArray cudaFreeMipmappedArray cudaGetChannelDesc cudaGetMipmappedArrayLevel
        cudaGetSurfaceObjectResourceDesc cudaGetTextureObjectResourceDesc
        cudaGetTextureObjectResourceViewDesc cudaGetTextureObjectTextureDesc cudaMalloc3DArray
        cudaMallocArray cudaMallocMipmappedArray cudaMemcpy2DArrayToArray +_ptds
        cudaMemcpy2DFromArray +_ptds cudaMemcpy2DFromArrayAsync +_ptsz cudaMemcpy2DToArray +_ptds
        cudaMemcpy2DToArrayAsync +_ptsz cudaMemcpyArrayToArray +_ptds cudaMemcpyFromArray +_ptds
        cudaMemcpyFromArrayAsync +_ptsz cudaMemcpyToArray +_ptds cudaMemcpyToArrayAsync +_ptsz
        cudaMipmappedArrayGetMemoryRequirements cudaMipmappedArrayGetSparseProperties
    }
}
