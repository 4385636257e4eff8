//! The attributes of a launch, and of a graph's kernel node.

use std::sync::Arc;

use gantry_core::{self as raw, Device, Dim3, Operation, Shape};

use super::event::Event;
use super::stream::{self, AttributeValue, Stream};
use super::structs::LaunchAttribute;
use crate::edge::{Address, Array, Cause, Handle, Result, refuse};

// `CUlaunchAttributeID`
const IGNORED: u32 = 0;
const WINDOW: u32 = 1;
const COOPERATIVE: u32 = 2;
const WAITING: u32 = 3;
const CLUSTER: u32 = 4;
const CLUSTER_POLICY: u32 = 5;
const OVERLAP: u32 = 6;
const TRIGGER_EVENT: u32 = 7;
const PRIORITY: u32 = 8;
const DOMAIN_MAP: u32 = 9;
const DOMAIN: u32 = 10;
const PREFERRED_CLUSTER: u32 = 11;
const START_EVENT: u32 = 12;
const UPDATABLE: u32 = 13;
const CARVEOUT: u32 = 14;
const NVLINK: u32 = 16;

const INVALID_CLUSTER: Cause = Cause::Code(912);

/// Those that change no result. A node keeps them only to give them back.
const HINTS: [u32; 7] = [WINDOW, CLUSTER_POLICY, PRIORITY, DOMAIN_MAP, DOMAIN, CARVEOUT, NVLINK];

/// What a list of attributes makes of a launch.
pub struct Attributed {
    pub shape: Shape,
    hints: Vec<(u32, AttributeValue)>,
    /// To be recorded once the kernel has started, or said so. Its end is as good.
    events: Vec<Arc<raw::Event>>,
}

/// Zeros ask for no cluster.
fn cluster(value: &AttributeValue) -> Option<Dim3> {
    let extents = [value[0] as u32, (value[0] >> 32) as u32, value[1] as u32];
    (extents != [0; 3]).then(|| extents.into())
}

fn event(value: &AttributeValue) -> Result<Arc<raw::Event>> {
    let event = Handle::<Event>::get(Address(value[0]))?.0.clone();
    // A driver alone knows whether an event of its own is timed.
    if event.is_timed() && event.native().is_none() {
        refuse!(
            Cause::UNSUPPORTED,
            "an event that a launch records must be made with timing disabled"
        );
    }
    if value[1] as u32 != 0 {
        refuse!("an event that a launch records takes no flags, and has {:#x}", value[1] as u32);
    }
    Ok(event)
}

impl Attributed {
    pub fn new(
        shape: Shape,
        attributes: Array<LaunchAttribute>,
        count: u32,
        device: &Device,
    ) -> Result<Self> {
        let mut all = Self { shape, hints: Vec::new(), events: Vec::new() };
        // SAFETY: the caller passes that many.
        for LaunchAttribute { id, val } in unsafe { attributes.read(count as usize) }? {
            all.set(id as u32, val, device)?;
        }
        Ok(all)
    }

    fn set(&mut self, id: u32, value: AttributeValue, device: &Device) -> Result<()> {
        let word = value[0] as u32;
        match id {
            IGNORED => {}
            WAITING => refuse!("only a stream has a synchronisation policy"),
            COOPERATIVE => self.shape.cooperative = word != 0,
            CLUSTER => self.shape.cluster = cluster(&value),
            PREFERRED_CLUSTER if device.info().compute_capability < (10, 0) => {
                refuse!(INVALID_CLUSTER, "a preferred cluster needs compute capability 10.0");
            }
            PREFERRED_CLUSTER => self.shape.preferred_cluster = cluster(&value),
            OVERLAP => self.shape.may_overlap = word != 0 && device.info().has_clusters,
            TRIGGER_EVENT => {
                device.check_has_dependent_launches()?;
                self.events.push(event(&value)?);
            }
            START_EVENT => self.events.push(event(&value)?),
            UPDATABLE if word == 0 => {}
            UPDATABLE => refuse!(Cause::UNSUPPORTED, "gantry's kernels cannot update graphs"),
            CLUSTER_POLICY if word > 2 => refuse!("there is no scheduling policy {word}"),
            CARVEOUT if word > 100 => refuse!("the carveout is {word}, and must be a percentage"),
            NVLINK if word > 1 => refuse!("the NVLink scheduling hint is {word}, not 0 or 1"),
            _ if HINTS.contains(&id) => {
                stream::check_hint_value(id, &value, device)?;
                self.hints.retain(|hint| hint.0 != id);
                self.hints.push((id, value));
            }
            _ => refuse!("there is no launch attribute {}", id as i32),
        }
        Ok(())
    }

    /// Does what is left once the launch has been queued or captured.
    pub fn follow(self, stream: &Stream) -> Result<()> {
        if !self.hints.is_empty()
            && let Some(capture) = stream.capture_info()?
            && let [node] = &capture.dependencies[..]
        {
            node.change_kernel(|call| call.with_attributes(&call.shape(), self.hints.into()))?;
        }
        Ok(self.events.iter().try_for_each(|event| stream.record(event))?)
    }
}

fn kernel_call(node: &raw::Node) -> Result<raw::KernelCall> {
    let Operation::Kernel(call) = node.operation()? else { refuse!("the node launches no kernel") };
    Ok(call)
}

fn check_for_node(id: u32) -> Result<()> {
    let shapes = [COOPERATIVE, CLUSTER, PREFERRED_CLUSTER, UPDATABLE];
    if id == NVLINK || !HINTS.contains(&id) && !shapes.contains(&id) {
        refuse!("a kernel node has no attribute {}", id as i32);
    }
    Ok(())
}

pub fn of_node(node: &raw::Node, id: u32) -> Result<AttributeValue> {
    let call = kernel_call(node)?;
    check_for_node(id)?;
    let words =
        |[x, y, z]: [u32; 3]| [u64::from(y) << 32 | u64::from(x), z.into(), 0, 0, 0, 0, 0, 0];
    Ok(match id {
        COOPERATIVE => words([call.shape().cooperative.into(), 0, 0]),
        CLUSTER => words(call.shape().cluster.map_or([0; 3], Dim3::to_array)),
        PREFERRED_CLUSTER => words(call.shape().preferred_cluster.map_or([0; 3], Dim3::to_array)),
        _ => call.hints().iter().find(|hint| hint.0 == id).map_or([0; 8], |hint| hint.1),
    })
}

pub fn set_of_node(node: &raw::Node, id: u32, value: AttributeValue) -> Result<()> {
    let call = kernel_call(node)?;
    check_for_node(id)?;
    let mut all =
        Attributed { shape: call.shape(), hints: call.hints().into(), events: Vec::new() };
    all.set(id, value, call.kernel().context().device())?;
    Ok(node.change_kernel(|call| call.with_attributes(&all.shape, all.hints.into()))?)
}

pub fn copy_between_nodes(to: &raw::Node, from: &raw::Node) -> Result<()> {
    let source = kernel_call(from)?;
    Ok(to.change_kernel(|call| call.with_attributes_of(&source))?)
}
