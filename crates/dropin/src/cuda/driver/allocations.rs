//! Memory and its pools.

use super::*;

exports! {
    Driver, "cuda";
    implemented {
        // Memory
        cuMemGetInfo_v2 @3020 (free: Option<Out<u64>>, total: Option<Out<u64>>, context: Current)
            => device::memory(free, total, context);
        cuMemAlloc_v2 @3020 (out: Out<Address>, bytes: u64, context: Current)
            => memory::device(out, memory::not_empty(bytes)?, context);
        cuMemAllocPitch_v2 @3020 (
            out: Out<Address>, pitch: Out<u64>, width: u64, height: u64, element: u32,
            context: Current,
        ) => memory::pitched(out, pitch, memory::driver_rows(width, height, element)?, context);
        cuMemAllocManaged @6000 (out: Out<Address>, bytes: u64, flags: u32, context: Current)
            => memory::managed(out, memory::not_empty(bytes)?, flags, context);
        cuMemAllocHost_v2 @3020 (out: Out<Address>, bytes: u64, context: Current)
            => memory::pinned(out, bytes, 0, context);
        cuMemHostAlloc @2020 (out: Out<Address>, bytes: u64, flags: u32, context: Current)
            => memory::pinned(out, bytes, flags, context);
        cuMemFree_v2 @3020 (address: Address, api: Api)
            => memory::free(address, Release::Device, api);
        cuMemFreeHost @2000 (address: Address, api: Api)
            => memory::free(address, Release::Host, api);
        cuMemHostRegister @4000 (address: Address, bytes: u64, flags: u32, context: Current)
            => memory::register(address, bytes, flags, context);
        cuMemHostRegister_v2 @6050 (address: Address, bytes: u64, flags: u32, context: Current)
            => memory::register(address, bytes, flags, context);
        cuMemHostUnregister @4000 (address: NotNull, context: Current)
            => Ok(context.core.unregister_host(address.0.0, Policy::Cuda)?);
        cuMemHostGetDevicePointer_v2 @3020 (out: Out<Address>, host: Address, flags: u32)
            => pointer::device_address(out, host, flags);
        cuMemHostGetFlags @2030 (out: Out<u32>, host: Address) => pointer::host_flags(out, host);
        cuPointerGetAttribute @4000 (out: Out<u8>, attribute: u32, address: Address)
            => pointer::attribute(out, attribute, address);
        cuPointerGetAttributes @7000 (
            count: u32, attributes: Array<u32>, places: Array<Address>, address: Address,
        ) => pointer::attributes(count, attributes, places, address);
        cuMemGetAddressRange_v2 @3020 (
            base: Option<Out<Address>>, bytes: Option<Out<u64>>, address: Address,
        ) => pointer::range(base, bytes, address);
        cuMemPrefetchAsync_v2 @12020 +_ptsz (
            address: Address, bytes: u64, to: Location, flags: u32, stream: Uncaptured,
        ) => managed::prefetch(address, bytes, to, flags, &stream.0);
        cuMemPrefetchAsync @8000 +_ptsz (address: Address, bytes: u64, to: i32, stream: Uncaptured)
            => managed::prefetch(address, bytes, Location::of_ordinal(to), 0, &stream.0);
        cuMemAdvise_v2 @12020 (
            address: Address, bytes: u64, advice: u32, location: Location, context: Current,
            _capture: NoCapture,
        ) => managed::advise(address, bytes, advice, location, context);
        cuMemAdvise @8000 (
            address: Address, bytes: u64, advice: u32, device: i32, context: Current,
            _capture: NoCapture,
        ) => managed::advise(address, bytes, advice, Location::of_ordinal(device), context);
        cuMemRangeGetAttribute @8000 (
            out: Out<i32>, size: usize, attribute: u32, address: Address, bytes: u64,
        ) => managed::attribute(out, size, attribute, (address, bytes));
        cuMemRangeGetAttributes @8000 (
            places: Array<Address>, sizes: Array<usize>, attributes: Array<u32>, count: usize,
            address: Address, bytes: u64,
        ) => managed::attributes((places, sizes, attributes), count, (address, bytes));
        cuStreamAttachMemAsync @6000 +_ptsz (
            stream: Uncaptured, address: Address, bytes: u64, flags: u32, _capture: NoCapture,
        ) => managed::attach(address, bytes, flags, &stream.0);

        // Stream-ordered memory
        cuMemAllocAsync @11020 +_ptsz (out: Out<Address>, bytes: u64, stream: Stream)
            => pool::allocate(out, bytes, None, &stream);
        cuMemAllocFromPoolAsync @11020 +_ptsz (
            out: Out<Address>, bytes: u64, pool: Handle<Pool>, stream: Stream,
        ) => pool::allocate(out, bytes, Some(pool), &stream);
        cuMemFreeAsync @11020 +_ptsz (address: Address, stream: Stream)
            => memory::free_in_order(address, &stream);
        cuDeviceGetDefaultMemPool @11020 (out: Out<Id>, device: Ordinal)
            => out.set(pool::default(device));
        cuDeviceGetMemPool @11020 (out: Out<Id>, device: Ordinal)
            => out.set(pool::current(device).id);
        cuDeviceSetMemPool @11020 (device: Ordinal, pool: Handle<Pool>)
            => pool::set_current(device, pool);
        cuMemGetDefaultMemPool @13000 (out: Out<Id>, location: In<Location>, kind: i32)
            => out.set(pool::default(pool::device_at(location.0, kind)?));
        cuMemGetMemPool @13000 (out: Out<Id>, location: In<Location>, kind: i32)
            => out.set(pool::current(pool::device_at(location.0, kind)?).id);
        cuMemSetMemPool @13000 (location: In<Location>, kind: i32, pool: Handle<Pool>)
            => pool::set_current(pool::device_at(location.0, kind)?, pool);
        cuMemPoolCreate @11020 (out: Out<Id>, properties: In<PoolProperties>, _capture: NoCapture)
            => pool::create(out, properties.0);
        cuMemPoolDestroy @11020 (pool: Handle<Pool>) => pool::destroy(pool);
        cuMemPoolGetAttribute @11020 (
            pool: Handle<Pool>, attribute: u32, out: Out<u8>, _capture: NoCapture,
        ) => pool::attribute(&pool, attribute as usize, out);
        cuMemPoolSetAttribute @11020 (
            pool: Handle<Pool>, attribute: u32, value: Out<u8>, _capture: NoCapture,
        ) => pool::set_attribute(&pool, attribute as usize, value);
        cuMemPoolGetAccess @11020 (
            out: Out<i32>, pool: Handle<Pool>, from: In<Location>, _capture: NoCapture,
        ) => out.set(pool::access(&pool, from.0)?);
        cuMemPoolSetAccess @11020 (
            pool: Handle<Pool>, wishes: Array<PoolAccess>, count: usize, _capture: NoCapture,
        ) => pool::set_access(&pool, wishes, count);
        cuMemPoolTrimTo @11020 (_pool: Handle<Pool>, _keep: u64, _capture: NoCapture) => Ok(());
        cuDeviceGraphMemTrim @11040 (device: Ordinal) => pool::trim_graph_memory(device);
        cuDeviceGetGraphMemAttribute @11040 (device: Ordinal, attribute: u32, out: Out<u64>)
            => pool::graph_memory(device, attribute, out);
        cuDeviceSetGraphMemAttribute @11040 (device: Ordinal, attribute: u32, value: In<u64>)
            => pool::reset_graph_memory(device, attribute, value.0);
    }
}
