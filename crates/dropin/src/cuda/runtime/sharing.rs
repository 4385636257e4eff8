//! What is shared between processes.

use gantry_core::Ticket;

use super::*;
use crate::cuda::sharing;

exports! {
    Runtime, "cudart13";
    implemented {
        cudaIpcGetMemHandle(out: Out<Ticket>, address: Address, _context: Current)
            => sharing::export(out, address, false);
        cudaIpcOpenMemHandle(out: Out<Address>, ticket: Ticket, flags: u32, context: Current)
            => sharing::open(out, ticket, flags, context);
        cudaIpcCloseMemHandle(address: Address, context: Current)
            => Ok(context.core.close_import(address.0)?);
        cudaIpcGetEventHandle(out: Out<Ticket>, event: Handle<Event>) => out.set(event.0.export()?);
        cudaIpcOpenEventHandle(out: Out<Id>, ticket: Ticket, context: Current)
            => event::open(out, ticket, context);
        cudaMemPoolExportToShareableHandle(
            out: Out<i32>, pool: Handle<Pool>, kind: i32, flags: u32, _capture: NoCapture,
        ) => pool::export(out, &pool, kind, flags.into());
        cudaMemPoolImportFromShareableHandle(
            out: Out<Id>, descriptor: Address, kind: i32, flags: u32, _context: Current,
        ) => pool::import(out, descriptor, kind, flags.into());
        cudaMemPoolExportPointer(out: Out<Ticket>, address: Address, _capture: NoCapture)
            => sharing::export(out, address, true);
        cudaMemPoolImportPointer(out: Out<Address>, pool: Handle<Pool>, ticket: In<Ticket>)
            => pool::import_pointer(out, &pool, ticket.0);
    }
}
