//! Instantiated graphs. A launch replays the nodes on one queue, in an order that the edges allow.

use std::sync::Arc;

use gantry_device as backend;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::forks::Forks;
use super::memory::Lives;
use super::update::Footing;
use super::{
    Condition, Graph, Node, Operation, UpdateFailure, UpdateRefusal, UserObject, foreign_node,
    order,
};
use crate::{Completion, Error, ErrorKind, Queue, Result, Shape, capture, refuse};

/// A snapshot of a graph that can be launched. Its launches run one after another.
pub struct Executable {
    state: Mutex<State>,
    auto_free: bool,
    /// What [`Graph::instantiated`] watches.
    claim: Arc<()>,
}

struct State {
    plan: Plan,
    launches: usize,
    last_launch: Option<Arc<dyn backend::Event>>,
}

/// The steps are in the order in which their nodes were added, so sorted by node id.
#[derive(Clone)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// Indices of the steps, in the orders that launches take in turn.
    orders: [Vec<usize>; 2],
    pub objects: Vec<Arc<UserObject>>,
    pub conditions: Vec<Arc<Condition>>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub node: Node,
    pub operation: Operation,
    pub footing: Footing,
    /// The snapshots of a child graph, or of a conditional node's bodies. Queued launches share them.
    pub inner: Arc<Vec<Plan>>,
    pub dependencies: Vec<usize>,
    /// Its only dependency, if that is programmatic.
    pub overlaps: Option<usize>,
    enabled: bool,
}

impl Graph {
    /// Takes a snapshot. With `auto_free`, a launch frees what the one before left allocated.
    pub fn instantiate(self: &Arc<Self>, auto_free: bool) -> Result<Executable> {
        let plan = Plan::of(self)?;
        plan.check_conditions(&[])?;
        let claim = Arc::new(());
        self.claim_memory(&plan, &claim)?;
        Ok(Executable {
            state: Mutex::new(State { plan, launches: 0, last_launch: None }),
            auto_free,
            claim,
        })
    }

    /// Allocations have one address and conditions one value, so only one executable at a time may
    /// use them.
    fn claim_memory(&self, plan: &Plan, claim: &Arc<()>) -> Result<()> {
        if plan.steps.iter().any(|step| step.operation.is_memory()) || !plan.conditions.is_empty() {
            let mut holder = self.instantiated.lock();
            if holder.upgrade().is_some_and(|holder| !Arc::ptr_eq(&holder, claim)) {
                refuse!(
                    ErrorKind::Unsupported,
                    "a graph with allocation, free or conditional nodes can have only one executable \
                     at a time"
                );
            }
            *holder = Arc::downgrade(claim);
        }
        Ok(())
    }
}

impl Executable {
    /// Whether a launch frees what the one before left allocated.
    pub fn auto_free(&self) -> bool {
        self.auto_free
    }

    /// Replaces, for later launches, what a node of the original graph does.
    pub fn set_operation(&self, node: &Node, operation: Operation) -> Result<()> {
        let operation = operation.adopt()?.following(&self.operation(node)?)?;
        let mut new = Step::new(node.clone(), operation, Vec::new())?;
        let mut state = self.state.lock();
        let step = state.plan.find(node).ok_or_else(foreign_node)?;
        step.operation.check_replacement(&new.operation)?;
        step.check_update(&mut new)
            .map_err(|failure| Error::new(ErrorKind::InvalidValue, failure.error.to_string()))?;
        step.update(new);
        Ok(())
    }

    /// What a node of the original graph does in this executable.
    pub fn operation(&self, node: &Node) -> Result<Operation> {
        Ok(self.state.lock().plan.find(node).ok_or_else(foreign_node)?.operation.clone())
    }

    /// Switches a kernel, copy or fill node on or off for later launches.
    pub fn set_enabled(&self, node: &Node, enabled: bool) -> Result<()> {
        self.state.lock().plan.switch(node).map(|switch| *switch = enabled)
    }

    /// Whether a kernel, copy or fill node is switched on.
    pub fn is_enabled(&self, node: &Node) -> Result<bool> {
        self.state.lock().plan.switch(node).copied()
    }

