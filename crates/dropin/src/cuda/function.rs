//! Kernels: the three kinds of handle that name one, and their attributes and occupancy.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use gantry_core::{self as raw, Device, Kernel, shadows};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::context::{Context, Current};
use super::structs::FunctionAttributes;
use super::{check_flags, codes, registration};
use crate::edge::{Address, Api, Cause, FromC, Handle, Id, Out, Parameter, Result};
use crate::edge::{callback, object, refuse};

const MAX_DYNAMIC_SHARED: u32 = 8;
const NEWER_ATTRIBUTES: u32 = 16;
const CARVEOUT: u32 = 9;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const NON_PORTABLE_CLUSTERS: u32 = 14;
const CLUSTER_POLICY: u32 = 15;

/// A `CUfunction`: a kernel in one context.
pub struct Function {
    kernel: Kernel,
    name: CString,
    /// Wishes about the cache and the placing of clusters, which can only be read back.
    carveout: AtomicI32,
    cluster_policy: AtomicI32,
}
object!(Function, codes::FUNCTION);

/// A `CUkernel`: a library's kernel, in whichever context uses it.
pub struct LibraryKernel {
    pub library: Id,
    code: Arc<raw::Library>,
    name: String,
    /// Attributes that were set for a whole device, and the kernels that have been given each.
    settings: Mutex<Vec<Setting>>,
}
object!(LibraryKernel, codes::FUNCTION);

struct Setting {
    device: &'static Device,
    attribute: (u32, i32),
    given: Vec<u64>,
}

/// The handle of each kernel that has one, by the core's id.
static FUNCTIONS: Mutex<FxHashMap<u64, Handle<Function>>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub fn function_of(kernel: &Kernel) -> Handle<Function> {
    let new = || {
        let name = CString::new(kernel.declaration().name.as_str()).unwrap_or_default();
        // The program may hand it to the driver.
        let is_shared = raw::shared_driver().is_some_and(|it| it.is_called_directly());
        Handle::named(
            kernel.native().filter(|_| is_shared),
            Function {
                kernel: kernel.clone(),
                name,
                carveout: (-1).into(),
                cluster_policy: 0.into(),
            },
        )
    };
    FUNCTIONS.lock().entry(kernel.id()).or_insert_with(new).clone()
}

/// What `api` calls a kernel: the runtime uses its host address where it has one.
pub fn handle_of(kernel: &Kernel, api: Api) -> Id {
    let host = if api == Api::Runtime { registration::host_address(kernel) } else { None };
    host.unwrap_or_else(|| function_of(kernel).id)
}

/// Makes stale the handles of the kernels in modules that `ends` accepts.
pub fn forget(ends: impl Fn(&Arc<raw::Module>) -> bool) {
    let ended: Vec<_> = FUNCTIONS.lock().extract_if(|_, it| ends(it.kernel.module())).collect();
    ended.iter().for_each(|(_, function)| _ = function.destroy());
}

impl LibraryKernel {
    pub fn new(library: Id, code: Arc<raw::Library>, name: String) -> Self {
        Self { library, code, name, settings: Mutex::default() }
    }

    fn kernel(&self, context: &Arc<raw::Context>) -> Result<Kernel> {
        let kernel = self.code.module(context)?.kernel(&self.name)?;
        for setting in self.settings.lock().iter_mut() {
            if std::ptr::eq(setting.device, context.device())
                && !setting.given.contains(&kernel.id())
            {
                set_attribute(&kernel, setting.attribute.0, setting.attribute.1)?;
                setting.given.push(kernel.id());
            }
        }
        Ok(kernel)
    }
}

/// The kernel that `id` names. A host address or a library's kernel is looked up in `context`.
#[inline]
pub fn resolve<C: AsRef<Arc<raw::Context>>>(
    id: Id,
    context: impl FnOnce() -> Result<C>,
) -> Result<Kernel> {
    if id.is_null() {
        return Err(codes::FUNCTION.refuse(id));
    }
    if !id.is_handle() {
        let native = |error| Handle::<Function>::find(id).map(|it| it.kernel.clone()).ok_or(error);
        return Ok(shadows::kernel(context()?.as_ref(), id.as_ptr()).or_else(native)?);
    }
    match Handle::<Function>::find(id) {
        Some(function) => Ok(function.kernel.clone()),
        None => Handle::<LibraryKernel>::get(id)?.kernel(context()?.as_ref()),
    }
}

