//! Virtual memory management, and what is shared between processes.

use gantry_core::Ticket;

use super::*;
use crate::cuda::sharing;
use crate::cuda::virtual_memory::Memory;

exports! {
    Driver, "cuda";
    implemented {
        // Virtual memory
        cuMemAddressReserve @10020 (
            out: Out<Address>, bytes: u64, align: u64, wish: Address, flags: u64,
        ) => virtual_memory::reserve(out, bytes, align, wish, flags);
        cuMemAddressFree @10020 (address: Address, bytes: u64)
            => Ok(raw::virtual_memory::unreserve(address.0, bytes)?);
        cuMemGetAllocationGranularity @10020 (
            out: Out<u64>, wanted: In<PhysicalProperties>, option: u32,
        ) => virtual_memory::granularity(out, wanted.0, option);
        cuMemCreate @10020 (out: Out<Id>, bytes: u64, wanted: In<PhysicalProperties>, flags: u64)
            => virtual_memory::create(out, bytes, wanted.0, flags);
        cuMemRelease @10020 (memory: Handle<Memory>) => virtual_memory::release(memory);
        cuMemRetainAllocationHandle @11000 (out: Out<Id>, address: Address)
            => virtual_memory::retain(out, address);
        cuMemGetAllocationPropertiesFromHandle @10020 (
            out: Out<PhysicalProperties>, memory: Handle<Memory>,
        ) => virtual_memory::properties(out, &memory);
        cuMemMap @10020 (
            address: Address, bytes: u64, offset: u64, memory: Handle<Memory>, flags: u64,
        ) => virtual_memory::map(address, bytes, offset, &memory, flags);
        cuMemUnmap @10020 (address: Address, bytes: u64, context: Late<Current>)
            => virtual_memory::unmap(address, bytes, context);
        cuMemSetAccess @10020 (
            address: Address, bytes: u64, wishes: Array<PoolAccess>, count: usize,
        ) => virtual_memory::set_access(address, bytes, wishes, count);
        cuMemGetAccess @10020 (out: Out<u64>, location: In<Location>, address: Address)
            => virtual_memory::get_access(out, location.0, address);
        cuMemExportToShareableHandle @10020 (
            out: Out<i32>, memory: Handle<Memory>, kind: i32, flags: u64,
        ) => virtual_memory::export(out, &memory, kind, flags);
        cuMemImportFromShareableHandle @10020 (out: Out<Id>, descriptor: Address, kind: i32)
            => virtual_memory::import(out, descriptor, kind);

        // Allocations and events
        cuIpcGetMemHandle @4010 (out: Out<Ticket>, address: Address, _context: Current)
            => sharing::export(out, address, false);
        cuIpcOpenMemHandle @4010 (out: Out<Address>, ticket: Ticket, flags: u32, context: Current)
            => sharing::open(out, ticket, flags, context);
        cuIpcOpenMemHandle_v2 @11000 (
            out: Out<Address>, ticket: Ticket, flags: u32, context: Current,
        ) => sharing::open(out, ticket, flags, context);
        cuIpcCloseMemHandle @4010 (address: Address, context: Current)
            => Ok(context.core.close_import(address.0)?);
        cuIpcGetEventHandle @4010 (out: Out<Ticket>, event: Handle<Event>)
            => out.set(event.0.export()?);
        cuIpcOpenEventHandle @4010 (out: Out<Id>, ticket: Ticket, context: Current)
            => event::open(out, ticket, context);

        // Pools
        cuMemPoolExportToShareableHandle @11020 (
            out: Out<i32>, pool: Handle<Pool>, kind: i32, flags: u64, _capture: NoCapture,
        ) => pool::export(out, &pool, kind, flags);
        cuMemPoolImportFromShareableHandle @11020 (
            out: Out<Id>, descriptor: Address, kind: i32, flags: u64,
        ) => pool::import(out, descriptor, kind, flags);
        cuMemPoolExportPointer @11020 (out: Out<Ticket>, address: Address, _capture: NoCapture)
            => sharing::export(out, address, true);
        cuMemPoolImportPointer @11020 (out: Out<Address>, pool: Handle<Pool>, ticket: In<Ticket>)
            => pool::import_pointer(out, &pool, ticket.0);
    }
}
