//! The handles of memory pools, and each device's own.

use std::os::fd::IntoRawFd;
use std::sync::Arc;

use gantry_core::{self as raw, Allocation, Device, Queue};
use parking_lot::Mutex;

use super::context::Context;
use super::structs::{Location, PoolAccess, PoolProperties};
use super::{check_flags, check_reserved, codes, sharing};
use crate::edge::{Address, Api, Array, Cause, Handle, Id, Out, Result, object, refuse};

const READ_WRITE: i32 = 3;

pub struct Pool(Arc<raw::Pool>);
object!(Pool, Kind { noun: "memory pool", code: 1 });

/// A device's own pool, and the one that allocations without a pool come from.
struct DevicePools {
    default: Handle<Pool>,
    current: Handle<Pool>,
}

fn new(device: &'static Device, most_bytes: u64) -> Handle<Pool> {
    Handle::new(Pool(raw::Pool::new(device, most_bytes)))
}

fn with_pools<T>(device: &'static Device, action: impl FnOnce(&mut DevicePools) -> T) -> T {
    static POOLS: Mutex<Vec<DevicePools>> = Mutex::new(Vec::new());
    let mut all = POOLS.lock();
    match all.iter_mut().find(|pools| std::ptr::eq(pools.default.0.device(), device)) {
        Some(pools) => action(pools),
        None => {
            let default = new(device, u64::MAX);
            action(all.push_mut(DevicePools { current: default.clone(), default }))
        }
    }
}

pub fn default(device: &'static Device) -> Id {
    with_pools(device, |pools| pools.default.id)
}

pub fn current(device: &'static Device) -> Handle<Pool> {
    with_pools(device, |pools| pools.current.clone())
}

pub fn set_current(device: &'static Device, pool: Handle<Pool>) -> Result<()> {
    if !std::ptr::eq(pool.0.device(), device) {
        refuse!("the pool belongs to device {}", pool.0.device().ordinal());
    }
    if pool.0.is_imported() {
        refuse!("an imported pool cannot allocate, so it cannot be a device's");
    }
    with_pools(device, |pools| pools.current = pool);
    Ok(())
}

/// The device on which an allocation node's `properties` ask for memory.
pub fn device_of(properties: &PoolProperties) -> Result<&'static Device> {
    if properties.handleTypes != 0 {
        refuse!(Cause::UNSUPPORTED, "a graph's memory cannot be shared with other processes");
    }
    device_asked_for(properties)
}

fn device_asked_for(properties: &PoolProperties) -> Result<&'static Device> {
    check_reserved("the pool's properties", &properties.reserved)?;
    device_at(properties.location, properties.allocType)
}

/// The device whose pools hold this kind of allocation at `location`.
pub fn device_at(location: Location, kind: i32) -> Result<&'static Device> {
    const PINNED: i32 = 1;
    match (kind, location.device()?) {
        (PINNED, Some(device)) => Ok(device),
        (PINNED | 2, _) => refuse!(Cause::UNSUPPORTED, "pools hold only device memory"),
        _ => refuse!("there is no type of allocation {kind}"),
    }
}

pub fn create(out: Out<Id>, properties: PoolProperties) -> Result<()> {
    let most_bytes = if properties.maxSize == 0 { u64::MAX } else { properties.maxSize };
    let device = device_asked_for(&properties)?;
    out.set(match sharing::wants_descriptor(properties.handleTypes)? {
        true => Handle::new(Pool(raw::Pool::exportable(device, most_bytes)?)).id,
        false => new(device, most_bytes).id,
    })
}

pub fn export(out: Out<i32>, pool: &Pool, kind: i32, flags: u64) -> Result<()> {
    check_flags(flags, 0).and(sharing::check_descriptor(kind))?;
    out.set(pool.0.export()?.into_raw_fd())
}

pub fn import(out: Out<Id>, descriptor: Address, kind: i32, flags: u64) -> Result<()> {
    check_flags(flags, 0).and(sharing::check_descriptor(kind))?;
    out.set(Handle::new(Pool(raw::Pool::import(descriptor.0 as i32)?)).id)
}

pub fn import_pointer(out: Out<Address>, pool: &Pool, ticket: raw::Ticket) -> Result<()> {
    out.set(Address(primary(pool.0.device())?.import_from(&pool.0, &ticket)?))
}

pub fn graph_memory(device: &Device, attribute: u32, out: Out<u64>) -> Result<()> {
    let all = device.graph_memory.lock();
    match [all.used, all.most_used, all.reserved, all.most_reserved].get(attribute as usize) {
        Some(&bytes) => out.set(bytes),
        None => refuse!("there is no attribute {attribute} of graphs' memory"),
    }
}