    /// Takes the parameters of all nodes from a graph that was built in the same way.
    pub fn update(&self, graph: &Arc<Graph>) -> Result<(), UpdateFailure> {
        let mut new = Plan::of(graph)
            .and_then(|plan| plan.check_conditions(&[]).map(|()| plan))
            .map_err(|error| UpdateFailure::new(UpdateRefusal::Topology, None, error))?;
        let mut state = self.state.lock();
        state.plan.check_update(&mut new)?;
        graph
            .claim_memory(&new, &self.claim)
            .map_err(|error| UpdateFailure::new(UpdateRefusal::Parameters, None, error))?;
        state.plan.update(new);
        Ok(())
    }

    /// Queues all nodes, after the previous launch of this executable.
    ///
    /// # Safety
    /// Each node meets the contract of the queue call that it stands for.
    pub unsafe fn launch(&self, queue: &Queue) -> Result<()> {
        queue.context().check()?;
        capture::forbid(queue, "launching a graph")?;
        let mut state = self.state.lock();
        state
            .plan
            .check_launch(state.launches, &mut Lives::new(self.auto_free))
            .map_err(|error| error.during("launch the graph"))?;
        if let Some(event) = &state.last_launch {
            queue.backend.wait(&**event)?;
        }
        state.plan.reset_conditions(queue)?;
        // SAFETY: the caller's contract.
        let outcome = unsafe { state.plan.submit(queue, state.launches) };
        let objects = state.plan.gather(&|plan| &plan.objects);
        if !objects.is_empty() {
            queue.backend.call(Box::new(move |_| drop(objects)))?;
        }
        state.launches += 1;
        queue.backend.checked().iter().for_each(|it| it.go_on_from(&[&it.end()], false));
        state.last_launch = Some(queue.mark()?);
        outcome
    }
}

impl Plan {
    pub fn of(graph: &Arc<Graph>) -> Result<Self> {
        let (nodes, objects, conditions) = {
            let all = graph.nodes.lock();
            let objects = all.objects.iter().map(|(object, _)| object.clone()).collect();
            (all.entries.clone(), objects, all.conditions.clone())
        };
        let index: FxHashMap<u64, usize> = nodes.keys().copied().zip(0..).collect();
        let indices = |ids: Vec<u64>| ids.iter().map(|id| index[id]).collect();
        let steps = nodes.into_iter().map(|(id, entry)| {
            let overlaps = match entry.dependencies[..] {
                [only] if entry.edge_from(only).is_programmatic => Some(index[&only]),
                _ => None,
            };
            let step = Step::new(graph.node(id), entry.operation, indices(entry.dependencies))?;
            Ok(Step { overlaps, ..step })
        });
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let dependencies: Vec<_> = steps.iter().map(|step| &step.dependencies[..]).collect();
        Ok(Self { orders: order::orders(&dependencies)?, steps, objects, conditions })
    }

    /// What it and all the snapshots within it have in one of their lists.
    pub fn gather<T: Clone>(&self, list: &impl Fn(&Self) -> &Vec<T>) -> Vec<T> {
        let inner = self.steps.iter().flat_map(|step| step.inner.iter());
        list(self).iter().cloned().chain(inner.flat_map(|plan| plan.gather(list))).collect()
    }

    fn find(&mut self, node: &Node) -> Option<&mut Step> {
        match self.steps.binary_search_by_key(&node.id, |step| step.node.id) {
            Ok(index) => Some(&mut self.steps[index]),
            Err(_) => self.steps.iter_mut().find_map(|step| {
                Arc::make_mut(&mut step.inner).iter_mut().find_map(|plan| plan.find(node))
            }),
        }
    }

