//! The table of `libLLVMOffload.so.22.1`. A twin ignores its last argument, the code location.
//!
//! The header checks sizes, then handles, then pointers. `Late` keeps that order where the
//! parameters have another.

use super::device::{Device, Platform, Visitor};
use super::program::{Program, Symbol};
use super::queue::{Event, Queue};
use super::status::Offload;
use super::{device, info, memory, program, queue};
use crate::edge::{Address, Array, Handle, HostFunction, Id, Late, Name, NotNull, Out, exports};

exports! {
    Offload, "offload22";
    implemented {
        olInit +WithCodeLoc () => device::initialize();
        olShutDown +WithCodeLoc () => device::shut_down();
        olIterateDevices +WithCodeLoc (visitor: Visitor, data: Address)
            => device::iterate(visitor, data);
        olGetPlatformInfo +WithCodeLoc (
            platform: Late<Handle<Platform>>, property: u32, room: u64, out: Late<Out<u8>>,
        ) => info::get(platform, property, room, out);
        olGetPlatformInfoSize +WithCodeLoc (
            platform: Handle<Platform>, property: u32, out: Out<usize>,
        ) => info::size(platform, property, out);
        olGetDeviceInfo +WithCodeLoc (
            device: Late<Handle<Device>>, property: u32, room: u64, out: Late<Out<u8>>,
        ) => info::get(device, property, room, out);
        olGetDeviceInfoSize +WithCodeLoc (device: Handle<Device>, property: u32, out: Out<usize>)
            => info::size(device, property, out);
        olGetQueueInfo +WithCodeLoc (
            queue: Late<Handle<Queue>>, property: u32, room: u64, out: Late<Out<u8>>,
        ) => info::get(queue, property, room, out);
        olGetQueueInfoSize +WithCodeLoc (queue: Handle<Queue>, property: u32, out: Out<usize>)
            => info::size(queue, property, out);
        olGetEventInfo +WithCodeLoc (
            event: Late<Handle<Event>>, property: u32, room: u64, out: Late<Out<u8>>,
        ) => info::get(event, property, room, out);
        olGetEventInfoSize +WithCodeLoc (event: Handle<Event>, property: u32, out: Out<usize>)
            => info::size(event, property, out);
        olGetSymbolInfo +WithCodeLoc (
            symbol: Late<Handle<Symbol>>, property: u32, room: u64, out: Late<Out<u8>>,
        ) => info::get(symbol, property, room, out);
        olGetSymbolInfoSize +WithCodeLoc (symbol: Handle<Symbol>, property: u32, out: Out<usize>)
            => info::size(symbol, property, out);
        olGetMemInfo +WithCodeLoc (
            address: Late<NotNull>, property: u32, room: u64, out: Late<Out<u8>>,
        ) => info::get(address, property, room, out);
        olGetMemInfoSize +WithCodeLoc (address: NotNull, property: u32, out: Out<usize>)
            => info::size(address, property, out);
        olMemAlloc +WithCodeLoc (
            device: Late<Handle<Device>>, kind: u32, bytes: u64, out: Late<Out<Address>>,
        ) => memory::allocate(device, kind, bytes, out);
        olMemFree +WithCodeLoc (address: NotNull) => memory::free(address);
        olMemRegister +WithCodeLoc (
            device: Late<Handle<Device>>, address: Late<NotNull>, bytes: u64, _flags: u32,
            out: Late<Out<Address>>,
        ) => memory::register(device, address, bytes, out);
        olMemUnregister +WithCodeLoc (device: Handle<Device>, address: NotNull)
            => memory::unregister(&device, address);
        olMemcpy +WithCodeLoc (
            queue: Option<Handle<Queue>>, to: Late<NotNull>, to_device: Handle<Device>,
            from: Late<NotNull>, from_device: Handle<Device>, bytes: u64,
        ) => memory::copy(queue, (to, to_device), (from, from_device), bytes);
        olMemFill +WithCodeLoc (
            queue: Option<Handle<Queue>>, target: Late<NotNull>, pattern_bytes: u64,
            pattern: Late<NotNull>, bytes: u64,
        ) => memory::fill(queue, target, (pattern_bytes, pattern), bytes);
        olCreateQueue +WithCodeLoc (device: Handle<Device>, out: Out<Id>)
            => queue::create(device, out);
        olDestroyQueue +WithCodeLoc (queue: Handle<Queue>) => queue.destroy();
        olSyncQueue +WithCodeLoc (queue: Handle<Queue>) => Ok(queue.core.synchronize()?);
        olWaitEvents +WithCodeLoc (queue: Handle<Queue>, events: Array<Id>, count: usize)
            => queue.wait(events, count);
        olLaunchHostFunction +WithCodeLoc (
            queue: Handle<Queue>, function: HostFunction, data: Address,
        ) => queue.call(function, data);
        olCreateEvent +WithCodeLoc (queue: Handle<Queue>, out: Out<Id>)
            => queue::create_event(queue, out);
        olDestroyEvent +WithCodeLoc (event: Handle<Event>) => event.destroy();
        olSyncEvent +WithCodeLoc (event: Handle<Event>) => Ok(event.core.synchronize()?);
        olCreateProgram +WithCodeLoc (
            device: Handle<Device>, code: NotNull, bytes: usize, out: Out<Id>,
        ) => program::create(&device, code, bytes, out);
        olDestroyProgram +WithCodeLoc (program: Handle<Program>) => program::destroy(program);
        olIsValidBinary +WithCodeLoc (
            device: Handle<Device>, code: NotNull, bytes: usize, out: Out<bool>,
        ) => out.set(program::is_valid(&device, code, bytes));
        olGetSymbol +WithCodeLoc (program: Handle<Program>, name: Name, kind: u32, out: Out<Id>)
            => program.symbol(name, kind, out);
        olCalculateOptimalOccupancy +WithCodeLoc (
            device: Handle<Device>, kernel: Handle<Symbol>, shared: u64, out: Out<usize>,
        ) => program::best_group_size(&device, &kernel, shared, out);
        olLaunchKernel +WithCodeLoc (
            queue: Id, device: Id, kernel: Id, arguments: Address, bytes: usize, sizes: Address,
        ) => program::launch([queue, device, kernel], (arguments, bytes), sizes);
    }
    unsupported {}
}