pub fn reset_graph_memory(device: &Device, attribute: u32, value: u64) -> Result<()> {
    let mut all = device.graph_memory.lock();
    match (attribute, value) {
        (1, 0) => all.most_used = all.used,
        (3, 0) => all.most_reserved = all.reserved,
        _ => refuse!("only the high-water marks of graphs' memory can be set, and only to 0"),
    }
    Ok(())
}

pub fn trim_graph_memory(device: &Device) -> Result<()> {
    let mut all = device.graph_memory.lock();
    all.reserved = all.used;
    Ok(())
}

pub fn destroy(pool: Handle<Pool>) -> Result<()> {
    with_pools(pool.0.device(), |pools| {
        if pools.default.id == pool.id {
            refuse!("a device's default pool cannot be destroyed");
        }
        if pools.current.id == pool.id {
            pools.current = pools.default.clone();
        }
        pool.destroy()
    })
}

pub fn allocate(
    out: Out<Address>,
    bytes: u64,
    pool: Option<Handle<Pool>>,
    stream: &Queue,
) -> Result<()> {
    let pool = pool.unwrap_or_else(|| current(stream.context().device()));
    let owner = match std::ptr::eq(pool.0.device(), stream.context().device()) {
        true => stream.context().clone(),
        false => primary(pool.0.device())?,
    };
    out.set(Address(pool.0.allocate(&owner, stream, bytes)?))
}

fn primary(device: &'static Device) -> Result<Arc<raw::Context>> {
    Ok(Context::primary(device).live(Api::Runtime)?.core.clone())
}

/// The contexts of the devices besides `owner` that `wishes` open memory to, each once.
pub fn guests(
    owner: &Device,
    wishes: Array<PoolAccess>,
    count: usize,
) -> Result<Vec<Arc<raw::Context>>> {
    let mut guests: Vec<Arc<raw::Context>> = Vec::new();
    // SAFETY: the caller passes that many.
    for wish in unsafe { wishes.read(count) }?.filter(|wish| wish.flags != 0) {
        if let Some(device) = wish.location.device()?.filter(|&it| !std::ptr::eq(it, owner))
            && guests.iter().all(|guest| !std::ptr::eq(guest.device(), device))
        {
            guests.push(primary(device)?);
        }
    }
    Ok(guests)
}

/// The pool that an allocation came from, or null.
pub fn handle_of(allocation: &Allocation) -> Id {
    let handle = |core| Handle::search(|it: &Pool| Arc::ptr_eq(&it.0, core));
    allocation.pool().and_then(handle).map_or(Id::NULL, |found| found.id)
}

pub fn attribute(pool: &Pool, number: usize, out: Out<u8>) -> Result<()> {
    let state = pool.0.state.lock();
    // SAFETY: the place has the type that its attribute is documented to take.
    unsafe {
        match number {
            1..=3 => out.cast().set(i32::from(!state.reuse_forbidden[number - 1])),
            4 => out.cast().set(state.release_threshold),
            5 | 7 => out.cast().set(state.used()),
            6 | 8 => out.cast().set(state.peaks[number / 8]),
            _ => refuse!("there is no pool attribute {number}"),
        }
    }
}

pub fn set_attribute(pool: &Pool, number: usize, value: Out<u8>) -> Result<()> {
    let mut state = pool.0.state.lock();
    // SAFETY: the value has the type that its attribute is documented to take.
    unsafe {
        match number {
            1..=3 => state.reuse_forbidden[number - 1] = value.cast::<i32>().get() == 0,
            4 => state.release_threshold = value.cast().get(),
            6 | 8 if value.cast::<u64>().get() == 0 => state.peaks[number / 8] = state.used(),
            _ => refuse!("pool attribute {number} cannot be given this value"),
        }
    }
    Ok(())
}

pub fn access(pool: &Pool, from: Location) -> Result<i32> {
    from.check_is_fixed()?;
    Ok(if from.device()?.is_some_and(|device| pool.0.is_open_to(device)) { READ_WRITE } else { 0 })
}

pub fn set_access(pool: &Handle<Pool>, wishes: Array<PoolAccess>, count: usize) -> Result<()> {
    // SAFETY: the caller passes that many.
    let mut wishes = unsafe { wishes.read(count) }?;
    wishes.try_for_each(|wish| match (wish.location.device()?, wish.flags) {
        (_, flags) if flags == access(pool, wish.location)? => Ok(()),
        (Some(guest), 0 | READ_WRITE) if !std::ptr::eq(guest, pool.0.device()) => Ok(pool
            .0
            .set_open(&*primary(pool.0.device())?, &*primary(guest)?, wish.flags == READ_WRITE)?),
        (_, 0 | READ_WRITE) => {
            refuse!(codes::INVALID_DEVICE, "a pool is open to its own device, and not to the host")
        }
        (_, flags) => refuse!("access to a pool is none (0) or full (3), not {flags}"),
    })
}