    fn switch(&mut self, node: &Node) -> Result<&mut bool> {
        let step = self.find(node).ok_or_else(foreign_node)?;
        match &step.operation {
            Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_) => Ok(&mut step.enabled),
            other => {
                refuse!(ErrorKind::InvalidValue, "{} nodes cannot be switched off", other.noun())
            }
        }
    }

    /// The steps of the launch with this number.
    fn running(&self, launch: usize) -> impl Iterator<Item = &Step> {
        let order = self.orders[launch % self.orders.len()].iter();
        order.map(|&index| &self.steps[index]).filter(|step| step.enabled)
    }

    /// Finds what has gone stale since the snapshot, before anything is queued.
    fn check_launch(&self, launch: usize, lives: &mut Lives) -> Result<()> {
        for step in self.running(launch) {
            match &step.operation {
                Operation::Kernel(call) => {
                    call.kernel.context().check()?;
                    call.kernel.module().check()?
                }
                Operation::Copy(transfer) => {
                    transfer.check()?;
                    lives.check_use(transfer.to.address)?;
                    lives.check_use(transfer.from.address)?
                }
                Operation::Fill(fill) => {
                    fill.check().and_then(|()| lives.check_use(fill.to.address))?
                }
                Operation::Record(event) => event.context().check()?,
                Operation::Allocate(memory) => lives.allocate(memory)?,
                Operation::Free(memory) => lives.free(memory)?,
                _ => {}
            }
            step.inner.iter().try_for_each(|child| child.check_launch(launch, lives))?;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Executable::launch`].
    pub unsafe fn submit(&self, queue: &Queue, launch: usize) -> Result<()> {
        let (mut previous, mut forks) = (None, Forks::of(queue, self.steps.len()));
        let outcome = self.orders[launch % self.orders.len()].iter().try_for_each(|&index| {
            let step = &self.steps[index];
            forks.iter().for_each(|forks| forks.begin(&step.dependencies));
            if step.enabled {
                // In one queue, a kernel can overlap only with the step just before it.
                let previous = previous.replace(index);
                let may_overlap = step.overlaps.is_some() && step.overlaps == previous;
                // SAFETY: the caller's contract.
                unsafe { step.submit(queue, launch, may_overlap) }?;
            }
            forks.iter_mut().for_each(|forks| forks.end(index));
            Ok(())
        });
        forks.iter().for_each(Forks::join);
        outcome
    }
}

impl Step {
    fn new(node: Node, operation: Operation, dependencies: Vec<usize>) -> Result<Self> {
        let inner = match &operation {
            Operation::Child(graph) => vec![Plan::of(graph)?],
            Operation::Conditional(node) => node.plans()?,
            Operation::Kernel(call) => {
                call.check_complete().map_err(|error| call.kernel.refused(error))?;
                Vec::new()
            }
            _ => Vec::new(),
        };
        let footing = Footing::of(&operation);
        Ok(Self {
            node,
            operation,
            footing,
            inner: inner.into(),
            dependencies,
            overlaps: None,
            enabled: true,
        })
    }

    /// # Safety
    /// As for [`Executable::launch`].
    unsafe fn submit(&self, queue: &Queue, launch: usize, may_overlap: bool) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            match &self.operation {
                Operation::Empty => Ok(()),
                Operation::Kernel(call) => queue.by_way_of(call.kernel.context(), |queue| {
                    call.kernel.submit(queue, &Shape { may_overlap, ..call.shape }, &call.arguments)
                }),
                Operation::Copy(transfer) => {
                    queue
                        .in_step_with_owners(transfer, Completion::Async, || transfer.submit(queue))
                }
                Operation::Fill(fill) => fill.submit(queue).map(drop),
                Operation::Host(call) => call.clone().submit(queue),
                Operation::Child(_) => {
                    self.inner.iter().try_for_each(|child| child.submit(queue, launch))
                }
                Operation::Conditional(node) => node.submit(queue, &self.inner, launch),
                Operation::Record(event) => {
                    queue.by_way_of(event.context(), |queue| event.submit_record(queue))
                }
                Operation::Wait(event) => event.submit_wait(queue),
                Operation::Routine(context, routine) => {
                    queue.by_way_of(context, |queue| Ok(queue.backend.run(routine.clone())?))
                }
                Operation::Foreign(context, work) => {
                    queue.by_way_of(context, |queue| Ok(queue.backend.replay(&**work)?))
                }
                Operation::Allocate(memory) => memory.begin_life(queue),
                Operation::Free(memory) => memory.submit_free(queue),
            }
        }
    }
}
