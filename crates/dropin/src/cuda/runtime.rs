//! The table of `libcudart.so.13`. The registration calls leave out the arguments after the name.

use gantry::raw::{self, CaptureMode, Kernel, Operation, Policy, Release};

use super::capture::Answers;
use super::context::{Current, Hint};
use super::copy::{Direction, Submit};
use super::device::Ordinal;
use super::event::Event;
use super::executable::Executable;
use super::graph::{EdgeData, Graph};
use super::jit_log::JitLog;
use super::launch::Configuration;
use super::module::{Code, Library};
use super::node::{Node, Work};
use super::pool::Pool;
use super::properties::Properties;
use super::registration::{Program, Symbol};
use super::status::{Runtime, Text};
use super::stream::{AttributeValue, Callback, Created, DefaultStream, Stream};
use super::structs::*;
use super::*;
use crate::edge::*;

exports! {
    Runtime, "cudart13";
    implemented {
        // Errors and versions
        cudaGetLastError() -> u32 => Ok(status::take_last_error());
        cudaPeekAtLastError() -> u32 => Ok(status::peek_last_error());
        cudaGetErrorName(code: u32) -> Address => status::runtime_text(code, Text::Name);
        cudaGetErrorString(code: u32) -> Address => status::runtime_text(code, Text::Meaning);
        cudaDriverGetVersion(out: Out<i32>) => out.set(VERSION);
        cudaRuntimeGetVersion(out: Out<i32>) => out.set(VERSION);
        cudaGetDriverEntryPoint +_ptsz (
            name: Name, out: Out<Address>, flags: u64, status: Option<Out<u32>>, call: Call,
        )
            => status::initialize(0).and(entry_points::find(name, out, (VERSION.into(), flags),
                status, call));
        cudaGetDriverEntryPointByVersion +_ptsz (
            name: Name, out: Out<Address>, version: u32, flags: u64, status: Option<Out<u32>>,
            call: Call,
        )
            => status::initialize(0).and(entry_points::find(name, out, (version.into(), flags),
                status, call));
        cudaGetExportTable(out: Out<Address>, id: In<[u8; 16]>)
            => entry_points::export_table(out, id);
        cudaProfilerStart(_context: Current) => Ok(());
        cudaProfilerStop(_context: Current) => Ok(());

        // What compilers emit
        __cudaRegisterFatBinary(wrapper: NotNull) -> Id => registration::register(wrapper);
        __cudaRegisterFatBinaryEnd(_program: Handle<Program>) => Ok(());
        __cudaUnregisterFatBinary(program: Handle<Program>) => registration::unregister(program);
        __cudaRegisterFunction(
            program: Handle<Program>, host: Address, _device: Address, name: Name,
        ) => program.add_kernel(host, name);
        __cudaRegisterVar(program: Handle<Program>, host: Address, _device: Address, name: Name)
            => program.add_variable(host, name);
        __cudaRegisterManagedVar(
            program: Handle<Program>, slot: NotNull, _device: Address, name: Name,
        ) => program.add_managed(slot, name);
        __cudaInitModule(program: Handle<Program>, context: Current) -> u8
            => program.bind_managed(context);
        __cudaGetKernel(out: Out<Id>, host: Address) => registration::kernel_handle(out, host);
        cudaGetKernel(out: Out<Id>, host: Address) => registration::kernel_handle(out, host);
        __cudaPushCallConfiguration(grid: Dim, block: Dim, shared: u64, stream: Id)
            => launch::push(Configuration { grid, block, shared, stream });
        __cudaPopCallConfiguration(
            grid: Out<Dim>, block: Out<Dim>, shared: Out<u64>, stream: Out<Id>,
        ) => launch::pop(grid, block, shared, stream);

        // Devices
        cudaGetDeviceCount(out: Out<i32>) => device::count(out);
        cudaSetDevice(device: Ordinal) => context::select_device(device).map(drop);
        cudaGetDevice(out: Out<i32>) => out.set(device::ordinal(context::current_device()?));
        cudaInitDevice(device: Ordinal, device_flags: u32, flags: u32)
            => device::initialize(device, device_flags, flags);
        cudaChooseDevice(out: Out<i32>, _wishes: NotNull)
            => out.set(device::ordinal(raw::device(0)?));
        cudaGetDeviceProperties(out: Out<Properties>, device: Ordinal)
            => out.set(properties::properties(device.info(), device::ordinal(device)));
        cudaDeviceGetAttribute(out: Out<i32>, attribute: i32, device: Ordinal)
            => device::attribute(out, attribute, device);
        cudaDeviceGetPCIBusId(out: Out<u8>, capacity: i32, device: Ordinal)
            => device::write_text(out, capacity, &device::bus_id(device));
        cudaDeviceGetByPCIBusId(out: Out<i32>, id: Name) => device::by_bus_id(out, id);
        cudaDeviceCanAccessPeer(out: Out<i32>, _device: Ordinal, _peer: Ordinal) => out.set(0);
        cudaDeviceEnablePeerAccess(peer: Ordinal, flags: u32)
            => device::enable_peer(context::current_device()?, peer, flags);
        cudaDeviceDisablePeerAccess(_peer: Ordinal) => device::disable_peer();

        // Contexts
        cudaSetDeviceFlags(flags: u32)
            => context::set_primary_flags(context::current_device()?, flags);
        cudaGetDeviceFlags(out: Out<u32>) => device::flags(out);
        cudaDeviceReset() => context::reset_primary(context::current_device()?);
        cudaDeviceSynchronize(context: Current) => Ok(context.core.synchronize()?);
        cudaDeviceGetLimit(out: Out<u64>, limit: u32, context: Current)
            => out.set(context.limit(limit)?);
        cudaDeviceSetLimit(limit: u32, value: u64, context: Current)
            => context.set_limit(limit, value);
        cudaDeviceGetCacheConfig(out: Out<u32>, context: Current)
            => out.set(context.hint(Hint::CachePreference) as u32);
        cudaDeviceSetCacheConfig(choice: u32, context: Current)
            => context.set_hint(Hint::CachePreference, choice.into(), 3);
        cudaDeviceGetSharedMemConfig(out: Out<u32>, _context: Current) => out.set(FOUR_BYTE_BANKS);
        cudaDeviceSetSharedMemConfig(choice: u32, _context: Current) => function::prefer(choice, 2);
        cudaCtxResetPersistingL2Cache(_context: Current) => Ok(());

        // Streams
        cudaDeviceGetStreamPriorityRange(
            least: Option<Out<i32>>, greatest: Option<Out<i32>>, _context: Current,
        ) => stream::priority_range(least, greatest);
        cudaStreamCreate(out: Out<Id>, context: Current) => stream::create(out, 0, 0, context);
        cudaStreamCreateWithFlags(out: Out<Id>, flags: u32, context: Current)
            => stream::create(out, flags, 0, context);
        cudaStreamCreateWithPriority(out: Out<Id>, flags: u32, priority: i32, context: Current)
            => stream::create(out, flags, priority, context);
        cudaStreamDestroy(stream: Handle<Created>) => stream.destroy();
        cudaStreamQuery +_ptsz (stream: Stream) => stream::ready(stream.is_idle());
        cudaStreamSynchronize +_ptsz (stream: Stream) => Ok(stream.synchronize()?);
        cudaStreamGetFlags +_ptsz (stream: Stream, out: Out<u32>)
            => out.set(stream::flags(&stream));
        cudaStreamGetPriority +_ptsz (stream: Stream, out: Out<i32>) => out.set(stream.priority());
        cudaStreamGetId +_ptsz (stream: Stream, out: Out<u64>) => out.set(stream.id());
        cudaStreamGetDevice +_ptsz (stream: Stream, out: Out<i32>)
            => out.set(device::ordinal(stream.context().device()));
        cudaStreamAddCallback +_ptsz (
            stream: Stream, callback: Callback, data: Address, flags: u32, api: Api,
        ) => stream::add_callback(stream, callback, data, flags, api);
        cudaLaunchHostFunc +_ptsz (stream: Stream, function: HostFunction, data: Address)
            => Ok(stream.call(stream::host_call(function, data))?);
        cudaStreamGetAttribute +_ptsz (stream: Stream, attribute: u32, out: Out<AttributeValue>)
            => out.set(stream.attribute(attribute)?);
        cudaStreamSetAttribute +_ptsz (stream: Stream, attribute: u32, value: In<AttributeValue>)
            => stream.set_attribute(attribute, value.0);
        cudaStreamCopyAttributes +_ptsz (to: Stream, from: Stream) => to.copy_attributes(&from);

        // Events
        cudaEventCreate(out: Out<Id>, context: Current) => event::create(out, 0, context);
        cudaEventCreateWithFlags(out: Out<Id>, flags: u32, context: Current)
            => event::create(out, flags, context);
        cudaEventDestroy(event: Handle<Event>) => event.destroy();
        cudaEventRecord +_ptsz (event: Handle<Event>, stream: Stream)
            => event::record(&event, &stream, 0);
        cudaEventRecordWithFlags +_ptsz (event: Handle<Event>, stream: Stream, flags: u32)
            => event::record(&event, &stream, flags);
        cudaEventQuery(event: Handle<Event>) => stream::ready(event.0.is_complete());
        cudaEventSynchronize(event: Handle<Event>) => Ok(event.0.synchronize()?);
        cudaEventElapsedTime(out: Out<f32>, start: Handle<Event>, end: Handle<Event>)
            => event::elapsed(out, &start, &end);
        cudaStreamWaitEvent +_ptsz (stream: Stream, event: Handle<Event>, flags: u32)
            => event::wait(&stream, &event, flags);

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
            => pointer::runtime_attributes(out, address);
        cudaMemPrefetchAsync +_ptsz (
            address: Address, bytes: u64, to: Location, flags: u32, _stream: Stream,
        ) => managed::prefetch(address, bytes, to, flags);
        cudaMemAdvise(address: Address, bytes: u64, advice: u32, location: Location)
            => managed::advise(address, bytes, advice, location);
        cudaStreamAttachMemAsync +_ptsz (_stream: Stream, address: Address, bytes: u64, flags: u32)
            => managed::attach(address, bytes, flags);
        cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, f: i32) -> ChannelFormat
            => Ok(ChannelFormat { x, y, z, w, f });

        // Stream-ordered memory
        cudaMallocAsync +_ptsz (out: Out<Address>, bytes: u64, stream: Stream)
            => pool::allocate(out, bytes, None, &stream);
        cudaMallocFromPoolAsync +_ptsz (
            out: Out<Address>, bytes: u64, pool: Handle<Pool>, stream: Stream,
        ) => pool::allocate(out, bytes, Some(pool), &stream);
        cudaFreeAsync +_ptsz (address: Address, stream: Stream)
            => pool::freeing(address, || stream.free(address.0));
        cudaDeviceGetDefaultMemPool(out: Out<Id>, device: Ordinal)
            => out.set(pool::default(device));
        cudaDeviceGetMemPool(out: Out<Id>, device: Ordinal) => out.set(pool::current(device).id);
        cudaDeviceSetMemPool(device: Ordinal, pool: Handle<Pool>)
            => pool::set_current(device, pool);
        cudaMemPoolCreate(out: Out<Id>, properties: In<PoolProperties>)
            => pool::create(out, properties.0);
        cudaMemPoolDestroy(pool: Handle<Pool>) => pool::destroy(pool);
        cudaMemPoolGetAttribute(pool: Handle<Pool>, attribute: u32, out: Out<u8>)
            => pool::attribute(&pool, attribute as usize, out);
        cudaMemPoolSetAttribute(pool: Handle<Pool>, attribute: u32, value: Out<u8>)
            => pool::set_attribute(&pool, attribute as usize, value);
        cudaMemPoolGetAccess(out: Out<i32>, pool: Handle<Pool>, from: In<Location>)
            => out.set(pool::access(&pool, from.0)?);
        cudaMemPoolSetAccess(pool: Handle<Pool>, wishes: Array<PoolAccess>, count: usize)
            => pool::set_access(&pool, wishes, count);
        cudaMemPoolTrimTo(_pool: Handle<Pool>, _keep: u64) => Ok(());
        cudaDeviceGraphMemTrim(_device: Ordinal) => Ok(());

        // Copies and fills
        cudaMemcpy +_ptds (
            to: Address, from: Address, bytes: u64, kind: Direction, stream: DefaultStream,
        ) => stream.copy(kind.linear(to, from, bytes));
        cudaMemcpyAsync +_ptsz (
            to: Address, from: Address, bytes: u64, kind: Direction, stream: Stream,
        ) => stream.copy(kind.linear(to, from, bytes));
        cudaMemcpyPeer(
            to: Address, _to_device: Ordinal, from: Address, _from_device: Ordinal, bytes: u64,
            stream: DefaultStream,
        ) => stream.copy(Direction::ON_DEVICE.linear(to, from, bytes));
        cudaMemcpyPeerAsync(
            to: Address, _to_device: Ordinal, from: Address, _from_device: Ordinal, bytes: u64,
            stream: Stream,
        ) => stream.copy(Direction::ON_DEVICE.linear(to, from, bytes));
        cudaMemcpy2D +_ptds (
            to: Address, to_pitch: u64, from: Address, from_pitch: u64, width: u64, height: u64,
            kind: Direction, stream: DefaultStream,
        ) => stream.copy(kind.rows((to, to_pitch), (from, from_pitch), width, height));
        cudaMemcpy2DAsync +_ptsz (
            to: Address, to_pitch: u64, from: Address, from_pitch: u64, width: u64, height: u64,
            kind: Direction, stream: Stream,
        ) => stream.copy(kind.rows((to, to_pitch), (from, from_pitch), width, height));
        cudaMemcpy3D +_ptds (copy: In<RuntimeCopy>, stream: DefaultStream)
            => stream.copy(copy.0.transfer()?);
        cudaMemcpy3DAsync +_ptsz (copy: In<RuntimeCopy>, stream: Stream)
            => stream.copy(copy.0.transfer()?);
        cudaMemcpy3DPeer +_ptds (copy: In<RuntimePeerCopy>, stream: DefaultStream)
            => stream.copy(copy.0.transfer()?);
        cudaMemcpy3DPeerAsync +_ptsz (copy: In<RuntimePeerCopy>, stream: Stream)
            => stream.copy(copy.0.transfer()?);
        cudaMemset +_ptds (to: Address, value: i32, bytes: u64, stream: DefaultStream)
            => stream.fill(copy::elements(to, &[value as u8], bytes));
        cudaMemsetAsync +_ptsz (to: Address, value: i32, bytes: u64, stream: Stream)
            => stream.fill(copy::elements(to, &[value as u8], bytes));
        cudaMemset2D +_ptds (
            to: Address, pitch: u64, value: i32, width: u64, height: u64, stream: DefaultStream,
        ) => stream.fill(copy::rows(to, pitch, &[value as u8], width, height));
        cudaMemset2DAsync +_ptsz (
            to: Address, pitch: u64, value: i32, width: u64, height: u64, stream: Stream,
        ) => stream.fill(copy::rows(to, pitch, &[value as u8], width, height));
        cudaMemset3D +_ptds (to: PitchedPointer, value: i32, extent: Extent, stream: DefaultStream)
            => stream.fill(copy::volume(to, value, extent));
        cudaMemset3DAsync +_ptsz (to: PitchedPointer, value: i32, extent: Extent, stream: Stream)
            => stream.fill(copy::volume(to, value, extent));

        // Symbols
        cudaGetSymbolAddress(out: Out<u64>, symbol: Symbol) => out.set(symbol.0.address);
        cudaGetSymbolSize(out: Out<u64>, symbol: Symbol) => out.set(symbol.0.bytes);
        cudaMemcpyToSymbol +_ptds (
            symbol: Symbol, from: Address, bytes: u64, offset: u64, kind: Direction,
            stream: DefaultStream,
        ) => stream.copy(symbol.write(from, bytes, offset, kind)?);
        cudaMemcpyToSymbolAsync +_ptsz (
            symbol: Symbol, from: Address, bytes: u64, offset: u64, kind: Direction, stream: Stream,
        ) => stream.copy(symbol.write(from, bytes, offset, kind)?);
        cudaMemcpyFromSymbol +_ptds (
            to: Address, symbol: Symbol, bytes: u64, offset: u64, kind: Direction,
            stream: DefaultStream,
        ) => stream.copy(symbol.read(to, bytes, offset, kind)?);
        cudaMemcpyFromSymbolAsync +_ptsz (
            to: Address, symbol: Symbol, bytes: u64, offset: u64, kind: Direction, stream: Stream,
        ) => stream.copy(symbol.read(to, bytes, offset, kind)?);

        // Modules and libraries
        cudaLibraryLoadData(
            out: Out<Id>, image: NotNull, options: Array<u32>, values: Array<Address>, count: u32,
            _hints: Address, _hint_values: Address, _hint_count: u32,
        ) => module::load_library(out, Code::Memory(image), JitLog::new(count, options, values)?);
        cudaLibraryLoadFromFile(
            out: Out<Id>, path: Name, options: Array<u32>, values: Array<Address>, count: u32,
            _hints: Address, _hint_values: Address, _hint_count: u32,
        ) => module::load_library(out, Code::File(path), JitLog::new(count, options, values)?);
        cudaLibraryUnload(library: Handle<Library>) => library.unload();
        cudaLibraryGetKernel(out: Out<Id>, library: Handle<Library>, name: Name)
            => library.kernel(out, name);
        cudaLibraryGetKernelCount(out: Out<u32>, library: Handle<Library>)
            => out.set(library.kernel_count());
        cudaLibraryEnumerateKernels(out: Out<Id>, room: u32, library: Handle<Library>)
            => library.kernels(out, room);
        cudaLibraryGetGlobal(
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, library: Handle<Library>,
            name: Name, api: Api,
        ) => library.variable((address, bytes), name, false, api);
        cudaLibraryGetManaged(
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, library: Handle<Library>,
            name: Name, api: Api,
        ) => library.variable((address, bytes), name, true, api);

        // Kernels
        cudaFuncGetAttributes(out: Out<FunctionAttributes>, kernel: Kernel)
            => out.set(function::attributes(&kernel));
        cudaFuncSetAttribute(kernel: Kernel, attribute: u32, value: i32)
            => function::set_attribute(&kernel, attribute, value);
        cudaFuncSetCacheConfig(_kernel: Kernel, choice: u32) => function::prefer(choice, 3);
        cudaFuncSetSharedMemConfig(_kernel: Kernel, choice: u32) => function::prefer(choice, 2);
        cudaFuncGetName(out: Out<Address>, kernel: Kernel) => out.set(function::name(&kernel));
        cudaFuncGetParamInfo(
            kernel: Kernel, index: usize, offset: Out<usize>, size: Option<Out<usize>>,
        ) => function::parameter(&kernel, index, offset, size);
        cudaGetFuncBySymbol(out: Out<Id>, kernel: Kernel)
            => out.set(function::function_of(&kernel).id);
        cudaKernelSetAttributeForDevice(
            kernel: Id, attribute: u32, value: i32, device: Ordinal, api: Api,
        ) => function::set_device_attribute(kernel, (attribute, value), device, api);
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            out: Out<u32>, kernel: Kernel, threads: i32, shared: u64,
        ) => function::resident_blocks(out, &kernel, threads, shared, 0);
        cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            out: Out<u32>, kernel: Kernel, threads: i32, shared: u64, flags: u32,
        ) => function::resident_blocks(out, &kernel, threads, shared, flags);
        cudaOccupancyAvailableDynamicSMemPerBlock(
            out: Out<u64>, kernel: Kernel, blocks: i32, threads: i32,
        ) => function::available_shared(out, &kernel, blocks, threads);

        // Launches
        __cudaLaunchKernel +_ptsz (
            kernel: Id, grid: Dim, block: Dim, arguments: Array<Address>, shared: u64,
            stream: Stream,
        )
            => launch::kernel(kernel, launch::shape(grid, block, shared), &stream, (arguments,
                Array::NULL));
        cudaLaunchKernel +_ptsz (
            kernel: Id, grid: Dim, block: Dim, arguments: Array<Address>, shared: u64,
            stream: Stream,
        )
            => launch::kernel(kernel, launch::shape(grid, block, shared), &stream, (arguments,
                Array::NULL));
        cudaLaunchCooperativeKernel +_ptsz (
            kernel: Id, grid: Dim, block: Dim, arguments: Array<Address>, shared: u64,
            stream: Stream,
        ) => launch::cooperative(kernel, launch::shape(grid, block, shared), &stream, arguments);
        cudaLaunchKernelExC +_ptsz (
            config: In<RuntimeLaunch>, kernel: Id, arguments: Array<Address>, call: Call,
        ) => config.0.launch(kernel, arguments, call);

        // Capture
        cudaStreamBeginCapture +_ptsz (stream: Stream, mode: CaptureMode)
            => Ok(stream.begin_capture(mode)?);
        cudaStreamBeginCaptureToGraph +_ptsz (
            stream: Stream, graph: Handle<Graph>, after: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize, mode: CaptureMode,
        ) => capture::begin_into(&stream, &graph, (after, data, count), mode);
        cudaStreamEndCapture +_ptsz (stream: Stream, out: Option<Out<Id>>)
            => capture::end(&stream, out);
        cudaThreadExchangeStreamCaptureMode(mode: Out<u32>) => capture::exchange_mode(mode);
        cudaStreamIsCapturing +_ptsz (stream: Stream, status: Out<u32>)
            => capture::query(&stream, status, Answers::default());
        cudaStreamGetCaptureInfo +_ptsz (
            stream: Stream, status: Out<u32>, id: Option<Out<u64>>, graph: Option<Out<Id>>,
            after: Option<Out<Array<Id>>>, data: Option<Out<Array<EdgeData>>>,
            count: Option<Out<usize>>,
        ) => capture::query(&stream, status, Answers { id, graph, after, data, count });
        cudaStreamUpdateCaptureDependencies +_ptsz (
            stream: Stream, after: Array<Id>, data: Option<Array<EdgeData>>, count: usize,
            flags: u32,
        ) => capture::update_dependencies(&stream, (after, data, count), flags);

        // Graphs
        cudaGraphCreate(out: Out<Id>, flags: u32) => graph::create(out, flags);
        cudaGraphDestroy(graph: Handle<Graph>) => graph::destroy(graph);
        cudaGraphClone(out: Out<Id>, graph: Handle<Graph>) => graph.duplicate(out);
        cudaGraphNodeFindInClone(out: Out<Id>, original: Handle<Node>, clone: Handle<Graph>)
            => clone.find_clone(out, &original);
        cudaGraphGetNodes(graph: Handle<Graph>, out: Option<Out<Id>>, count: Out<usize>)
            => graph::list(&graph.core.nodes(), &out, &None, &count);
        cudaGraphGetRootNodes(graph: Handle<Graph>, out: Option<Out<Id>>, count: Out<usize>)
            => graph::list(&graph.core.roots(), &out, &None, &count);
        cudaGraphGetEdges(
            graph: Handle<Graph>, from: Option<Out<Id>>, to: Option<Out<Id>>,
            data: Option<Out<EdgeData>>, count: Out<usize>,
        ) => graph.edges(from, to, data, count);
        cudaGraphAddDependencies(
            graph: Handle<Graph>, from: Array<Id>, to: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize,
        ) => graph.change_edges(raw::Graph::add_edges, (from, to), data, count);
        cudaGraphRemoveDependencies(
            graph: Handle<Graph>, from: Array<Id>, to: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize,
        ) => graph.change_edges(raw::Graph::remove_edges, (from, to), data, count);
        cudaGraphNodeGetDependencies(
            node: Handle<Node>, out: Option<Out<Id>>, data: Option<Out<EdgeData>>,
            count: Out<usize>,
        ) => graph::list(&node.core.dependencies()?, &out, &data, &count);
        cudaGraphNodeGetDependentNodes(
            node: Handle<Node>, out: Option<Out<Id>>, data: Option<Out<EdgeData>>,
            count: Out<usize>,
        ) => graph::list(&node.core.dependents()?, &out, &data, &count);

        // Nodes
        cudaGraphDestroyNode(node: Handle<Node>) => node.remove();
        cudaGraphNodeGetType(node: Handle<Node>, out: Out<u32>) => out.set(node.kind()?);
        cudaGraphAddEmptyNode(out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize)
            => graph.add(out, after, count, Operation::Empty);
        cudaGraphAddMemAllocNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            request: Out<NodeAllocation>, api: Api,
        ) => graph.add_allocation(out, (after, count), request, api);
        cudaGraphMemAllocNodeGetParams(node: Handle<Node>, out: Out<NodeAllocation>)
            => node.allocation(out);
        cudaGraphAddMemFreeNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, address: Address,
        ) => graph.add(out, after, count, Operation::free(address.0)?);
        cudaGraphMemFreeNodeGetParams(node: Handle<Node>, out: Out<Address>)
            => node.subject(node::FREE, out);
        cudaGraphAddKernelNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            work: Work<KernelCall>,
        ) => graph.add(out, after, count, work.0);
        cudaGraphKernelNodeGetParams(node: Handle<Node>, out: Out<KernelCall>, api: Api)
            => node.describe(out, api);
        cudaGraphKernelNodeSetParams(node: Handle<Node>, work: Work<KernelCall>)
            => node.set(work.0);
        cudaGraphExecKernelNodeSetParams(
            executable: Handle<Executable>, node: Handle<Node>, work: Work<KernelCall>,
        ) => executable.set(&node, work.0);
        cudaGraphAddHostNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            work: Work<HostCall>,
        ) => graph.add(out, after, count, work.0);
        cudaGraphHostNodeGetParams(node: Handle<Node>, out: Out<HostCall>, api: Api)
            => node.describe(out, api);
        cudaGraphHostNodeSetParams(node: Handle<Node>, work: Work<HostCall>) => node.set(work.0);
        cudaGraphExecHostNodeSetParams(
            executable: Handle<Executable>, node: Handle<Node>, work: Work<HostCall>,
        ) => executable.set(&node, work.0);
        cudaGraphAddMemsetNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, work: Work<Fill>,
        ) => graph.add(out, after, count, work.0);
        cudaGraphMemsetNodeGetParams(node: Handle<Node>, out: Out<Fill>, api: Api)
            => node.describe(out, api);
        cudaGraphMemsetNodeSetParams(node: Handle<Node>, work: Work<Fill>) => node.set(work.0);
        cudaGraphExecMemsetNodeSetParams(
            executable: Handle<Executable>, node: Handle<Node>, work: Work<Fill>,
        ) => executable.set(&node, work.0);
        cudaGraphAddMemcpyNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            work: Work<RuntimeCopy>,
        ) => graph.add(out, after, count, work.0);
        cudaGraphMemcpyNodeGetParams(node: Handle<Node>, out: Out<RuntimeCopy>, api: Api)
            => node.describe(out, api);
        cudaGraphMemcpyNodeSetParams(node: Handle<Node>, work: Work<RuntimeCopy>)
            => node.set(work.0);
        cudaGraphExecMemcpyNodeSetParams(
            executable: Handle<Executable>, node: Handle<Node>, work: Work<RuntimeCopy>,
        ) => executable.set(&node, work.0);
        cudaGraphAddMemcpyNode1D(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, to: Address,
            from: Address, bytes: u64, kind: Direction,
        ) => graph.add(out, after, count, Operation::Copy(kind.linear(to, from, bytes)));
        cudaGraphMemcpyNodeSetParams1D(
            node: Handle<Node>, to: Address, from: Address, bytes: u64, kind: Direction,
        ) => node.set(Operation::Copy(kind.linear(to, from, bytes)));
        cudaGraphExecMemcpyNodeSetParams1D(
            executable: Handle<Executable>, node: Handle<Node>, to: Address, from: Address,
            bytes: u64, kind: Direction,
        ) => executable.set(&node, Operation::Copy(kind.linear(to, from, bytes)));
        cudaGraphAddMemcpyNodeToSymbol(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, symbol: Symbol,
            from: Address, bytes: u64, offset: u64, kind: Direction,
        )
            => graph.add(out, after, count, Operation::Copy(symbol.write(from, bytes, offset,
                kind)?));
        cudaGraphMemcpyNodeSetParamsToSymbol(
            node: Handle<Node>, symbol: Symbol, from: Address, bytes: u64, offset: u64,
            kind: Direction,
        ) => node.set(Operation::Copy(symbol.write(from, bytes, offset, kind)?));
        cudaGraphExecMemcpyNodeSetParamsToSymbol(
            executable: Handle<Executable>, node: Handle<Node>, symbol: Symbol, from: Address,
            bytes: u64, offset: u64, kind: Direction,
        ) => executable.set(&node, Operation::Copy(symbol.write(from, bytes, offset, kind)?));
        cudaGraphAddMemcpyNodeFromSymbol(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize, to: Address,
            symbol: Symbol, bytes: u64, offset: u64, kind: Direction,
        ) => graph.add(out, after, count, Operation::Copy(symbol.read(to, bytes, offset, kind)?));
        cudaGraphMemcpyNodeSetParamsFromSymbol(
            node: Handle<Node>, to: Address, symbol: Symbol, bytes: u64, offset: u64,
            kind: Direction,
        ) => node.set(Operation::Copy(symbol.read(to, bytes, offset, kind)?));
        cudaGraphExecMemcpyNodeSetParamsFromSymbol(
            executable: Handle<Executable>, node: Handle<Node>, to: Address, symbol: Symbol,
            bytes: u64, offset: u64, kind: Direction,
        ) => executable.set(&node, Operation::Copy(symbol.read(to, bytes, offset, kind)?));
        cudaGraphAddChildGraphNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            child: Handle<Graph>,
        ) => graph.add(out, after, count, Operation::Child(child.core.clone()));
        cudaGraphChildGraphNodeGetGraph(node: Handle<Node>, out: Out<Id>)
            => node.subject(node::CHILD, out);
        cudaGraphExecChildGraphNodeSetParams(
            executable: Handle<Executable>, node: Handle<Node>, child: Handle<Graph>,
        ) => executable.set(&node, Operation::Child(child.core.clone()));
        cudaGraphAddEventRecordNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            event: Handle<Event>,
        ) => graph.add(out, after, count, Operation::Record(event.0.clone()));
        cudaGraphEventRecordNodeGetEvent(node: Handle<Node>, out: Out<Id>)
            => node.subject(node::RECORD, out);
        cudaGraphEventRecordNodeSetEvent(node: Handle<Node>, event: Handle<Event>)
            => node.set(Operation::Record(event.0.clone()));
        cudaGraphExecEventRecordNodeSetEvent(
            executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>,
        ) => executable.set(&node, Operation::Record(event.0.clone()));
        cudaGraphAddEventWaitNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, count: usize,
            event: Handle<Event>,
        ) => graph.add(out, after, count, Operation::Wait(event.0.clone()));
        cudaGraphEventWaitNodeGetEvent(node: Handle<Node>, out: Out<Id>)
            => node.subject(node::WAIT, out);
        cudaGraphEventWaitNodeSetEvent(node: Handle<Node>, event: Handle<Event>)
            => node.set(Operation::Wait(event.0.clone()));
        cudaGraphExecEventWaitNodeSetEvent(
            executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>,
        ) => executable.set(&node, Operation::Wait(event.0.clone()));
        cudaGraphAddNode(
            out: Out<Id>, graph: Handle<Graph>, after: Array<Id>, data: Option<Array<EdgeData>>,
            count: usize, work: Out<AnyNode>, api: Api,
        ) => any_node::add(out, &graph, (after, data, count), work, api);
        cudaGraphNodeSetParams(node: Handle<Node>, work: Out<AnyNode>, api: Api)
            => node.set(any_node::operation(&work, api)?);
        cudaGraphExecNodeSetParams(
            executable: Handle<Executable>, node: Handle<Node>, work: Out<AnyNode>, api: Api,
        ) => executable.set(&node, any_node::operation(&work, api)?);

        // Executable graphs
        cudaGraphInstantiate(out: Out<Id>, graph: Handle<Graph>, flags: u64)
            => executable::instantiate(out, &graph, flags);
        cudaGraphInstantiateWithFlags(out: Out<Id>, graph: Handle<Graph>, flags: u64)
            => executable::instantiate(out, &graph, flags);
        cudaGraphInstantiateWithParams +_ptsz (
            out: Out<Id>, graph: Handle<Graph>, request: Out<Instantiation>,
        ) => executable::instantiate_with(out, &graph, request);
        cudaGraphExecDestroy(executable: Handle<Executable>) => executable.destroy();
        cudaGraphExecGetFlags(executable: Handle<Executable>, out: Out<u64>)
            => out.set(executable.flags);
        cudaGraphUpload +_ptsz (_executable: Handle<Executable>, _stream: Stream) => Ok(());
        cudaGraphLaunch +_ptsz (executable: Handle<Executable>, stream: Stream)
            => executable.launch(&stream);
        cudaGraphExecUpdate(
            executable: Handle<Executable>, graph: Handle<Graph>, out: Out<UpdateResult>,
        ) => executable.update(&graph, |verdict| out.set(verdict));
        cudaGraphNodeSetEnabled(executable: Handle<Executable>, node: Handle<Node>, enabled: u32)
            => Ok(executable.core.set_enabled(&node.core, enabled != 0)?);
        cudaGraphNodeGetEnabled(executable: Handle<Executable>, node: Handle<Node>, out: Out<u32>)
            => out.set(executable.core.is_enabled(&node.core)?.into());
    }
    unsupported {
        __cudaGetProcAddress __cudaRegisterHostVar __cudaRegisterUnifiedTable cudaArrayGetInfo
        cudaArrayGetMemoryRequirements cudaArrayGetPlane cudaArrayGetSparseProperties
        cudaCreateSurfaceObject cudaCreateTextureObject cudaDestroyExternalMemory
        cudaDestroyExternalSemaphore cudaDestroySurfaceObject cudaDestroyTextureObject
        cudaDeviceFlushGPUDirectRDMAWrites cudaDeviceGetGraphMemAttribute
        cudaDeviceGetHostAtomicCapabilities cudaDeviceGetNvSciSyncAttributes
        cudaDeviceGetP2PAtomicCapabilities cudaDeviceGetP2PAttribute
        cudaDeviceGetTexture1DLinearMaxWidth cudaDeviceRegisterAsyncNotification
        cudaDeviceSetGraphMemAttribute cudaDeviceUnregisterAsyncNotification
        cudaEGLStreamConsumerAcquireFrame cudaEGLStreamConsumerConnect
        cudaEGLStreamConsumerConnectWithFlags cudaEGLStreamConsumerDisconnect
        cudaEGLStreamConsumerReleaseFrame cudaEGLStreamProducerConnect
        cudaEGLStreamProducerDisconnect cudaEGLStreamProducerPresentFrame
        cudaEGLStreamProducerReturnFrame cudaEventCreateFromEGLSync
        cudaExternalMemoryGetMappedBuffer cudaExternalMemoryGetMappedMipmappedArray cudaFreeArray
        cudaFreeMipmappedArray cudaGLGetDevices cudaGLMapBufferObject cudaGLMapBufferObjectAsync
        cudaGLRegisterBufferObject cudaGLSetBufferObjectMapFlags cudaGLSetGLDevice
        cudaGLUnmapBufferObject cudaGLUnmapBufferObjectAsync cudaGLUnregisterBufferObject
        cudaGetChannelDesc cudaGetMipmappedArrayLevel cudaGetSurfaceObjectResourceDesc
        cudaGetTextureObjectResourceDesc cudaGetTextureObjectResourceViewDesc
        cudaGetTextureObjectTextureDesc cudaGraphAddExternalSemaphoresSignalNode
        cudaGraphAddExternalSemaphoresWaitNode cudaGraphConditionalHandleCreate
        cudaGraphDebugDotPrint cudaGraphExecExternalSemaphoresSignalNodeSetParams
        cudaGraphExecExternalSemaphoresWaitNodeSetParams
        cudaGraphExternalSemaphoresSignalNodeGetParams
        cudaGraphExternalSemaphoresSignalNodeSetParams cudaGraphExternalSemaphoresWaitNodeGetParams
        cudaGraphExternalSemaphoresWaitNodeSetParams cudaGraphKernelNodeCopyAttributes
        cudaGraphKernelNodeGetAttribute cudaGraphKernelNodeSetAttribute cudaGraphReleaseUserObject
        cudaGraphRetainUserObject cudaGraphicsEGLRegisterImage cudaGraphicsGLRegisterBuffer
        cudaGraphicsGLRegisterImage cudaGraphicsMapResources cudaGraphicsResourceGetMappedEglFrame
        cudaGraphicsResourceGetMappedMipmappedArray cudaGraphicsResourceGetMappedPointer
        cudaGraphicsResourceSetMapFlags cudaGraphicsSubResourceGetMappedArray
        cudaGraphicsUnmapResources cudaGraphicsUnregisterResource
        cudaGraphicsVDPAURegisterOutputSurface cudaGraphicsVDPAURegisterVideoSurface
        cudaImportExternalMemory cudaImportExternalSemaphore cudaIpcCloseMemHandle
        cudaIpcGetEventHandle cudaIpcGetMemHandle cudaIpcOpenEventHandle cudaIpcOpenMemHandle
        cudaLibraryGetUnifiedFunction cudaLogsCurrent cudaLogsDumpToFile cudaLogsDumpToMemory
        cudaLogsRegisterCallback cudaLogsUnregisterCallback cudaMalloc3DArray cudaMallocArray
        cudaMallocMipmappedArray cudaMemDiscardAndPrefetchBatchAsync +_ptsz
        cudaMemDiscardBatchAsync +_ptsz cudaMemGetDefaultMemPool cudaMemGetMemPool
        cudaMemPoolExportPointer cudaMemPoolExportToShareableHandle
        cudaMemPoolImportFromShareableHandle cudaMemPoolImportPointer
        cudaMemPrefetchBatchAsync +_ptsz cudaMemRangeGetAttribute cudaMemRangeGetAttributes
        cudaMemSetMemPool cudaMemcpy2DArrayToArray +_ptds cudaMemcpy2DFromArray +_ptds
        cudaMemcpy2DFromArrayAsync +_ptsz cudaMemcpy2DToArray +_ptds cudaMemcpy2DToArrayAsync +_ptsz
        cudaMemcpy3DBatchAsync +_ptsz cudaMemcpyArrayToArray +_ptds cudaMemcpyBatchAsync +_ptsz
        cudaMemcpyFromArray +_ptds cudaMemcpyFromArrayAsync +_ptsz cudaMemcpyToArray +_ptds
        cudaMemcpyToArrayAsync +_ptsz cudaMipmappedArrayGetMemoryRequirements
        cudaMipmappedArrayGetSparseProperties cudaOccupancyMaxActiveClusters
        cudaOccupancyMaxPotentialClusterSize cudaSetValidDevices
        cudaSignalExternalSemaphoresAsync +_ptsz cudaUserObjectCreate cudaUserObjectRelease
        cudaUserObjectRetain cudaVDPAUGetDevice cudaVDPAUSetVDPAUDevice
        cudaWaitExternalSemaphoresAsync +_ptsz
    }
}
