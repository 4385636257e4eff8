//! Arrays, textures and surfaces.

use super::*;

exports! {
    Driver, "cuda";
    implemented {}
    unsupported {
        cuArray3DCreate @2000 cuArray3DCreate_v2 @3020 cuArray3DGetDescriptor @2000
        cuArray3DGetDescriptor_v2 @3020 cuArrayCreate @2000 cuArrayCreate_v2 @3020
        cuArrayDestroy @2000 cuArrayGetDescriptor @2000 cuArrayGetDescriptor_v2 @3020
        cuArrayGetMemoryRequirements @11060 cuArrayGetPlane @11020 cuArrayGetSparseProperties @11010
        cuDeviceGetTexture1DLinearMaxWidth @11010 cuMemMapArrayAsync @11010 +_ptsz
        cuMemcpyAtoA @2000 cuMemcpyAtoA_v2 @3020 +_ptds cuMemcpyAtoD @2000
        cuMemcpyAtoD_v2 @3020 +_ptds cuMemcpyAtoH @2000 cuMemcpyAtoH_v2 @3020 +_ptds
        cuMemcpyAtoHAsync @2000 cuMemcpyAtoHAsync_v2 @3020 +_ptsz cuMemcpyDtoA @2000
        cuMemcpyDtoA_v2 @3020 +_ptds cuMemcpyHtoA @2000 cuMemcpyHtoA_v2 @3020 +_ptds
        cuMemcpyHtoAAsync @2000 cuMemcpyHtoAAsync_v2 @3020 +_ptsz cuMipmappedArrayCreate @5000
        cuMipmappedArrayDestroy @5000 cuMipmappedArrayGetLevel @5000
        cuMipmappedArrayGetMemoryRequirements @11060 cuMipmappedArrayGetSparseProperties @11010
        cuModuleGetSurfRef @3000 cuModuleGetTexRef @2000 cuParamSetTexRef @2000
        cuSurfObjectCreate @5000 cuSurfObjectDestroy @5000 cuSurfObjectGetResourceDesc @5000
        cuSurfRefGetArray @3000 cuSurfRefSetArray @3000 cuTexObjectCreate @5000
        cuTexObjectDestroy @5000 cuTexObjectGetResourceDesc @5000
        cuTexObjectGetResourceViewDesc @5000 cuTexObjectGetTextureDesc @5000 cuTexRefCreate @2000
        cuTexRefDestroy @2000 cuTexRefGetAddress @2000 cuTexRefGetAddress_v2 @3020
        cuTexRefGetAddressMode @2000 cuTexRefGetArray @2000 cuTexRefGetBorderColor @8000
        cuTexRefGetFilterMode @2000 cuTexRefGetFlags @2000 cuTexRefGetFormat @2000
        cuTexRefGetMaxAnisotropy @5000 cuTexRefGetMipmapFilterMode @5000
        cuTexRefGetMipmapLevelBias @5000 cuTexRefGetMipmapLevelClamp @5000
        cuTexRefGetMipmappedArray @5000 cuTexRefSetAddress @2000 cuTexRefSetAddress_v2 @3020
        cuTexRefSetAddress2D @2020 cuTexRefSetAddress2D_v2 @3020 cuTexRefSetAddress2D_v3 @4010
        cuTexRefSetAddressMode @2000 cuTexRefSetArray @2000 cuTexRefSetBorderColor @8000
        cuTexRefSetFilterMode @2000 cuTexRefSetFlags @2000 cuTexRefSetFormat @2000
        cuTexRefSetMaxAnisotropy @5000 cuTexRefSetMipmapFilterMode @5000
        cuTexRefSetMipmapLevelBias @5000 cuTexRefSetMipmapLevelClamp @5000
        cuTexRefSetMipmappedArray @5000
    }
}
