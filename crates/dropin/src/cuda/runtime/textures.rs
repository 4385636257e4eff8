//! Arrays, textures and surfaces.

use super::texture::*;
use super::*;

exports! {
    Runtime, "cudart13";
    implemented {
        cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, f: i32) -> ChannelFormat
            => Ok(ChannelFormat { x, y, z, w, f });
        cudaDeviceGetTexture1DLinearMaxWidth(
            out: Out<u64>, format: In<ChannelFormat>, device: Ordinal,
        ) => format.0.format().and_then(|_| out.set(raw::texture::max_linear_width(device.info())));

        // Arrays
        cudaMallocArray(
            out: Out<Id>, format: In<ChannelFormat>, width: u64, height: u64, flags: u32,
            context: Current,
        ) => arrays::create(out, context, format.0.format()?, [width, height, 0], flags);
        cudaMalloc3DArray(
            out: Out<Id>, format: In<ChannelFormat>, size: Extent, flags: u32, context: Current,
        ) => arrays::create(out, context, format.0.format()?, size.into(), flags);
        cudaFreeArray(array: Option<Handle<CudaArray>>, context: Current)
            => array.map_or(Ok(()), |array| array.free(context));
        cudaGetChannelDesc(out: Out<ChannelFormat>, array: Handle<CudaArray>)
            => out.set(ChannelFormat::of(array.format()));
        cudaArrayGetInfo(
            format: Option<Out<ChannelFormat>>, size: Option<Out<Extent>>, flags: Option<Out<u32>>,
            array: Handle<CudaArray>,
        ) => array.report(format, size, flags);
        cudaMallocMipmappedArray(
            out: Out<Id>, format: In<ChannelFormat>, size: Extent, levels: u32, flags: u32,
            context: Current,
        ) => arrays::create_mipmapped(out, context, format.0.format()?, size.into(), flags, levels);
        cudaGetMipmappedArrayLevel(out: Out<Id>, array: Handle<Mipmapped>, level: u32)
            => out.set(array.level(level)?);
        cudaFreeMipmappedArray(array: Option<Handle<Mipmapped>>, context: Current)
            => array.map_or(Ok(()), |array| array.free(context));

        // Copies
        cudaMemcpy2DToArray +_ptds (
            to: Handle<CudaArray>, x: u64, y: u64, from: Address, pitch: u64, width: u64,
            height: u64, kind: Direction, stream: DefaultStream,
        ) => stream.copy(rectangle(Within(to, x, y), Plain(from, pitch), width, height, kind)?);
        cudaMemcpy2DToArrayAsync +_ptsz (
            to: Handle<CudaArray>, x: u64, y: u64, from: Address, pitch: u64, width: u64,
            height: u64, kind: Direction, stream: Stream,
        ) => stream.copy(rectangle(Within(to, x, y), Plain(from, pitch), width, height, kind)?);
        cudaMemcpy2DFromArray +_ptds (
            to: Address, pitch: u64, from: Handle<CudaArray>, x: u64, y: u64, width: u64,
            height: u64, kind: Direction, stream: DefaultStream,
        ) => stream.copy(rectangle(Plain(to, pitch), Within(from, x, y), width, height, kind)?);
        cudaMemcpy2DFromArrayAsync +_ptsz (
            to: Address, pitch: u64, from: Handle<CudaArray>, x: u64, y: u64, width: u64,
            height: u64, kind: Direction, stream: Stream,
        ) => stream.copy(rectangle(Plain(to, pitch), Within(from, x, y), width, height, kind)?);
        cudaMemcpy2DArrayToArray +_ptds (
            to: Handle<CudaArray>, to_x: u64, to_y: u64, from: Handle<CudaArray>, x: u64, y: u64,
            width: u64, height: u64, kind: Direction, stream: DefaultStream,
        ) => stream.copy(rectangle(Within(to, to_x, to_y), Within(from, x, y), width, height,
            kind)?);
        cudaMemcpyToArray +_ptds (
            to: Handle<CudaArray>, x: u64, y: u64, from: Address, bytes: u64, kind: Direction,
            stream: DefaultStream,
        ) => stream.copy(stretch(Within(to, x, y), Plain(from, bytes), bytes, kind)?);
        cudaMemcpyToArrayAsync +_ptsz (
            to: Handle<CudaArray>, x: u64, y: u64, from: Address, bytes: u64, kind: Direction,
            stream: Stream,
        ) => stream.copy(stretch(Within(to, x, y), Plain(from, bytes), bytes, kind)?);
        cudaMemcpyFromArray +_ptds (
            to: Address, from: Handle<CudaArray>, x: u64, y: u64, bytes: u64, kind: Direction,
            stream: DefaultStream,
        ) => stream.copy(stretch(Plain(to, bytes), Within(from, x, y), bytes, kind)?);
        cudaMemcpyFromArrayAsync +_ptsz (
            to: Address, from: Handle<CudaArray>, x: u64, y: u64, bytes: u64, kind: Direction,
            stream: Stream,
        ) => stream.copy(stretch(Plain(to, bytes), Within(from, x, y), bytes, kind)?);
        cudaMemcpyArrayToArray +_ptds (
            to: Handle<CudaArray>, to_x: u64, to_y: u64, from: Handle<CudaArray>, x: u64, y: u64,
            bytes: u64, kind: Direction, stream: DefaultStream,
        ) => stream.copy(stretch(Within(to, to_x, to_y), Within(from, x, y), bytes, kind)?);

        // Objects
        cudaCreateTextureObject(
            out: Out<u64>, resource: In<Resource>, sampler: In<RuntimeSampler>,
            view: Option<In<View>>, context: Current, api: Api, _capture: NoCapture,
        ) => objects::create_strictly(out, context, resource.0.source(api)?,
            sampler.0.sampler()?, view);
        cudaDestroyTextureObject(handle: u64, context: Current, _capture: NoCapture)
            => objects::destroy(context, handle, Sort::Texture);
        cudaGetTextureObjectResourceDesc(
            out: Out<Resource>, handle: u64, context: Current, api: Api,
        ) => out.set(Resource::of(&objects::find(context, handle, Sort::Texture)?.source, api));
        cudaGetTextureObjectTextureDesc(out: Out<RuntimeSampler>, handle: u64, context: Current)
            => out.set(RuntimeSampler::of(objects::find(context, handle, Sort::Texture)?.sampler));
        cudaGetTextureObjectResourceViewDesc(out: Out<View>, handle: u64, context: Current)
            => out.set(objects::find(context, handle, Sort::Texture)?.view()?);
        cudaCreateSurfaceObject(
            out: Out<u64>, resource: In<Resource>, context: Current, api: Api, _capture: NoCapture,
        ) => objects::create(out, context, resource.0.source(api)?, None, None);
        cudaDestroySurfaceObject(handle: u64, context: Current, _capture: NoCapture)
            => objects::destroy(context, handle, Sort::Surface);
        cudaGetSurfaceObjectResourceDesc(
            out: Out<Resource>, handle: u64, context: Current, api: Api,
        ) => out.set(Resource::of(&objects::find(context, handle, Sort::Surface)?.source, api));
    }
    unsupported {
        cudaArrayGetMemoryRequirements cudaArrayGetPlane cudaArrayGetSparseProperties
        cudaMipmappedArrayGetMemoryRequirements cudaMipmappedArrayGetSparseProperties
    }
}
