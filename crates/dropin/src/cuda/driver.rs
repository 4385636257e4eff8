//! The table of `libcuda.so.1`. Each `@` gives the CUDA version that introduced the name.

use gantry::raw::{self, CaptureMode, Kernel, Operation, Policy, Release, Source};

use super::capture::Answers;
use super::context::{Chosen, Context, Current, Hint};
use super::copy::{Direction, Submit};
use super::device::Ordinal;
use super::event::Event;
use super::executable::Executable;
use super::function::{LibraryKernel, SharedForBlock};
use super::graph::{EdgeData, Graph};
use super::jit_log::JitLog;
use super::link::Link;
use super::module::{Code, Library, Module};
use super::node::{Node, Work};
use super::pool::Pool;
use super::status::{Driver, Text};
use super::stream::{AttributeValue, Callback, Created, DefaultStream, Stream};
use super::structs::*;
use super::*;
use crate::edge::*;

/// The version of every context made since CUDA 3.2.
const CONTEXT_VERSION: u32 = 3020;
const LAZY_LOADING: u32 = 2;

exports! {
    Driver, "cuda";
    implemented {
        // Errors and versions
        cuInit @2000 (flags: u32) => status::initialize(flags);
        cuGetErrorName @6000 (code: u32, out: Out<Address>)
            => status::driver_text(code, Text::Name, out);
        cuGetErrorString @6000 (code: u32, out: Out<Address>)
            => status::driver_text(code, Text::Meaning, out);
        cuDriverGetVersion @2020 (out: Out<i32>) => out.set(VERSION);
        cuGetProcAddress @11030 (
            name: Name, out: Out<Address>, version: i32, flags: u64, call: Call,
        ) => entry_points::find(name, out, (version.into(), flags), None, call);
        cuGetProcAddress_v2 @12000 (
            name: Name, out: Out<Address>, version: i32, flags: u64, status: Option<Out<u32>>,
            call: Call,
        ) => entry_points::find(name, out, (version.into(), flags), status, call);
        cuGetExportTable @3000 (out: Out<Address>, id: In<[u8; 16]>)
            => entry_points::export_table(out, id);
        cuProfilerStart @4000 (_context: Current) => Ok(());
        cuProfilerStop @4000 (_context: Current) => Ok(());

        // Devices
        cuDeviceGetCount @2000 (out: Out<i32>) => device::count(out);
        cuDeviceGet @2000 (out: Out<i32>, device: Ordinal) => out.set(device::ordinal(device));
        cuDeviceGetAttribute @2000 (out: Out<i32>, attribute: i32, device: Ordinal)
            => device::attribute(out, attribute, device);
        cuDeviceComputeCapability @2000 (major: Out<i32>, minor: Out<i32>, device: Ordinal)
            => device::compute_capability(major, minor, device);
        cuDeviceGetName @2000 (out: Out<u8>, capacity: i32, device: Ordinal)
            => device::write_text(out, capacity, &device.info().name);
        cuDeviceGetUuid @9020 (out: Out<[u8; 16]>, device: Ordinal) => out.set(device.info().uuid);
        cuDeviceGetUuid_v2 @11040 (out: Out<[u8; 16]>, device: Ordinal)
            => out.set(device.info().uuid);
        cuDeviceTotalMem_v2 @3020 (out: Out<u64>, device: Ordinal)
            => out.set(device.info().memory_bytes);
        cuDeviceGetExecAffinitySupport @11040 (out: Out<i32>, _kind: u32, _device: Ordinal)
            => out.set(0);
        cuDeviceGetPCIBusId @4010 (out: Out<u8>, capacity: i32, device: Ordinal)
            => device::write_text(out, capacity, &device::bus_id(device));
        cuDeviceGetByPCIBusId @4010 (out: Out<i32>, id: Name) => device::by_bus_id(out, id);
        cuDeviceCanAccessPeer @4000 (out: Out<i32>, _device: Ordinal, _peer: Ordinal) => out.set(0);
        cuCtxEnablePeerAccess @4000 (peer: Handle<Context>, flags: u32, _context: Current)
            => device::enable_peer_context(peer, flags);
        cuCtxDisablePeerAccess @4000 (_peer: Handle<Context>, _context: Current)
            => device::disable_peer();

        // Contexts
        cuDevicePrimaryCtxRetain @7000 (out: Out<Id>, device: Ordinal)
            => context::retain_primary(out, device);
        cuDevicePrimaryCtxRelease @7000 (device: Ordinal) => context::release_primary(device);
        cuDevicePrimaryCtxRelease_v2 @11000 (device: Ordinal) => context::release_primary(device);
        cuDevicePrimaryCtxReset @7000 (device: Ordinal) => context::reset_primary(device);
        cuDevicePrimaryCtxReset_v2 @11000 (device: Ordinal) => context::reset_primary(device);
        cuDevicePrimaryCtxSetFlags @7000 (device: Ordinal, flags: u32)
            => context::set_primary_flags(device, flags);
        cuDevicePrimaryCtxSetFlags_v2 @11000 (device: Ordinal, flags: u32)
            => context::set_primary_flags(device, flags);
        cuDevicePrimaryCtxGetState @7000 (device: Ordinal, flags: Out<u32>, active: Out<i32>)
            => context::primary_state(device, flags, active);
        cuCtxCreate @2000 (out: Out<Id>, flags: u32, device: Ordinal)
            => context::create(out, flags, device);
        cuCtxCreate_v2 @3020 (out: Out<Id>, flags: u32, device: Ordinal)
            => context::create(out, flags, device);
        cuCtxCreate_v3 @11040 (
            out: Out<Id>, _affinities: Address, count: i32, flags: u32, device: Ordinal,
        ) => context::check_affinities(count).and_then(|()| context::create(out, flags, device));
        cuCtxCreate_v4 @12050 (
            out: Out<Id>, parameters: Option<In<ContextParameters>>, flags: u32, device: Ordinal,
        )
            => context::check_parameters(parameters).and_then(|()| context::create(out, flags,
                device));
        cuCtxDestroy @2000 (context: Option<Handle<Context>>) => context::destroy(context);
        cuCtxDestroy_v2 @4000 (context: Option<Handle<Context>>) => context::destroy(context);
        cuCtxPushCurrent @2000 (context: Handle<Context>) => context::push(context);
        cuCtxPushCurrent_v2 @4000 (context: Handle<Context>) => context::push(context);
        cuCtxPopCurrent @2000 (out: Option<Out<Id>>) => context::pop(out);
        cuCtxPopCurrent_v2 @4000 (out: Option<Out<Id>>) => context::pop(out);
        cuCtxSetCurrent @4000 (context: Option<Handle<Context>>) => context::set_current(context);
        cuCtxGetCurrent @4000 (out: Out<Id>) => out.set(context::current_id());
        cuCtxGetDevice @2000 (out: Out<i32>, context: Late<Current>)
            => out.set(device::ordinal(context.map_err(Failure::routine)?.core.device()));
        cuCtxGetDevice_v2 @13000 (out: Out<i32>, context: Chosen)
            => out.set(device::ordinal(context.0.core.device()));
        cuCtxGetApiVersion @3020 (_context: Chosen, out: Out<u32>) => out.set(CONTEXT_VERSION);
        cuCtxGetId @12000 (context: Chosen, out: Out<u64>) => out.set(context.0.core.id());
        cuCtxGetFlags @7000 (out: Out<u32>, context: Current) => out.set(context.core.flags());
        cuCtxSetFlags @12010 (flags: u32, context: Current)
            => context::checked_flags(flags).map(|flags| context.core.set_flags(flags));
        cuCtxSynchronize @2000 (context: Current) => Ok(context.core.synchronize()?);
        cuCtxSynchronize_v2 @13000 (context: Chosen) => Ok(context.0.core.synchronize()?);
        cuCtxGetLimit @3010 (out: Out<u64>, limit: u32, context: Current)
            => out.set(context.limit(limit)?);
        cuCtxSetLimit @3010 (limit: u32, value: u64, context: Current)
            => context.set_limit(limit, value);
        cuCtxGetCacheConfig @3020 (out: Out<u32>, context: Current)
            => out.set(context.hint(Hint::CachePreference) as u32);
        cuCtxSetCacheConfig @3020 (choice: u32, context: Current)
            => context.set_hint(Hint::CachePreference, choice.into(), 3);
        cuCtxGetSharedMemConfig @4020 (out: Out<u32>, _context: Current)
            => out.set(FOUR_BYTE_BANKS);
        cuCtxSetSharedMemConfig @4020 (choice: u32, _context: Current)
            => function::prefer(choice, 2);
        cuCtxResetPersistingL2Cache @11000 (_context: Current) => Ok(());

        // Streams
        cuCtxGetStreamPriorityRange @5050 (
            least: Option<Out<i32>>, greatest: Option<Out<i32>>, _context: Current,
        ) => stream::priority_range(least, greatest);
        cuStreamCreate @2000 (out: Out<Id>, flags: u32, context: Current)
            => stream::create(out, flags, 0, context);
        cuStreamCreateWithPriority @5050 (out: Out<Id>, flags: u32, priority: i32, context: Current)
            => stream::create(out, flags, priority, context);
        cuStreamDestroy @2000 (stream: Handle<Created>) => stream.destroy();
        cuStreamDestroy_v2 @4000 (stream: Handle<Created>) => stream.destroy();
        cuStreamQuery @2000 +_ptsz (stream: Stream) => stream::ready(stream.is_idle());
        cuStreamSynchronize @2000 +_ptsz (stream: Stream) => Ok(stream.synchronize()?);
        cuStreamGetFlags @5050 +_ptsz (stream: Stream, out: Out<u32>)
            => out.set(stream::flags(&stream));
        cuStreamGetPriority @5050 +_ptsz (stream: Stream, out: Out<i32>)
            => out.set(stream.priority());
        cuStreamGetId @12000 +_ptsz (stream: Stream, out: Out<u64>) => out.set(stream.id());
        cuStreamGetDevice @12080 +_ptsz (stream: Stream, out: Out<i32>)
            => out.set(device::ordinal(stream.context().device()));
        cuStreamGetCtx @9020 +_ptsz (stream: Stream, out: Out<Id>)
            => out.set(context::handle_of(stream.context()));
        cuStreamGetCtx_v2 @12050 +_ptsz (stream: Stream, out: Out<Id>, green: Out<Id>)
            => out.set(context::handle_of(stream.context())).and(green.set(Id::NULL));
        cuStreamGetGreenCtx @12040 (_stream: Stream, out: Out<Id>) => out.set(Id::NULL);
        cuStreamAddCallback @5000 +_ptsz (
            stream: Stream, callback: Callback, data: Address, flags: u32, api: Api,
        ) => stream::add_callback(stream, callback, data, flags, api);
        cuLaunchHostFunc @10000 +_ptsz (stream: Stream, function: HostFunction, data: Address)
            => Ok(stream.call(stream::host_call(function, data))?);
        cuStreamGetAttribute @11000 +_ptsz (
            stream: Stream, attribute: u32, out: Out<AttributeValue>,
        ) => out.set(stream.attribute(attribute)?);
        cuStreamSetAttribute @11000 +_ptsz (
            stream: Stream, attribute: u32, value: In<AttributeValue>,
        ) => stream.set_attribute(attribute, value.0);
        cuStreamCopyAttributes @11000 +_ptsz (to: Stream, from: Stream)
            => to.copy_attributes(&from);

        // Events
        cuEventCreate @2000 (out: Out<Id>, flags: u32, context: Current)
            => event::create(out, flags, context);
        cuEventDestroy @2000 (event: Handle<Event>) => event.destroy();
        cuEventDestroy_v2 @4000 (event: Handle<Event>) => event.destroy();
        cuEventRecord @2000 +_ptsz (event: Handle<Event>, stream: Stream)
            => event::record(&event, &stream, 0);
        cuEventRecordWithFlags @11010 +_ptsz (event: Handle<Event>, stream: Stream, flags: u32)
            => event::record(&event, &stream, flags);
        cuEventQuery @2000 (event: Handle<Event>) => stream::ready(event.0.is_complete());
        cuEventSynchronize @2000 (event: Handle<Event>) => Ok(event.0.synchronize()?);
        cuEventElapsedTime @2000 (out: Out<f32>, start: Handle<Event>, end: Handle<Event>)
            => event::elapsed(out, &start, &end);
        cuEventElapsedTime_v2 @12080 (out: Out<f32>, start: Handle<Event>, end: Handle<Event>)
            => event::elapsed(out, &start, &end);
        cuStreamWaitEvent @3020 +_ptsz (stream: Stream, event: Handle<Event>, flags: u32)
            => event::wait(&stream, &event, flags);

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
            address: Address, bytes: u64, to: Location, flags: u32, _stream: Stream,
        ) => managed::prefetch(address, bytes, to, flags);
        cuMemPrefetchAsync @8000 +_ptsz (address: Address, bytes: u64, to: i32, _stream: Stream)
            => managed::prefetch(address, bytes, Location::of_ordinal(to), 0);
        cuMemAdvise_v2 @12020 (address: Address, bytes: u64, advice: u32, location: Location)
            => managed::advise(address, bytes, advice, location);
        cuMemAdvise @8000 (address: Address, bytes: u64, advice: u32, device: i32)
            => managed::advise(address, bytes, advice, Location::of_ordinal(device));
        cuStreamAttachMemAsync @6000 +_ptsz (
            _stream: Stream, address: Address, bytes: u64, flags: u32,
        ) => managed::attach(address, bytes, flags);

        // Stream-ordered memory
        cuMemAllocAsync @11020 +_ptsz (out: Out<Address>, bytes: u64, stream: Stream)
            => pool::allocate(out, bytes, None, &stream);
        cuMemAllocFromPoolAsync @11020 +_ptsz (
            out: Out<Address>, bytes: u64, pool: Handle<Pool>, stream: Stream,
        ) => pool::allocate(out, bytes, Some(pool), &stream);
        cuMemFreeAsync @11020 +_ptsz (address: Address, stream: Stream)
            => pool::freeing(address, || stream.free(address.0));
        cuDeviceGetDefaultMemPool @11020 (out: Out<Id>, device: Ordinal)
            => out.set(pool::default(device));
        cuDeviceGetMemPool @11020 (out: Out<Id>, device: Ordinal)
            => out.set(pool::current(device).id);
        cuDeviceSetMemPool @11020 (device: Ordinal, pool: Handle<Pool>)
            => pool::set_current(device, pool);
        cuMemPoolCreate @11020 (out: Out<Id>, properties: In<PoolProperties>)
            => pool::create(out, properties.0);
        cuMemPoolDestroy @11020 (pool: Handle<Pool>) => pool::destroy(pool);
        cuMemPoolGetAttribute @11020 (pool: Handle<Pool>, attribute: u32, out: Out<u8>)
            => pool::attribute(&pool, attribute as usize, out);
        cuMemPoolSetAttribute @11020 (pool: Handle<Pool>, attribute: u32, value: Out<u8>)
            => pool::set_attribute(&pool, attribute as usize, value);
        cuMemPoolGetAccess @11020 (out: Out<i32>, pool: Handle<Pool>, from: In<Location>)
            => out.set(pool::access(&pool, from.0)?);
        cuMemPoolSetAccess @11020 (pool: Handle<Pool>, wishes: Array<PoolAccess>, count: usize)
            => pool::set_access(&pool, wishes, count);
        cuMemPoolTrimTo @11020 (_pool: Handle<Pool>, _keep: u64) => Ok(());
        cuDeviceGraphMemTrim @11040 (_device: Ordinal) => Ok(());

        // Copies and fills
        cuMemcpy @4000 +_ptds (to: Address, from: Address, bytes: u64, stream: DefaultStream)
            => stream.copy(Direction::INFERRED.linear(to, from, bytes));
        cuMemcpyAsync @4000 +_ptsz (to: Address, from: Address, bytes: u64, stream: Stream)
            => stream.copy(Direction::INFERRED.linear(to, from, bytes));
        cuMemcpyHtoD_v2 @3020 +_ptds (to: Address, from: Address, bytes: u64, stream: DefaultStream)
            => stream.copy(Direction::TO_DEVICE.linear(to, from, bytes));
        cuMemcpyHtoDAsync_v2 @3020 +_ptsz (to: Address, from: Address, bytes: u64, stream: Stream)
            => stream.copy(Direction::TO_DEVICE.linear(to, from, bytes));
        cuMemcpyDtoH_v2 @3020 +_ptds (to: Address, from: Address, bytes: u64, stream: DefaultStream)
            => stream.copy(Direction::FROM_DEVICE.linear(to, from, bytes));
        cuMemcpyDtoHAsync_v2 @3020 +_ptsz (to: Address, from: Address, bytes: u64, stream: Stream)
            => stream.copy(Direction::FROM_DEVICE.linear(to, from, bytes));
        cuMemcpyDtoD_v2 @3020 +_ptds (to: Address, from: Address, bytes: u64, stream: DefaultStream)
            => stream.copy(Direction::ON_DEVICE.linear(to, from, bytes));
        cuMemcpyDtoDAsync_v2 @3020 +_ptsz (to: Address, from: Address, bytes: u64, stream: Stream)
            => stream.copy(Direction::ON_DEVICE.linear(to, from, bytes));
        cuMemcpyPeer @4000 +_ptds (
            to: Address, _to_context: Chosen, from: Address, _from_context: Chosen, bytes: u64,
            stream: DefaultStream,
        ) => stream.copy(Direction::ON_DEVICE.linear(to, from, bytes));
        cuMemcpyPeerAsync @4000 +_ptsz (
            to: Address, _to_context: Chosen, from: Address, _from_context: Chosen, bytes: u64,
            stream: Stream,
        ) => stream.copy(Direction::ON_DEVICE.linear(to, from, bytes));
        cuMemcpy2D_v2 @3020 +_ptds (copy: In<DriverCopy2D>, stream: DefaultStream)
            => stream.copy(copy.0.transfer()?);
        cuMemcpy2DAsync_v2 @3020 +_ptsz (copy: In<DriverCopy2D>, stream: Stream)
            => stream.copy(copy.0.transfer()?);
        cuMemcpy2DUnaligned_v2 @3020 +_ptds (copy: In<DriverCopy2D>, stream: DefaultStream)
            => stream.copy(copy.0.transfer()?);
        cuMemcpy3D_v2 @3020 +_ptds (copy: In<DriverCopy>, stream: DefaultStream)
            => stream.copy(copy.0.transfer()?);
        cuMemcpy3DAsync_v2 @3020 +_ptsz (copy: In<DriverCopy>, stream: Stream)
            => stream.copy(copy.0.transfer()?);
        cuMemcpy3DPeer @4000 +_ptds (copy: In<DriverCopy>, stream: DefaultStream)
            => stream.copy(copy.0.transfer()?);
        cuMemcpy3DPeerAsync @4000 +_ptsz (copy: In<DriverCopy>, stream: Stream)
            => stream.copy(copy.0.transfer()?);
        cuMemsetD8_v2 @3020 +_ptds (to: Address, value: u8, count: u64, stream: DefaultStream)
            => stream.fill(copy::elements(to, &value.to_ne_bytes(), count));
        cuMemsetD8Async @3020 +_ptsz (to: Address, value: u8, count: u64, stream: Stream)
            => stream.fill(copy::elements(to, &value.to_ne_bytes(), count));
        cuMemsetD2D8_v2 @3020 +_ptds (
            to: Address, pitch: u64, value: u8, count: u64, height: u64, stream: DefaultStream,
        ) => stream.fill(copy::rows(to, pitch, &value.to_ne_bytes(), count, height));
        cuMemsetD2D8Async @3020 +_ptsz (
            to: Address, pitch: u64, value: u8, count: u64, height: u64, stream: Stream,
        ) => stream.fill(copy::rows(to, pitch, &value.to_ne_bytes(), count, height));
        cuMemsetD16_v2 @3020 +_ptds (to: Address, value: u16, count: u64, stream: DefaultStream)
            => stream.fill(copy::elements(to, &value.to_ne_bytes(), count));
        cuMemsetD16Async @3020 +_ptsz (to: Address, value: u16, count: u64, stream: Stream)
            => stream.fill(copy::elements(to, &value.to_ne_bytes(), count));
        cuMemsetD2D16_v2 @3020 +_ptds (
            to: Address, pitch: u64, value: u16, count: u64, height: u64, stream: DefaultStream,
        ) => stream.fill(copy::rows(to, pitch, &value.to_ne_bytes(), count, height));
        cuMemsetD2D16Async @3020 +_ptsz (
            to: Address, pitch: u64, value: u16, count: u64, height: u64, stream: Stream,
        ) => stream.fill(copy::rows(to, pitch, &value.to_ne_bytes(), count, height));
        cuMemsetD32_v2 @3020 +_ptds (to: Address, value: u32, count: u64, stream: DefaultStream)
            => stream.fill(copy::elements(to, &value.to_ne_bytes(), count));
        cuMemsetD32Async @3020 +_ptsz (to: Address, value: u32, count: u64, stream: Stream)
            => stream.fill(copy::elements(to, &value.to_ne_bytes(), count));
        cuMemsetD2D32_v2 @3020 +_ptds (
            to: Address, pitch: u64, value: u32, count: u64, height: u64, stream: DefaultStream,
        ) => stream.fill(copy::rows(to, pitch, &value.to_ne_bytes(), count, height));
        cuMemsetD2D32Async @3020 +_ptsz (
            to: Address, pitch: u64, value: u32, count: u64, height: u64, stream: Stream,
        ) => stream.fill(copy::rows(to, pitch, &value.to_ne_bytes(), count, height));

        // Modules and libraries
        cuModuleLoad @2000 (out: Out<Id>, path: Name, context: Current)
            => module::load(out, Code::File(path), JitLog::default(), context);
        cuModuleLoadData @2000 (out: Out<Id>, image: NotNull, context: Current)
            => module::load(out, Code::Memory(image), JitLog::default(), context);
        cuModuleLoadFatBinary @2000 (out: Out<Id>, image: NotNull, context: Current)
            => module::load(out, Code::Memory(image), JitLog::default(), context);
        cuModuleLoadDataEx @2010 (
            out: Out<Id>, image: NotNull, count: u32, options: Array<u32>, values: Array<Address>,
            context: Current,
        ) => module::load(out, Code::Memory(image), JitLog::new(count, options, values)?, context);
        cuModuleUnload @2000 (module: Handle<Module>) => module.unload();
        cuModuleGetLoadingMode @11070 (out: Out<u32>) => out.set(LAZY_LOADING);
        cuModuleGetFunction @2000 (out: Out<Id>, module: Handle<Module>, name: Name)
            => module.function(out, name);
        cuModuleGetFunctionCount @12040 (out: Out<u32>, module: Handle<Module>)
            => out.set(module.function_count());
        cuModuleEnumerateFunctions @12040 (out: Out<Id>, room: u32, module: Handle<Module>)
            => module.functions(out, room);
        cuModuleGetGlobal_v2 @3020 (
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, module: Handle<Module>,
            name: Name,
        ) => module.variable(address, bytes, name);
        cuLibraryLoadData @12000 (
            out: Out<Id>, image: NotNull, options: Array<u32>, values: Array<Address>, count: u32,
            _hints: Address, _hint_values: Address, _hint_count: u32,
        ) => module::load_library(out, Code::Memory(image), JitLog::new(count, options, values)?);
        cuLibraryLoadFromFile @12000 (
            out: Out<Id>, path: Name, options: Array<u32>, values: Array<Address>, count: u32,
            _hints: Address, _hint_values: Address, _hint_count: u32,
        ) => module::load_library(out, Code::File(path), JitLog::new(count, options, values)?);
        cuLibraryUnload @12000 (library: Handle<Library>) => library.unload();
        cuLibraryGetKernel @12000 (out: Out<Id>, library: Handle<Library>, name: Name)
            => library.kernel(out, name);
        cuLibraryGetKernelCount @12040 (out: Out<u32>, library: Handle<Library>)
            => out.set(library.kernel_count());
        cuLibraryEnumerateKernels @12040 (out: Out<Id>, room: u32, library: Handle<Library>)
            => library.kernels(out, room);
        cuLibraryGetGlobal @12000 (
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, library: Handle<Library>,
            name: Name, api: Api,
        ) => library.variable((address, bytes), name, false, api);
        cuLibraryGetManaged @12000 (
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, library: Handle<Library>,
            name: Name, api: Api,
        ) => library.variable((address, bytes), name, true, api);
        cuLibraryGetModule @12000 (out: Out<Id>, library: Handle<Library>, api: Api)
            => out.set(module::handle_of(&library.module(api)?));
        cuLinkCreate @5050 (
            count: u32, options: Array<u32>, values: Array<Address>, out: Out<Id>, context: Current,
        ) => link::create((count, options, values), out, context);
        cuLinkCreate_v2 @6050 (
            count: u32, options: Array<u32>, values: Array<Address>, out: Out<Id>, context: Current,
        ) => link::create((count, options, values), out, context);
        cuLinkAddData @5050 (
            link: Handle<Link>, kind: u32, data: NotNull, bytes: usize, _name: Address, count: u32,
            options: Array<u32>, values: Array<Address>,
        ) => link.add(kind, Ok(Source::bytes(data.bytes(bytes))), (count, options, values));
        cuLinkAddData_v2 @6050 (
            link: Handle<Link>, kind: u32, data: NotNull, bytes: usize, _name: Address, count: u32,
            options: Array<u32>, values: Array<Address>,
        ) => link.add(kind, Ok(Source::bytes(data.bytes(bytes))), (count, options, values));
        cuLinkAddFile @5050 (
            link: Handle<Link>, kind: u32, path: Name, count: u32, options: Array<u32>,
            values: Array<Address>,
        ) => link.add(kind, Source::file(path.as_path()), (count, options, values));
        cuLinkAddFile_v2 @6050 (
            link: Handle<Link>, kind: u32, path: Name, count: u32, options: Array<u32>,
            values: Array<Address>,
        ) => link.add(kind, Source::file(path.as_path()), (count, options, values));
        cuLinkComplete @5050 (link: Handle<Link>, start: Out<Address>, bytes: Option<Out<usize>>)
            => link.complete(start, bytes);
        cuLinkDestroy @5050 (link: Handle<Link>) => link.destroy();

        // Kernels
        cuFuncGetAttribute @2020 (out: Out<i32>, attribute: u32, kernel: Kernel)
            => function::attribute(out, attribute, &kernel);
        cuFuncSetAttribute @9000 (kernel: Kernel, attribute: u32, value: i32)
            => function::set_attribute(&kernel, attribute, value);
        cuFuncSetCacheConfig @3000 (_kernel: Kernel, choice: u32) => function::prefer(choice, 3);
        cuFuncSetSharedMemConfig @4020 (_kernel: Kernel, choice: u32)
            => function::prefer(choice, 2);
        cuFuncGetName @12030 (out: Out<Address>, kernel: Kernel)
            => out.set(function::name(&kernel));
        cuFuncGetParamInfo @12040 (
            kernel: Kernel, index: usize, offset: Out<usize>, size: Option<Out<usize>>,
        ) => function::parameter(&kernel, index, offset, size);
        cuFuncGetModule @11000 (out: Out<Id>, kernel: Kernel)
            => out.set(module::handle_of(kernel.module()));
        cuFuncIsLoaded @12040 (out: Out<u32>, _kernel: Kernel) => out.set(1);
        cuFuncLoad @12040 (_kernel: Kernel) => Ok(());
        cuKernelGetFunction @12000 (out: Out<Id>, kernel: Kernel)
            => out.set(function::function_of(&kernel).id);
        cuKernelGetLibrary @12050 (out: Out<Id>, kernel: Handle<LibraryKernel>)
            => out.set(kernel.library);
        cuKernelGetName @12030 (out: Out<Address>, kernel: Id, api: Api)
            => out.set(function::name(&function::anywhere(kernel, api)?));
        cuKernelGetParamInfo @12040 (
            kernel: Id, index: usize, offset: Out<usize>, size: Option<Out<usize>>, api: Api,
        ) => function::parameter(&function::anywhere(kernel, api)?, index, offset, size);
        cuKernelGetAttribute @12000 (
            out: Out<i32>, attribute: u32, kernel: Id, device: Ordinal, api: Api,
        ) => function::attribute(out, attribute, &function::on_device(kernel, device, api)?);
        cuKernelSetAttribute @12000 (
            attribute: u32, value: i32, kernel: Id, device: Ordinal, api: Api,
        ) => function::set_device_attribute(kernel, (attribute, value), device, api);
        cuKernelSetCacheConfig @12000 (kernel: Id, choice: u32, device: Ordinal, api: Api)
            => function::on_device(kernel, device, api).and(function::prefer(choice, 3));
        cuOccupancyMaxActiveBlocksPerMultiprocessor @6050 (
            out: Out<u32>, kernel: Kernel, threads: i32, shared: u64,
        ) => function::resident_blocks(out, &kernel, threads, shared, 0);
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags @7000 (
            out: Out<u32>, kernel: Kernel, threads: i32, shared: u64, flags: u32,
        ) => function::resident_blocks(out, &kernel, threads, shared, flags);
        cuOccupancyAvailableDynamicSMemPerBlock @10020 (
            out: Out<u64>, kernel: Kernel, blocks: i32, threads: i32,
        ) => function::available_shared(out, &kernel, blocks, threads);
        cuOccupancyMaxPotentialBlockSize @6050 (
            grid: Out<u32>, block: Out<u32>, kernel: Kernel, varying: Option<SharedForBlock>,
            fixed: u64, limit: i32,
        ) => function::best_block((grid, block), &kernel, (varying, fixed), limit, 0);
        cuOccupancyMaxPotentialBlockSizeWithFlags @7000 (
            grid: Out<u32>, block: Out<u32>, kernel: Kernel, varying: Option<SharedForBlock>,
            fixed: u64, limit: i32, flags: u32,
        ) => function::best_block((grid, block), &kernel, (varying, fixed), limit, flags);

        // Launches
        cuLaunchKernel @4000 +_ptsz (
            kernel: Id, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32,
            stream: Stream, arguments: Array<Address>, extra: Array<Address>,
        )
            => launch::kernel(kernel, launch::shape([gx, gy, gz], [bx, by, bz], shared), &stream,
                (arguments, extra));
        cuLaunchCooperativeKernel @9000 +_ptsz (
            kernel: Id, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32,
            stream: Stream, arguments: Array<Address>,
        )
            => launch::cooperative(kernel, launch::shape([gx, gy, gz], [bx, by, bz], shared),
                &stream, arguments);
        cuLaunchKernelEx @11060 +_ptsz (
            config: In<DriverLaunch>, kernel: Id, arguments: Array<Address>, extra: Array<Address>,
            call: Call,
        ) => config.0.launch(kernel, (arguments, extra), call);

        // Capture
        cuStreamBeginCapture_v2 @10010 +_ptsz (stream: Stream, mode: CaptureMode)
            => Ok(stream.begin_capture(mode)?);
        cuStreamBeginCapture @10000 +_ptsz (stream: Stream)
            => Ok(stream.begin_capture(CaptureMode::Global)?);
        cuStreamBeginCaptureToGraph @12030 +_ptsz (
            stream: Stream, graph: Handle<Graph>, after: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize, mode: CaptureMode,
        ) => capture::begin_into(&stream, &graph, (after, data, count), mode);
        cuStreamEndCapture @10000 +_ptsz (stream: Stream, out: Option<Out<Id>>)
            => capture::end(&stream, out);
        cuThreadExchangeStreamCaptureMode @10010 (mode: Out<u32>) => capture::exchange_mode(mode);
        cuStreamIsCapturing @10000 +_ptsz (stream: Stream, status: Out<u32>)
            => capture::query(&stream, status, Answers::default());
        cuStreamGetCaptureInfo @10010 +_ptsz (
            stream: Stream, status: Out<u32>, id: Option<Out<u64>>,
        ) => capture::query(&stream, status, Answers { id, ..Answers::default() });
        cuStreamGetCaptureInfo_v2 @11030 +_ptsz (
            stream: Stream, status: Out<u32>, id: Option<Out<u64>>, graph: Option<Out<Id>>,
            after: Option<Out<Array<Id>>>, count: Option<Out<usize>>,
        ) => capture::query(&stream, status, Answers { id, graph, after, data: None, count });
        cuStreamGetCaptureInfo_v3 @12030 +_ptsz (
            stream: Stream, status: Out<u32>, id: Option<Out<u64>>, graph: Option<Out<Id>>,
            after: Option<Out<Array<Id>>>, data: Option<Out<Array<EdgeData>>>,
            count: Option<Out<usize>>,
        ) => capture::query(&stream, status, Answers { id, graph, after, data, count });
        cuStreamUpdateCaptureDependencies @11030 +_ptsz (
            stream: Stream, after: Array<Id>, count: usize, flags: u32,
        ) => capture::update_dependencies(&stream, (after, None, count), flags);
        cuStreamUpdateCaptureDependencies_v2 @12030 +_ptsz (
            stream: Stream, after: Array<Id>, data: Option<Array<EdgeData>>, count: usize,
            flags: u32,
        ) => capture::update_dependencies(&stream, (after, data, count), flags);

        // Graphs
        cuGraphCreate @10000 (out: Out<Id>, flags: u32) => graph::create(out, flags);
        cuGraphDestroy @10000 (graph: Handle<Graph>) => graph::destroy(graph);
        cuGraphClone @10000 (out: Out<Id>, graph: Handle<Graph>) => graph.duplicate(out);
        cuGraphNodeFindInClone @10000 (out: Out<Id>, original: Handle<Node>, clone: Handle<Graph>)
            => clone.find_clone(out, &original);
        cuGraphGetNodes @10000 (graph: Handle<Graph>, out: Option<Out<Id>>, count: Out<usize>)
            => graph::list(&graph.core.nodes(), &out, &None, &count);
        cuGraphGetRootNodes @10000 (graph: Handle<Graph>, out: Option<Out<Id>>, count: Out<usize>)
            => graph::list(&graph.core.roots(), &out, &None, &count);
        cuGraphGetEdges @10000 (
            graph: Handle<Graph>, from: Option<Out<Id>>, to: Option<Out<Id>>, count: Out<usize>,
        ) => graph.edges(from, to, None, count);
        cuGraphGetEdges_v2 @12030 (
            graph: Handle<Graph>, from: Option<Out<Id>>, to: Option<Out<Id>>,
            data: Option<Out<EdgeData>>, count: Out<usize>,
        ) => graph.edges(from, to, data, count);
        cuGraphAddDependencies @10000 (
            graph: Handle<Graph>, from: Array<Id>, to: Array<Id>, count: usize,
        ) => graph.change_edges(raw::Graph::add_edges, (from, to), None, count);
        cuGraphAddDependencies_v2 @12030 (
            graph: Handle<Graph>, from: Array<Id>, to: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize,
        ) => graph.change_edges(raw::Graph::add_edges, (from, to), data, count);
        cuGraphRemoveDependencies @10000 (
            graph: Handle<Graph>, from: Array<Id>, to: Array<Id>, count: usize,
        ) => graph.change_edges(raw::Graph::remove_edges, (from, to), None, count);
        cuGraphRemoveDependencies_v2 @12030 (
            graph: Handle<Graph>, from: Array<Id>, to: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize,
        ) => graph.change_edges(raw::Graph::remove_edges, (from, to), data, count);
        cuGraphNodeGetDependencies @10000 (
            node: Handle<Node>, out: Option<Out<Id>>, count: Out<usize>,
        ) => graph::list(&node.core.dependencies()?, &out, &None, &count);
        cuGraphNodeGetDependencies_v2 @12030 (
            node: Handle<Node>, out: Option<Out<Id>>, data: Option<Out<EdgeData>>,
            count: Out<usize>,
        ) => graph::list(&node.core.dependencies()?, &out, &data, &count);
        cuGraphNodeGetDependentNodes @10000 (
            node: Handle<Node>, out: Option<Out<Id>>, count: Out<usize>,
        ) => graph::list(&node.core.dependents()?, &out, &None, &count);
        cuGraphNodeGetDependentNodes_v2 @12030 (
            node: Handle<Node>, out: Option<Out<Id>>, data: Option<Out<EdgeData>>,
            count: Out<usize>,
        ) => graph::list(&node.core.dependents()?, &out, &data, &count);

        // Nodes
        cuGraphDestroyNode @10000 (node: Handle<Node>) => node.remove();
        cuGraphNodeGetType @10000 (node: Handle<Node>, out: Out<u32>) => out.set(node.kind()?);
        cuGraphAddEmptyNode @10000 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
        ) => graph.add(out, after, count, Operation::Empty);
        cuGraphAddMemAllocNode @11040 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            request: Out<NodeAllocation>, api: Api,
        ) => graph.add_allocation(out, (after, count), request, api);
        cuGraphMemAllocNodeGetParams @11040 (node: Handle<Node>, out: Out<NodeAllocation>)
            => node.allocation(out);
        cuGraphAddMemFreeNode @11040 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, address: Address,
        ) => graph.add(out, after, count, Operation::free(address.0)?);
        cuGraphMemFreeNodeGetParams @11040 (node: Handle<Node>, out: Out<Address>)
            => node.subject(node::FREE, out);
        cuGraphAddKernelNode @10000 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            work: Work<KernelCall>,
        ) => graph.add(out, after, count, work.0);
        cuGraphKernelNodeGetParams @10000 (node: Handle<Node>, out: Out<KernelCall>, api: Api)
            => node.describe(out, api);
        cuGraphKernelNodeSetParams @10000 (node: Handle<Node>, work: Work<KernelCall>)
            => node.set(work.0);
        cuGraphExecKernelNodeSetParams @10010 (
            executable: Handle<Executable>, node: Handle<Node>, work: Work<KernelCall>,
        ) => executable.set(&node, work.0);
        cuGraphAddKernelNode_v2 @12000 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            work: Work<DriverKernelCall>,
        ) => graph.add(out, after, count, work.0);
        cuGraphKernelNodeGetParams_v2 @12000 (
            node: Handle<Node>, out: Out<DriverKernelCall>, api: Api,
        ) => node.describe(out, api);
        cuGraphKernelNodeSetParams_v2 @12000 (node: Handle<Node>, work: Work<DriverKernelCall>)
            => node.set(work.0);
        cuGraphExecKernelNodeSetParams_v2 @12000 (
            executable: Handle<Executable>, node: Handle<Node>, work: Work<DriverKernelCall>,
        ) => executable.set(&node, work.0);
        cuGraphAddHostNode @10000 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            work: Work<HostCall>,
        ) => graph.add(out, after, count, work.0);
        cuGraphHostNodeGetParams @10000 (node: Handle<Node>, out: Out<HostCall>, api: Api)
            => node.describe(out, api);
        cuGraphHostNodeSetParams @10000 (node: Handle<Node>, work: Work<HostCall>)
            => node.set(work.0);
        cuGraphExecHostNodeSetParams @10020 (
            executable: Handle<Executable>, node: Handle<Node>, work: Work<HostCall>,
        ) => executable.set(&node, work.0);
        cuGraphAddMemsetNode @10000 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, work: Work<Fill>,
            _context: Option<Handle<Context>>,
        ) => graph.add(out, after, count, work.0);
        cuGraphMemsetNodeGetParams @10000 (node: Handle<Node>, out: Out<Fill>, api: Api)
            => node.describe(out, api);
        cuGraphMemsetNodeSetParams @10000 (node: Handle<Node>, work: Work<Fill>)
            => node.set(work.0);
        cuGraphExecMemsetNodeSetParams @10020 (
            executable: Handle<Executable>, node: Handle<Node>, work: Work<Fill>,
            _context: Option<Handle<Context>>,
        ) => executable.set(&node, work.0);
        cuGraphAddMemcpyNode @10000 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            work: Work<DriverCopy>, _context: Option<Handle<Context>>,
        ) => graph.add(out, after, count, work.0);
        cuGraphMemcpyNodeGetParams @10000 (node: Handle<Node>, out: Out<DriverCopy>, api: Api)
            => node.describe(out, api);
        cuGraphMemcpyNodeSetParams @10000 (node: Handle<Node>, work: Work<DriverCopy>)
            => node.set(work.0);
        cuGraphExecMemcpyNodeSetParams @10020 (
            executable: Handle<Executable>, node: Handle<Node>, work: Work<DriverCopy>,
            _context: Option<Handle<Context>>,
        ) => executable.set(&node, work.0);
        cuGraphAddChildGraphNode @10000 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            child: Handle<Graph>,
        ) => graph.add(out, after, count, Operation::Child(child.core.clone()));
        cuGraphChildGraphNodeGetGraph @10000 (node: Handle<Node>, out: Out<Id>)
            => node.subject(node::CHILD, out);
        cuGraphExecChildGraphNodeSetParams @11010 (
            executable: Handle<Executable>, node: Handle<Node>, child: Handle<Graph>,
        ) => executable.set(&node, Operation::Child(child.core.clone()));
        cuGraphAddEventRecordNode @11010 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            event: Handle<Event>,
        ) => graph.add(out, after, count, Operation::Record(event.0.clone()));
        cuGraphEventRecordNodeGetEvent @11010 (node: Handle<Node>, out: Out<Id>)
            => node.subject(node::RECORD, out);
        cuGraphEventRecordNodeSetEvent @11010 (node: Handle<Node>, event: Handle<Event>)
            => node.set(Operation::Record(event.0.clone()));
        cuGraphExecEventRecordNodeSetEvent @11010 (
            executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>,
        ) => executable.set(&node, Operation::Record(event.0.clone()));
        cuGraphAddEventWaitNode @11010 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            event: Handle<Event>,
        ) => graph.add(out, after, count, Operation::Wait(event.0.clone()));
        cuGraphEventWaitNodeGetEvent @11010 (node: Handle<Node>, out: Out<Id>)
            => node.subject(node::WAIT, out);
        cuGraphEventWaitNodeSetEvent @11010 (node: Handle<Node>, event: Handle<Event>)
            => node.set(Operation::Wait(event.0.clone()));
        cuGraphExecEventWaitNodeSetEvent @11010 (
            executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>,
        ) => executable.set(&node, Operation::Wait(event.0.clone()));
        cuGraphAddNode @12020 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, work: Out<AnyNode>,
            api: Api,
        ) => any_node::add(out, &graph, (after, None, count), work, api);
        cuGraphAddNode_v2 @12030 (
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize, work: Out<AnyNode>, api: Api,
        ) => any_node::add(out, &graph, (after, data, count), work, api);
        cuGraphNodeSetParams @12020 (node: Handle<Node>, work: Out<AnyNode>, api: Api)
            => node.set(any_node::operation(&work, api)?);
        cuGraphExecNodeSetParams @12020 (
            executable: Handle<Executable>, node: Handle<Node>, work: Out<AnyNode>, api: Api,
        ) => executable.set(&node, any_node::operation(&work, api)?);

        // Executable graphs
        cuGraphInstantiateWithFlags @11040 (out: Out<Id>, graph: Handle<Graph>, flags: u64)
            => executable::instantiate(out, &graph, flags);
        cuGraphInstantiate @10000 (
            out: Out<Id>, graph: Handle<Graph>, culprit: Option<Out<Id>>, log: Option<Out<u8>>,
            capacity: usize,
        ) => executable::instantiate_with_log(out, &graph, culprit, (log, capacity));
        cuGraphInstantiate_v2 @11000 (
            out: Out<Id>, graph: Handle<Graph>, culprit: Option<Out<Id>>, log: Option<Out<u8>>,
            capacity: usize,
        ) => executable::instantiate_with_log(out, &graph, culprit, (log, capacity));
        cuGraphInstantiateWithParams @12000 +_ptsz (
            out: Out<Id>, graph: Handle<Graph>, request: Out<Instantiation>,
        ) => executable::instantiate_with(out, &graph, request);
        cuGraphExecDestroy @10000 (executable: Handle<Executable>) => executable.destroy();
        cuGraphExecGetFlags @12000 (executable: Handle<Executable>, out: Out<u64>)
            => out.set(executable.flags);
        cuGraphUpload @11010 +_ptsz (_executable: Handle<Executable>, _stream: Stream) => Ok(());
        cuGraphLaunch @10000 +_ptsz (executable: Handle<Executable>, stream: Stream)
            => executable.launch(&stream);
        cuGraphExecUpdate_v2 @12000 (
            executable: Handle<Executable>, graph: Handle<Graph>, out: Out<UpdateResult>,
        ) => executable.update(&graph, |verdict| out.set(verdict));
        cuGraphExecUpdate @10020 (
            executable: Handle<Executable>, graph: Handle<Graph>, culprit: Out<Id>, out: Out<i32>,
        ) => executable.update(&graph, |it| culprit.set(it.errorNode).and(out.set(it.result)));
        cuGraphNodeSetEnabled @11060 (
            executable: Handle<Executable>, node: Handle<Node>, enabled: u32,
        ) => Ok(executable.core.set_enabled(&node.core, enabled != 0)?);
        cuGraphNodeGetEnabled @11060 (
            executable: Handle<Executable>, node: Handle<Node>, out: Out<u32>,
        ) => out.set(executable.core.is_enabled(&node.core)?.into());
    }
    unsupported {
        cuArray3DCreate @2000 cuArray3DCreate_v2 @3020 cuArray3DGetDescriptor @2000
        cuArray3DGetDescriptor_v2 @3020 cuArrayCreate @2000 cuArrayCreate_v2 @3020
        cuArrayDestroy @2000 cuArrayGetDescriptor @2000 cuArrayGetDescriptor_v2 @3020
        cuArrayGetMemoryRequirements @11060 cuArrayGetPlane @11020 cuArrayGetSparseProperties @11010
        cuCheckpointProcessCheckpoint @12080 cuCheckpointProcessGetRestoreThreadId @12080
        cuCheckpointProcessGetState @12080 cuCheckpointProcessLock @12080
        cuCheckpointProcessRestore @12080 cuCheckpointProcessUnlock @12080
        cuCoredumpGetAttribute @12010 cuCoredumpGetAttributeGlobal @12010
        cuCoredumpSetAttribute @12010 cuCoredumpSetAttributeGlobal @12010 cuCtxAttach @2000
        cuCtxDetach @2000 cuCtxFromGreenCtx @12040 cuCtxGetDevResource @12040
        cuCtxGetExecAffinity @11040 cuCtxRecordEvent @12050 cuCtxWaitEvent @12050
        cuDestroyExternalMemory @10000 cuDestroyExternalSemaphore @10000
        cuDevResourceGenerateDesc @12040 cuDevSmResourceSplitByCount @12040
        cuDeviceGetDevResource @12040 cuDeviceGetGraphMemAttribute @11040
        cuDeviceGetHostAtomicCapabilities @13000 cuDeviceGetLuid @10000
        cuDeviceGetNvSciSyncAttributes @10020 cuDeviceGetP2PAtomicCapabilities @13000
        cuDeviceGetP2PAttribute @8000 cuDeviceGetProperties @2000
        cuDeviceGetTexture1DLinearMaxWidth @11010 cuDeviceRegisterAsyncNotification @12040
        cuDeviceSetGraphMemAttribute @11040 cuDeviceTotalMem @2000
        cuDeviceUnregisterAsyncNotification @12040 cuEGLStreamConsumerAcquireFrame @7000
        cuEGLStreamConsumerConnect @7000 cuEGLStreamConsumerConnectWithFlags @8000
        cuEGLStreamConsumerDisconnect @7000 cuEGLStreamConsumerReleaseFrame @7000
        cuEGLStreamProducerConnect @7000 cuEGLStreamProducerDisconnect @7000
        cuEGLStreamProducerPresentFrame @7000 cuEGLStreamProducerReturnFrame @7000
        cuEventCreateFromEGLSync @9000 cuExternalMemoryGetMappedBuffer @10000
        cuExternalMemoryGetMappedMipmappedArray @10000 cuFlushGPUDirectRDMAWrites @11030
        cuFuncSetBlockShape @2000 cuFuncSetSharedSize @2000 cuGLCtxCreate @2000
        cuGLCtxCreate_v2 @3020 cuGLGetDevices @4010 cuGLGetDevices_v2 @6050 cuGLInit @2000
        cuGLMapBufferObject @2000 cuGLMapBufferObject_v2 @3020 +_ptds cuGLMapBufferObjectAsync @2030
        cuGLMapBufferObjectAsync_v2 @3020 +_ptsz cuGLRegisterBufferObject @2000
        cuGLSetBufferObjectMapFlags @2030 cuGLUnmapBufferObject @2000
        cuGLUnmapBufferObjectAsync @2030 cuGLUnregisterBufferObject @2000
        cuGraphAddBatchMemOpNode @11070 cuGraphAddExternalSemaphoresSignalNode @11020
        cuGraphAddExternalSemaphoresWaitNode @11020 cuGraphBatchMemOpNodeGetParams @11070
        cuGraphBatchMemOpNodeSetParams @11070 cuGraphConditionalHandleCreate @12030
        cuGraphDebugDotPrint @11030 cuGraphExecBatchMemOpNodeSetParams @11070
        cuGraphExecExternalSemaphoresSignalNodeSetParams @11020
        cuGraphExecExternalSemaphoresWaitNodeSetParams @11020
        cuGraphExternalSemaphoresSignalNodeGetParams @11020
        cuGraphExternalSemaphoresSignalNodeSetParams @11020
        cuGraphExternalSemaphoresWaitNodeGetParams @11020
        cuGraphExternalSemaphoresWaitNodeSetParams @11020 cuGraphKernelNodeCopyAttributes @11000
        cuGraphKernelNodeGetAttribute @11000 cuGraphKernelNodeSetAttribute @11000
        cuGraphReleaseUserObject @11030 cuGraphRetainUserObject @11030
        cuGraphicsEGLRegisterImage @7000 cuGraphicsGLRegisterBuffer @3000
        cuGraphicsGLRegisterImage @3000 cuGraphicsMapResources @3000 +_ptsz
        cuGraphicsResourceGetMappedEglFrame @7000 cuGraphicsResourceGetMappedMipmappedArray @5000
        cuGraphicsResourceGetMappedPointer @3000 cuGraphicsResourceGetMappedPointer_v2 @3020
        cuGraphicsResourceSetMapFlags @3000 cuGraphicsResourceSetMapFlags_v2 @6050
        cuGraphicsSubResourceGetMappedArray @3000 cuGraphicsUnmapResources @3000 +_ptsz
        cuGraphicsUnregisterResource @3000 cuGraphicsVDPAURegisterOutputSurface @3010
        cuGraphicsVDPAURegisterVideoSurface @3010 cuGreenCtxCreate @12040 cuGreenCtxDestroy @12040
        cuGreenCtxGetDevResource @12040 cuGreenCtxGetId @12090 cuGreenCtxRecordEvent @12040
        cuGreenCtxStreamCreate @12050 cuGreenCtxWaitEvent @12040 cuImportExternalMemory @10000
        cuImportExternalSemaphore @10000 cuIpcCloseMemHandle @4010 cuIpcGetEventHandle @4010
        cuIpcGetMemHandle @4010 cuIpcOpenEventHandle @4010 cuIpcOpenMemHandle @4010
        cuIpcOpenMemHandle_v2 @11000 cuLaunch @2000 cuLaunchCooperativeKernelMultiDevice @9000
        cuLaunchGrid @2000 cuLaunchGridAsync @2000 cuLibraryGetUnifiedFunction @12000
        cuLogsCurrent @12090 cuLogsDumpToFile @12090 cuLogsDumpToMemory @12090
        cuLogsRegisterCallback @12090 cuLogsUnregisterCallback @12090 cuMemAddressFree @10020
        cuMemAddressReserve @10020 cuMemAlloc @2000 cuMemAllocHost @2000 cuMemAllocPitch @2000
        cuMemBatchDecompressAsync @12060 +_ptsz cuMemCreate @10020
        cuMemDiscardAndPrefetchBatchAsync @13000 +_ptsz cuMemDiscardBatchAsync @13000 +_ptsz
        cuMemExportToShareableHandle @10020 cuMemFree @2000 cuMemGetAccess @10020
        cuMemGetAddressRange @2000 cuMemGetAllocationGranularity @10020
        cuMemGetAllocationPropertiesFromHandle @10020 cuMemGetDefaultMemPool @13000
        cuMemGetHandleForAddressRange @11070 cuMemGetInfo @2000 cuMemGetMemPool @13000
        cuMemHostGetDevicePointer @2020 cuMemImportFromShareableHandle @10020 cuMemMap @10020
        cuMemMapArrayAsync @11010 +_ptsz cuMemPoolExportPointer @11020
        cuMemPoolExportToShareableHandle @11020 cuMemPoolImportFromShareableHandle @11020
        cuMemPoolImportPointer @11020 cuMemPrefetchBatchAsync @13000 +_ptsz
        cuMemRangeGetAttribute @8000 cuMemRangeGetAttributes @8000 cuMemRelease @10020
        cuMemRetainAllocationHandle @11000 cuMemSetAccess @10020 cuMemSetMemPool @13000
        cuMemUnmap @10020 cuMemcpy2D @2000 cuMemcpy2DAsync @2000 cuMemcpy2DUnaligned @2000
        cuMemcpy3D @2000 cuMemcpy3DAsync @2000 cuMemcpy3DBatchAsync @12080 +_ptsz
        cuMemcpy3DBatchAsync_v2 @13000 +_ptsz cuMemcpyAtoA @2000 cuMemcpyAtoA_v2 @3020 +_ptds
        cuMemcpyAtoD @2000 cuMemcpyAtoD_v2 @3020 +_ptds cuMemcpyAtoH @2000
        cuMemcpyAtoH_v2 @3020 +_ptds cuMemcpyAtoHAsync @2000 cuMemcpyAtoHAsync_v2 @3020 +_ptsz
        cuMemcpyBatchAsync @12080 +_ptsz cuMemcpyBatchAsync_v2 @13000 +_ptsz cuMemcpyDtoA @2000
        cuMemcpyDtoA_v2 @3020 +_ptds cuMemcpyDtoD @2000 cuMemcpyDtoDAsync @3000 cuMemcpyDtoH @2000
        cuMemcpyDtoHAsync @2000 cuMemcpyHtoA @2000 cuMemcpyHtoA_v2 @3020 +_ptds
        cuMemcpyHtoAAsync @2000 cuMemcpyHtoAAsync_v2 @3020 +_ptsz cuMemcpyHtoD @2000
        cuMemcpyHtoDAsync @2000 cuMemsetD16 @2000 cuMemsetD2D16 @2000 cuMemsetD2D32 @2000
        cuMemsetD2D8 @2000 cuMemsetD32 @2000 cuMemsetD8 @2000 cuMipmappedArrayCreate @5000
        cuMipmappedArrayDestroy @5000 cuMipmappedArrayGetLevel @5000
        cuMipmappedArrayGetMemoryRequirements @11060 cuMipmappedArrayGetSparseProperties @11010
        cuModuleGetGlobal @2000 cuModuleGetSurfRef @3000 cuModuleGetTexRef @2000
        cuMulticastAddDevice @12010 cuMulticastBindAddr @12010 cuMulticastBindMem @12010
        cuMulticastCreate @12010 cuMulticastGetGranularity @12010 cuMulticastUnbind @12010
        cuOccupancyMaxActiveClusters @11070 cuOccupancyMaxPotentialClusterSize @11070
        cuParamSetSize @2000 cuParamSetTexRef @2000 cuParamSetf @2000 cuParamSeti @2000
        cuParamSetv @2000 cuPointerSetAttribute @6000 cuProfilerInitialize @4000
        cuSignalExternalSemaphoresAsync @10000 +_ptsz cuStreamBatchMemOp @8000 +_ptsz
        cuStreamBatchMemOp_v2 @11070 +_ptsz cuStreamWaitValue32 @8000 +_ptsz
        cuStreamWaitValue32_v2 @11070 +_ptsz cuStreamWaitValue64 @9000 +_ptsz
        cuStreamWaitValue64_v2 @11070 +_ptsz cuStreamWriteValue32 @8000 +_ptsz
        cuStreamWriteValue32_v2 @11070 +_ptsz cuStreamWriteValue64 @9000 +_ptsz
        cuStreamWriteValue64_v2 @11070 +_ptsz cuSurfObjectCreate @5000 cuSurfObjectDestroy @5000
        cuSurfObjectGetResourceDesc @5000 cuSurfRefGetArray @3000 cuSurfRefSetArray @3000
        cuTensorMapEncodeIm2col @12000 cuTensorMapEncodeIm2colWide @12080
        cuTensorMapEncodeTiled @12000 cuTensorMapReplaceAddress @12000 cuTexObjectCreate @5000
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
        cuTexRefSetMipmappedArray @5000 cuUserObjectCreate @11030 cuUserObjectRelease @11030
        cuUserObjectRetain @11030 cuVDPAUCtxCreate @3010 cuVDPAUCtxCreate_v2 @3020
        cuVDPAUGetDevice @3010 cuWaitExternalSemaphoresAsync @10000 +_ptsz
    }
}
