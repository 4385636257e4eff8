//! Arrays, textures and surfaces.

use super::texture::*;
use super::*;

const UP: Direction = Direction::TO_DEVICE;
const DOWN: Direction = Direction::FROM_DEVICE;
const ACROSS: Direction = Direction::ON_DEVICE;

exports! {
    Driver, "cuda";
    implemented {
        cuDeviceGetTexture1DLinearMaxWidth @11010 (
            out: Out<u64>, format: u32, channels: u32, device: Ordinal,
        ) => driver_format(format, channels)
            .and_then(|_| out.set(raw::texture::max_linear_width(device.info())));

        // Arrays
        cuArrayCreate_v2 @3020 (out: Out<Id>, shape: In<FlatShape>, context: Current)
            => arrays::create(out, context, shape.0.format()?, shape.0.size(), 0);
        cuArray3DCreate_v2 @3020 (out: Out<Id>, shape: In<Shape>, context: Current)
            => arrays::create(out, context, shape.0.format()?, shape.0.size(), shape.0.Flags);
        cuArrayDestroy @2000 (array: Handle<CudaArray>, context: Current) => array.free(context);
        cuArrayGetDescriptor_v2 @3020 (out: Out<FlatShape>, array: Handle<CudaArray>)
            => out.set(array.flat_shape()?);
        cuArray3DGetDescriptor_v2 @3020 (out: Out<Shape>, array: Handle<CudaArray>)
            => out.set(array.shape());
        cuMipmappedArrayCreate @5000 (out: Out<Id>, shape: In<Shape>, levels: u32, context: Current)
            => arrays::create_mipmapped(out, context, shape.0.format()?, shape.0.size(),
                shape.0.Flags, levels);
        cuMipmappedArrayGetLevel @5000 (out: Out<Id>, array: Handle<Mipmapped>, level: u32)
            => out.set(array.level(level)?);
        cuMipmappedArrayDestroy @5000 (array: Handle<Mipmapped>, context: Current)
            => array.free(context);

        // Copies
        cuMemcpyHtoA_v2 @3020 +_ptds (
            to: Handle<CudaArray>, x: u64, from: Address, bytes: u64, stream: DefaultStream,
        ) => stream.copy(stretch(Within(to, x, 0), Plain(from, bytes), bytes, UP)?);
        cuMemcpyHtoAAsync_v2 @3020 +_ptsz (
            to: Handle<CudaArray>, x: u64, from: Address, bytes: u64, stream: Stream,
        ) => stream.copy(stretch(Within(to, x, 0), Plain(from, bytes), bytes, UP)?);
        cuMemcpyDtoA_v2 @3020 +_ptds (
            to: Handle<CudaArray>, x: u64, from: Address, bytes: u64, stream: DefaultStream,
        ) => stream.copy(stretch(Within(to, x, 0), Plain(from, bytes), bytes, ACROSS)?);
        cuMemcpyAtoH_v2 @3020 +_ptds (
            to: Address, from: Handle<CudaArray>, x: u64, bytes: u64, stream: DefaultStream,
        ) => stream.copy(stretch(Plain(to, bytes), Within(from, x, 0), bytes, DOWN)?);
        cuMemcpyAtoHAsync_v2 @3020 +_ptsz (
            to: Address, from: Handle<CudaArray>, x: u64, bytes: u64, stream: Stream,
        ) => stream.copy(stretch(Plain(to, bytes), Within(from, x, 0), bytes, DOWN)?);
        cuMemcpyAtoD_v2 @3020 +_ptds (
            to: Address, from: Handle<CudaArray>, x: u64, bytes: u64, stream: DefaultStream,
        ) => stream.copy(stretch(Plain(to, bytes), Within(from, x, 0), bytes, ACROSS)?);
        cuMemcpyAtoA_v2 @3020 +_ptds (
            to: Handle<CudaArray>, to_x: u64, from: Handle<CudaArray>, x: u64, bytes: u64,
            stream: DefaultStream,
        ) => stream.copy(stretch(Within(to, to_x, 0), Within(from, x, 0), bytes, ACROSS)?);

        // Objects
        cuTexObjectCreate @5000 (
            out: Out<u64>, resource: In<Resource>, sampler: In<DriverSampler>,
            view: Option<In<View>>, context: Current, api: Api, _capture: NoCapture,
        ) => objects::create(out, context, resource.0.source(api)?,
            Some(sampler.0.sampler()?), view);
        cuTexObjectDestroy @5000 (handle: u64, context: Current, _capture: NoCapture)
            => objects::destroy(context, handle, Sort::Texture);
        cuTexObjectGetResourceDesc @5000 (
            out: Out<Resource>, handle: u64, context: Current, api: Api,
        ) => out.set(Resource::of(&objects::find(context, handle, Sort::Texture)?.source, api));
        cuTexObjectGetTextureDesc @5000 (out: Out<DriverSampler>, handle: u64, context: Current)
            => out.set(DriverSampler::of(objects::find(context, handle, Sort::Texture)?.sampler));
        cuTexObjectGetResourceViewDesc @5000 (out: Out<View>, handle: u64, context: Current)
            => out.set(objects::find(context, handle, Sort::Texture)?.view()?);
        cuSurfObjectCreate @5000 (
            out: Out<u64>, resource: In<Resource>, context: Current, api: Api, _capture: NoCapture,
        ) => objects::create(out, context, resource.0.source(api)?, None, None);
        cuSurfObjectDestroy @5000 (handle: u64, context: Current, _capture: NoCapture)
            => objects::destroy(context, handle, Sort::Surface);
        cuSurfObjectGetResourceDesc @5000 (
            out: Out<Resource>, handle: u64, context: Current, api: Api,
        ) => out.set(Resource::of(&objects::find(context, handle, Sort::Surface)?.source, api));
    }
    unsupported {
        cuArray3DCreate @2000 cuArray3DGetDescriptor @2000 cuArrayCreate @2000
        cuArrayGetDescriptor @2000 cuArrayGetMemoryRequirements @11060 cuArrayGetPlane @11020
        cuArrayGetSparseProperties @11010 cuMemMapArrayAsync @11010 +_ptsz cuMemcpyAtoA @2000
        cuMemcpyAtoD @2000 cuMemcpyAtoH @2000 cuMemcpyAtoHAsync @2000 cuMemcpyDtoA @2000
        cuMemcpyHtoA @2000 cuMemcpyHtoAAsync @2000 cuMipmappedArrayGetMemoryRequirements @11060
        cuMipmappedArrayGetSparseProperties @11010 cuModuleGetSurfRef @3000 cuModuleGetTexRef @2000
        cuParamSetTexRef @2000 cuSurfRefGetArray @3000 cuSurfRefSetArray @3000 cuTexRefCreate @2000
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
