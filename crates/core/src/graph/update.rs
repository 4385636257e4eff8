//! What may change in an executable graph.

use std::sync::Arc;

use super::executable::{Plan, Step};
use super::{Node, Operation};
use crate::{AllocationKind, Error, MemoryKind, Place, RawErrorKind, Side, allocation_at};

/// Why an executable cannot take another graph's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateRefusal {
    /// The nodes or their dependencies differ.
    Topology,
    /// A node has another type.
    NodeType,
    /// A kernel belongs to another context, or launches kernels where the first did not.
    Function,
    /// A node's parameters differ in a way that an update cannot change.
    Parameters,
    /// A launch became cooperative, or stopped being so.
    Attributes,
    /// Another reason.
    Other,
}

/// A refused update, which changed nothing.
pub struct UpdateFailure {
    /// Why.
    pub refusal: UpdateRefusal,
    /// The node of the new graph that is at fault.
    pub node: Option<Node>,
    /// Its dependency that matches none of the executable's.
    pub dependency: Option<Node>,
    /// The reason in words.
    pub error: Error,
}

type Verdict<T = ()> = Result<T, UpdateFailure>;

impl UpdateFailure {
    pub(super) fn new(
        refusal: UpdateRefusal,
        node: Option<&Node>,
        reason: impl std::fmt::Display,
    ) -> Self {
        let error = Error::new(
            RawErrorKind::GraphUpdate,
            format!("cannot update the executable graph: {reason}"),
        );
        Self { refusal, node: node.cloned(), dependency: None, error }
    }
}

/// What a step was instantiated for. Its memory may be freed by the time of an update.
#[derive(Clone, Default)]
pub(super) struct Footing {
    /// Whether its kernel launches others.
    launches: bool,
    /// The kind and the context of what it writes and reads, unless that is pageable memory.
    memory: [Option<(MemoryKind, u64)>; 2],
    /// What a copy's caller said that those are.
    sides: Option<[Side; 2]>,
}

impl Footing {
    pub(super) fn of(operation: &Operation) -> Self {
        let memory =
            |place: Place| allocation_at(place.address).map(|it| (it.memory, it.context.id()));
        let none = Self::default();
        match operation {
            Operation::Kernel(call) => {
                Self { launches: call.kernel.declaration().services.launches, ..none }
            }
            Operation::Copy(copy) => {
                let places = [copy.to, copy.from];
                Self { memory: places.map(memory), sides: Some(places.map(|it| it.side)), ..none }
            }
            Operation::Fill(fill) => Self { memory: [memory(fill.to), None], ..none },
            _ => none,
        }
    }
}

impl Plan {
    /// The steps that none depends on, in the order of adding.
    fn exits(&self) -> Vec<usize> {
        let mut is_exit = vec![true; self.steps.len()];
        self.steps.iter().flat_map(|step| &step.dependencies).for_each(|&it| is_exit[it] = false);
        (0..is_exit.len()).filter(|&index| is_exit[index]).collect()
    }

    /// For each step of `new`, the index of ours that it stands for. As in CUDA, exits are paired in
    /// their order, and then each pair's dependencies in theirs.
    fn pair_with(&self, new: &Plan) -> Verdict<Vec<usize>> {
        let differs = |node: Option<usize>, reason: &str| {
            UpdateFailure::new(UpdateRefusal::Topology, node.map(|it| &new.steps[it].node), reason)
        };
        let (count, new_count) = (self.steps.len(), new.steps.len());
        if count != new_count {
            return Err(differs(None, &format!("it has {count} nodes, the new graph {new_count}")));
        }
        let (exits, new_exits) = (self.exits(), new.exits());
        if let Some(&extra) = new_exits.get(exits.len()) {
            return Err(differs(Some(extra), "the new graph has more nodes that none depends on"));
        }
        let (mut partners, mut is_taken) = (vec![None; count], vec![false; count]);
        let mut pending: Vec<_> = exits.into_iter().zip(new_exits).rev().collect();
        pending
            .iter()
            .for_each(|&(ours, theirs)| (partners[theirs], is_taken[ours]) = (Some(ours), true));
        while let Some((ours, node)) = pending.pop() {
            if self.steps[ours].overlaps.is_some() != new.steps[node].overlaps.is_some() {
                return Err(differs(Some(node), "only one of two dependencies is programmatic"));
            }
            let (ours, theirs) = (&self.steps[ours].dependencies, &new.steps[node].dependencies);
            if ours.len() != theirs.len() {
                return Err(differs(Some(node), "a node has another number of dependencies"));
            }
            for (&ours, &theirs) in ours.iter().zip(theirs) {
                if partners[theirs].is_none() && !std::mem::replace(&mut is_taken[ours], true) {
                    partners[theirs] = Some(ours);
                    pending.push((ours, theirs));
                } else if partners[theirs] != Some(ours) {
                    let dependency = Some(new.steps[theirs].node.clone());
                    let failure = differs(Some(node), "a node has other dependencies");
                    return Err(UpdateFailure { dependency, ..failure });
                }
            }
        }
        Ok(partners.into_iter().flatten().collect())
    }