impl FromC for Kernel {
    type C = Id;
    unsafe fn from_c(id: Id, parameter: Parameter<'_>) -> Result<Self> {
        resolve(id, || Current::get(parameter.call.api))
    }
}

/// The kernel of the driver's `cuFunc` functions. Only launches and occupancy take a library's too.
pub struct OfFunction(pub Kernel);

impl FromC for OfFunction {
    type C = Id;
    unsafe fn from_c(id: Id, parameter: Parameter<'_>) -> Result<Self> {
        if Handle::<LibraryKernel>::find(id).is_some() {
            let cause = Cause::StaleHandle(codes::FUNCTION);
            refuse!(cause, "{id:?} is a `CUkernel`: `cuKernelGetFunction` gives its `CUfunction`");
        }
        resolve(id, || Current::get(parameter.call.api)).map(Self)
    }
}

/// The handle of the driver's `cuKernel` functions, which take no `CUfunction`.
pub struct OfLibrary(pub Id);

impl FromC for OfLibrary {
    type C = Id;
    unsafe fn from_c(id: Id, _: Parameter<'_>) -> Result<Self> {
        if Handle::<Function>::find(id).is_some() {
            refuse!(
                Cause::StaleHandle(codes::FUNCTION),
                "{id:?} is a `CUfunction`, and no `CUkernel`"
            );
        }
        Ok(Self(id))
    }
}

/// The kernel that `id` names on `device`: in the current context, or else in the primary one.
pub fn on_device(id: Id, device: &'static Device, api: Api) -> Result<Kernel> {
    resolve(id, || match Current::get(api) {
        Ok(current) if std::ptr::eq(current.core.device(), device) => Ok(current),
        _ => Current::or(Some(Context::primary(device)), Api::Runtime),
    })
}

/// The kernel that `id` names, for questions whose answer is the same in every context.
pub fn anywhere(id: Id, api: Api) -> Result<Kernel> {
    on_device(id, super::context::current_device()?, api)
}

pub fn set_device_attribute(
    id: Id,
    attribute: (u32, i32),
    device: &'static Device,
    api: Api,
) -> Result<()> {
    let kernel = on_device(id, device, api)?;
    set_attribute(&kernel, attribute.0, attribute.1)?;
    if let Some(shared) = Handle::<LibraryKernel>::find(id) {
        let mut settings = shared.settings.lock();
        settings.retain(|it| !std::ptr::eq(it.device, device) || it.attribute.0 != attribute.0);
        settings.push(Setting { device, attribute, given: vec![kernel.id()] });
    }
    Ok(())
}

pub fn name(kernel: &Kernel) -> Address {
    Address::of(function_of(kernel).name.as_ptr())
}

