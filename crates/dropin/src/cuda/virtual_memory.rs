//! Virtual memory management, and the handles of physical memory.

use std::os::fd::IntoRawFd;
use std::sync::Arc;

use gantry_core::Device;
use gantry_core::virtual_memory::{self as raw, Access, Physical};
use parking_lot::Mutex;

use super::context::Current;
use super::structs::{Location, PhysicalProperties, PoolAccess};
use super::{check_flags, check_reserved, device, sharing};
use crate::edge::{Address, Array, Cause, Handle, Id, Late, Out, Result, object, refuse};

const PINNED: i32 = 1;

/// The handle outlives the program's references for as long as the memory is mapped.
pub struct Memory {
    core: std::sync::Weak<Physical>,
    /// One for each reference that the program has.
    references: Mutex<Vec<Arc<Physical>>>,
}
object!(Memory, Kind { noun: "memory handle", code: 1 });

fn new_handle(core: Arc<Physical>) -> Id {
    Handle::new(Memory { core: Arc::downgrade(&core), references: Mutex::new(vec![core]) }).id
}

impl Memory {
    fn held(&self) -> Result<Arc<Physical>> {
        match self.references.lock().last() {
            Some(core) => Ok(core.clone()),
            None => refuse!("the memory handle has been released"),
        }
    }
}

fn forget_ended() {
    Handle::<Memory>::destroy_all(|memory| memory.core.strong_count() == 0);
}

fn device_at(location: Location) -> Result<&'static Device> {
    match location.device()? {
        Some(device) => Ok(device),
        None => {
            refuse!(Cause::UNSUPPORTED, "gantry maps only the memory of devices, and only for them")
        }
    }
}

/// The device that the properties ask for, and whether the memory is to be exported.
fn read(wanted: &PhysicalProperties) -> Result<(&'static Device, bool)> {
    if wanted.r#type != PINNED {
        refuse!("physical memory is of type 1, pinned, and not {}", wanted.r#type);
    }
    let [compression, remote_access, usage_low, usage_high, ..] = wanted.allocFlags;
    check_reserved("the memory's properties", &wanted.allocFlags[4..])?;
    if !wanted.win32HandleMetaData.is_null() {
        refuse!("`win32HandleMetaData` must be null: clear the structure first");
    }
    // Compression is only a wish.
    if compression > 1 || remote_access != 0 || [usage_low, usage_high] != [0, 0] {
        refuse!(Cause::UNSUPPORTED, "gantry has no memory for RDMA, tile pools or decompression");
    }
    Ok((device_at(wanted.location)?, sharing::wants_descriptor(wanted.requestedHandleTypes)?))
}

pub fn granularity(out: Out<u64>, wanted: PhysicalProperties, option: u32) -> Result<()> {
    check_flags(option, 1)?;
    read(&wanted).and_then(|_| out.set(raw::GRANULARITY))
}

pub fn create(out: Out<Id>, bytes: u64, wanted: PhysicalProperties, flags: u64) -> Result<()> {
    check_flags(flags, 0)?;
    let (device, is_exportable) = read(&wanted)?;
    out.set(new_handle(Physical::new(device, bytes, is_exportable)?))
}

pub fn release(memory: Handle<Memory>) -> Result<()> {
    memory.held()?;
    memory.references.lock().pop();
    if memory.core.strong_count() == 0 { memory.destroy() } else { Ok(()) }
}

pub fn retain(out: Out<Id>, address: Address) -> Result<()> {
    let mapped = raw::mapped_at(address.0, gantry_core::device(0)?);
    // Libraries ask in order to learn how a pointer was allocated.
    let (core, _) = mapped.map_err(|error| crate::edge::Failure::from(error).routine())?;
    let Some(memory) = Handle::search(|it: &Memory| it.core.as_ptr() == Arc::as_ptr(&core)) else {
        refuse!("another thread has just unmapped {address:?}");
    };
    memory.references.lock().push(core);
    out.set(memory.id)
}

pub fn properties(out: Out<PhysicalProperties>, memory: &Memory) -> Result<()> {
    let core = memory.held()?;
    out.set(PhysicalProperties {
        r#type: PINNED,
        requestedHandleTypes: core.is_exportable().into(),
        location: Location::of_ordinal(device::ordinal(core.device())),
        win32HandleMetaData: Address::NULL,
        allocFlags: [0; 8],
    })
}

pub fn export(out: Out<i32>, memory: &Memory, kind: i32, flags: u64) -> Result<()> {
    check_flags(flags, 0).and(sharing::check_descriptor(kind))?;
    out.set(memory.held()?.export()?.into_raw_fd())
}

pub fn import(out: Out<Id>, descriptor: Address, kind: i32) -> Result<()> {
    sharing::check_descriptor(kind)?;
    out.set(new_handle(Physical::import(descriptor.0 as i32)?))
}

/// The address that the caller would like is only a hint.
pub fn reserve(out: Out<Address>, bytes: u64, align: u64, wish: Address, flags: u64) -> Result<()> {
    check_flags(flags, 0)?;
    if !wish.0.is_multiple_of(raw::GRANULARITY) {
        refuse!("the address that is asked for, {wish:?}, is not a multiple of the granularity");
    }
    out.set(Address(raw::reserve(gantry_core::device(0)?, bytes, align)?))
}

pub fn map(address: Address, bytes: u64, offset: u64, memory: &Memory, flags: u64) -> Result<()> {
    check_flags(flags, 0)?;
    if offset != 0 {
        refuse!(Cause::UNSUPPORTED, "a mapping starts at offset 0 of its memory, not {offset}");
    }
    Ok(raw::map(address.0, bytes, &memory.held()?)?)
}

pub fn unmap(address: Address, bytes: u64, context: Late<Current>) -> Result<()> {
    // A fault is for later calls to report.
    _ = context.map(|context| context.core.wait());
    raw::unmap(address.0, bytes)?;
    forget_ended();
    Ok(())
}

pub fn set_access(
    address: Address,
    bytes: u64,
    wishes: Array<PoolAccess>,
    count: usize,
) -> Result<()> {
    let read = |wish: PoolAccess| {
        let access = match wish.flags {
            0 => Access::None,
            1 => Access::Read,
            3 => Access::ReadWrite,
            other => refuse!("access is none (0), reading (1) or full (3), not {other}"),
        };
        Ok((device_at(wish.location)?, access))
    };
    // SAFETY: the caller passes that many.
    let wishes = unsafe { wishes.read(count) }?.map(read).collect::<Result<Vec<_>>>()?;
    if wishes.is_empty() {
        refuse!("the list of accesses is empty");
    }
    Ok(raw::set_access(address.0, bytes, &wishes)?)
}

/// CUDA's flags for what a device may do with a mapped address.
pub fn access(address: Address, device: &Device) -> Result<u32> {
    Ok(match raw::mapped_at(address.0, device)?.1 {
        Access::None => 0,
        Access::Read => 1,
        Access::ReadWrite => 3,
    })
}

pub fn get_access(out: Out<u64>, location: Location, address: Address) -> Result<()> {
    out.set(access(address, device_at(location)?)?.into())
}