    /// Checks that it can become `new`, and puts the steps of that in the order of their partners.
    pub(super) fn check_update(&self, new: &mut Plan) -> Verdict {
        let mut paired: Vec<_> =
            self.pair_with(new)?.into_iter().zip(new.steps.drain(..)).collect();
        paired.sort_unstable_by_key(|&(partner, _)| partner);
        new.steps.extend(paired.into_iter().map(|(_, step)| step));
        self.steps.iter().zip(&mut new.steps).try_for_each(|(old, new)| old.check_update(new))
    }

    /// `new` has been through [`check_update`](Self::check_update).
    pub(super) fn update(&mut self, new: Plan) {
        (self.objects, self.conditions) = (new.objects, new.conditions);
        self.steps.iter_mut().zip(new.steps).for_each(|(old, new)| old.update(new));
    }
}

impl Step {
    pub(super) fn check_update(&self, new: &mut Step) -> Verdict {
        use UpdateRefusal::*;
        let fail =
            |refusal, reason: &str| Err(UpdateFailure::new(refusal, Some(&new.node), reason));
        match (&self.operation, &new.operation) {
            (old, new) if old.noun() != new.noun() => fail(
                NodeType,
                &format!("a node's type changed from `{}` to `{}`", old.noun(), new.noun()),
            ),
            (Operation::Kernel(old), Operation::Kernel(new))
                if old.kernel.context().id() != new.kernel.context().id() =>
            {
                fail(Function, "a node's new kernel belongs to another context")
            }
            (Operation::Kernel(old), Operation::Kernel(new))
                if old.shape.cooperative != new.shape.cooperative =>
            {
                fail(Attributes, "only one of a node's two launches is cooperative")
            }
            _ if new.footing.launches && !self.footing.launches => {
                fail(Function, "a node's new kernel launches kernels, and its first did not")
            }
            (Operation::Fill(old), Operation::Fill(new))
                if old.extent.height.max(new.extent.height) > 1 && old.extent != new.extent =>
            {
                fail(Parameters, "a 2D fill changed its size")
            }
            (Operation::Fill(old), Operation::Fill(new))
                if old.to.address != new.to.address
                    && allocation_at(new.to.address)
                        .is_some_and(|it| it.kind == AllocationKind::Graph) =>
            {
                fail(Other, "a fill's new target is memory that a graph allocates")
            }
            (Operation::Fill(old), Operation::Fill(new))
                if old.extent.height > 1 && old.to.row_pitch != new.to.row_pitch =>
            {
                fail(Parameters, "a 2D fill changed its pitch")
            }
            (Operation::Copy(old), Operation::Copy(new))
                if old != new
                    && [old, new].iter().any(|it| it.extent.height * it.extent.depth > 1) =>
            {
                fail(Parameters, "a copy can be changed only from one row to one row")
            }
            _ if new.footing.sides != self.footing.sides => {
                fail(Parameters, "a copy changed its kind")
            }
            _ if new.footing.memory != self.footing.memory => {
                fail(Parameters, "a node's new memory is of another type, or another context's")
            }
            (Operation::Conditional(old), Operation::Conditional(now))
                if old.steering != now.steering || self.inner.len() != new.inner.len() =>
            {
                fail(Parameters, "a conditional node changed its type or its number of bodies")
            }
            _ => (self.inner.iter().zip(Arc::make_mut(&mut new.inner)))
                .try_for_each(|(old, new)| old.check_update(new)),
        }
    }

    /// The step keeps its node, since callers go on naming it by the original graph's.
    pub(super) fn update(&mut self, new: Step) {
        self.operation = new.operation;
        for (old, new) in
            Arc::make_mut(&mut self.inner).iter_mut().zip(Arc::unwrap_or_clone(new.inner))
        {
            old.update(new);
        }
    }
}