pub fn parameter(
    kernel: &Kernel,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result<()> {
    // Callers count the parameters by asking until this fails.
    let place =
        kernel.parameter(index).map_err(|error| crate::edge::Failure::from(error).routine())?;
    Out::offer(&size, place.1);
    offset.set(place.0)
}

pub fn attributes(kernel: &Kernel) -> FunctionAttributes {
    let needs = kernel.needs();
    FunctionAttributes {
        localSizeBytes: needs.local_bytes as usize,
        maxThreadsPerBlock: needs.max_block_threads as i32,
        numRegs: needs.registers as i32,
        ..declared_attributes(kernel)
    }
}

/// Those that take no compiler to find.
fn declared_attributes(kernel: &Kernel) -> FunctionAttributes {
    let core = kernel.attributes();
    let wishes =
        |it: &Handle<Function>| (it.carveout.load(Relaxed), it.cluster_policy.load(Relaxed));
    let (carveout, policy) = FUNCTIONS.lock().get(&kernel.id()).map_or((-1, 0), wishes);
    let (declared, settings) = (kernel.declaration().clusters, kernel.cluster_settings());
    let required = declared.required.map_or(settings.required, |it| it.to_array());
    FunctionAttributes {
        sharedSizeBytes: core.static_shared_bytes as usize,
        constSizeBytes: core.constant_bytes as usize,
        ptxVersion: core.image_architecture as i32,
        binaryVersion: core.device_architecture as i32,
        maxDynamicSharedSizeBytes: core.max_dynamic_shared_bytes as i32,
        preferredShmemCarveout: carveout,
        clusterDimMustBeSet: declared.are_explicit.into(),
        requiredClusterWidth: required[0] as i32,
        requiredClusterHeight: required[1] as i32,
        requiredClusterDepth: required[2] as i32,
        clusterSchedulingPolicyPreference: policy,
        nonPortableClusterSizeAllowed: settings.allows_non_portable.into(),
        ..Default::default()
    }
}

pub fn attribute(out: Out<i32>, number: u32, kernel: &Kernel) -> Result<()> {
    let all = declared_attributes(kernel);
    out.set(match number {
        0 => kernel.needs().max_block_threads as i32,
        1 => all.sharedSizeBytes as i32,
        2 => all.constSizeBytes as i32,
        3 => kernel.needs().local_bytes as i32,
        4 => kernel.needs().registers as i32,
        5 => all.ptxVersion,
        6 => all.binaryVersion,
        7 => all.cacheModeCA,
        MAX_DYNAMIC_SHARED => all.maxDynamicSharedSizeBytes,
        CARVEOUT => all.preferredShmemCarveout,
        10 => all.clusterDimMustBeSet,
        CLUSTER_WIDTH => all.requiredClusterWidth,
        12 => all.requiredClusterHeight,
        CLUSTER_DEPTH => all.requiredClusterDepth,
        NON_PORTABLE_CLUSTERS => all.nonPortableClusterSizeAllowed,
        CLUSTER_POLICY => all.clusterSchedulingPolicyPreference,
        NEWER_ATTRIBUTES.. => return Err(newer_attribute(number)),
    })
}

/// Clients built for a later CUDA try its attributes, and do without them.
fn newer_attribute(number: u32) -> crate::edge::Failure {
    let text = format!("there is no function attribute {number}");
    crate::edge::Failure::new(crate::edge::Cause::INVALID_VALUE, text).routine()
}

pub fn set_attribute(kernel: &Kernel, number: u32, value: i32) -> Result<()> {
    match (number, value) {
        (MAX_DYNAMIC_SHARED, _) => kernel.set_max_dynamic_shared_bytes(value.into())?,
        (CARVEOUT, -1..=100) => {
            kernel.hint(number, value)?;
            function_of(kernel).carveout.store(value, Relaxed);
        }
        (CLUSTER_WIDTH..=CLUSTER_DEPTH, 0..) => {
            kernel.require_cluster((number - CLUSTER_WIDTH) as usize, value as u32)?
        }
        (NON_PORTABLE_CLUSTERS, _) => kernel.allow_non_portable_clusters(value != 0)?,
        (CLUSTER_POLICY, 0..=2) => {
            kernel.set_for_clusters(number, value)?;
            function_of(kernel).cluster_policy.store(value, Relaxed);
        }
        (NEWER_ATTRIBUTES.., _) => return Err(newer_attribute(number)),
        _ => refuse!("function attribute {number} cannot be set to {value}"),
    }
    Ok(())
}

/// Checks a preference about the cache or the shared memory's banks, which changes no result.
pub fn prefer(choice: u32, last_choice: u32) -> Result<()> {
    if choice > last_choice {
        refuse!("there is no configuration {choice}");
    }
    Ok(())
}

fn count(value: i32) -> Result<u32> {
    u32::try_from(value).or_else(|_| refuse!(Cause::INVALID_VALUE, "a count cannot be {value}"))
}

pub fn resident_blocks(
    out: Out<u32>,
    kernel: &Kernel,
    threads: i32,
    shared: u64,
    flags: u32,
) -> Result<()> {
    check_flags(flags, 1)?;
    out.set(kernel.resident_blocks(count(threads)?, shared)?)
}

pub fn available_shared(out: Out<u64>, kernel: &Kernel, blocks: i32, threads: i32) -> Result<()> {
    out.set(kernel.available_dynamic_shared_bytes(count(blocks)?, count(threads)?)?.into())
}

/// The dynamic shared memory that a block of so many threads needs.
pub type SharedForBlock = unsafe extern "C" fn(i32) -> u64;
callback!(SharedForBlock);

pub fn best_block(
    (grid, block): (Out<u32>, Out<u32>),
    kernel: &Kernel,
    (varying, fixed): (Option<SharedForBlock>, u64),
    limit: i32,
    flags: u32,
) -> Result<()> {
    check_flags(flags, 1)?;
    let shared = |threads| {
        let _shown = gantry_core::sanitizer::show();
        // SAFETY: the caller handed the function over for just this.
        varying.map_or(fixed, |function| unsafe { function(threads as i32) })
    };
    let best = kernel.best_block_size(count(limit)?, shared)?;
    grid.set(best.0)?;
    block.set(best.1)
}
