//! Memory and its pools.

use super::*;

exports! {
    Runtime, "cudart13";
    implemented {
        // Memory
        cudaMemGetInfo(free: Option<Out<u64>>, total: Option<Out<u64>>, context: Current)
            => device::memory(free, total, context);
        cudaMalloc(out: Out<Address>, bytes: u64, context: Current)
            => memory::device(out, bytes, context);
        cudaMallocPitch(
            out: Out<Address>, pitch: Out<u64>, width: u64, height: u64, context: Current,
        ) => memory::pitched(out, pitch, (width, height), context);
        cudaMalloc3D(out: Out<PitchedPointer>, extent: Extent, context: Current)
            => memory::volume(out, extent, context);
        cudaMallocManaged(out: Out<Address>, bytes: u64, flags: u32, context: Current)
            => memory::managed(out, bytes, flags, context);
        cudaMallocHost(out: Out<Address>, bytes: u64, context: Current)
            => memory::pinned(out, bytes, 0, context);
        cudaHostAlloc(out: Out<Address>, bytes: u64, flags: u32, context: Current)
            => memory::pinned(out, bytes, flags, context);
        cudaFree(address: Address, api: Api) => memory::free(address, Release::Device, api);
        cudaFreeHost(address: Address, api: Api) => memory::free(address, Release::Host, api);
        cudaHostRegister(address: Address, bytes: u64, flags: u32, context: Current)
            => memory::register(address, bytes, flags, context);
        cudaHostUnregister(address: NotNull, context: Current)
            => Ok(context.core.unregister_host(address.0.0, Policy::Cuda)?);
        cudaHostGetDevicePointer(out: Out<Address>, host: Address, flags: u32)
            => pointer::device_address(out, host, flags);
        cudaHostGetFlags(out: Out<u32>, host: Address) => pointer::host_flags(out, host);
        cudaPointerGetAttributes(out: Out<PointerAttributes>, address: Address)
            => out.set(pointer::runtime_attributes(address)?);
        cudaMemPrefetchAsync +_ptsz (
            address: Address, bytes: u64, to: Location, flags: u32, stream: Uncaptured,
        ) => managed::prefetch(address, bytes, to, flags, &stream.0);
        cudaMemAdvise(
            address: Address, bytes: u64, advice: u32, location: Location, context: Current,
            _capture: NoCapture,
        ) => managed::advise(address, bytes, advice, location, context);
        cudaMemRangeGetAttribute(
            out: Out<i32>, size: usize, attribute: u32, address: Address, bytes: u64,
        ) => managed::attribute(out, size, attribute, (address, bytes));
        cudaMemRangeGetAttributes(
            places: Array<Address>, sizes: Array<usize>, attributes: Array<u32>, count: usize,
            address: Address, bytes: u64,
        ) => managed::attributes((places, sizes, attributes), count, (address, bytes));
        cudaStreamAttachMemAsync +_ptsz (
            stream: Uncaptured, address: Address, bytes: u64, flags: u32, _capture: NoCapture,
        ) => managed::attach(address, bytes, flags, &stream.0);

        // Stream-ordered memory
        cudaMallocAsync +_ptsz (out: Out<Address>, bytes: u64, stream: Stream)
            => pool::allocate(out, bytes, None, &stream);
        cudaMallocFromPoolAsync +_ptsz (
            out: Out<Address>, bytes: u64, pool: Handle<Pool>, stream: Stream,
        ) => pool::allocate(out, bytes, Some(pool), &stream);
        cudaFreeAsync +_ptsz (address: Address, stream: Stream)
            => memory::free_in_order(address, &stream);
        cudaDeviceGetDefaultMemPool(out: Out<Id>, device: Ordinal)
            => out.set(pool::default(device));
        cudaDeviceGetMemPool(out: Out<Id>, device: Ordinal) => out.set(pool::current(device).id);
        cudaDeviceSetMemPool(device: Ordinal, pool: Handle<Pool>)
            => pool::set_current(device, pool);
        cudaMemGetDefaultMemPool(out: Out<Id>, location: In<Location>, kind: i32)
            => out.set(pool::default(pool::device_at(location.0, kind)?));
        cudaMemGetMemPool(out: Out<Id>, location: In<Location>, kind: i32)
            => out.set(pool::current(pool::device_at(location.0, kind)?).id);
        cudaMemSetMemPool(location: In<Location>, kind: i32, pool: Handle<Pool>)
            => pool::set_current(pool::device_at(location.0, kind)?, pool);
        cudaMemPoolCreate(out: Out<Id>, properties: In<PoolProperties>, _capture: NoCapture)
            => pool::create(out, properties.0);
        cudaMemPoolDestroy(pool: Handle<Pool>) => pool::destroy(pool);
        cudaMemPoolGetAttribute(
            pool: Handle<Pool>, attribute: u32, out: Out<u8>, _capture: NoCapture,
        ) => pool::attribute(&pool, attribute as usize, out);
        cudaMemPoolSetAttribute(
            pool: Handle<Pool>, attribute: u32, value: Out<u8>, _capture: NoCapture,
        ) => pool::set_attribute(&pool, attribute as usize, value);
        cudaMemPoolGetAccess(
            out: Out<i32>, pool: Handle<Pool>, from: In<Location>, _capture: NoCapture,
        ) => out.set(pool::access(&pool, from.0)?);
        cudaMemPoolSetAccess(
            pool: Handle<Pool>, wishes: Array<PoolAccess>, count: usize, _capture: NoCapture,
        ) => pool::set_access(&pool, wishes, count);
        cudaMemPoolTrimTo(_pool: Handle<Pool>, _keep: u64, _capture: NoCapture) => Ok(());
        cudaDeviceGraphMemTrim(device: Ordinal) => pool::trim_graph_memory(device);
        cudaDeviceGetGraphMemAttribute(device: Ordinal, attribute: u32, out: Out<u64>)
            => pool::graph_memory(device, attribute, out);
        cudaDeviceSetGraphMemAttribute(device: Ordinal, attribute: u32, value: In<u64>)
            => pool::reset_graph_memory(device, attribute, value.0);
    }
}
