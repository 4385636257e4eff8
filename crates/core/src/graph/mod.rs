//! Graphs: work that is described once and launched many times.

mod conditional;
mod dot;
mod edge;
mod executable;
mod forks;
mod memory;
mod nodes;
mod operation;
mod order;
mod update;
mod user_object;

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

pub use conditional::{Condition, Conditional, Steering};
pub use edge::{Edge, Port};
pub use executable::Executable;
pub use memory::{GraphMemory, GraphMemoryUse};
use nodes::{Entry, Nodes};
pub use operation::{Hints, HostCall, KernelCall, Operation};
pub use update::{UpdateFailure, UpdateRefusal};
pub use user_object::UserObject;

use super::unique_id;
use crate::{Error, ErrorKind, Result, refuse};

/// Operations, and which must finish before which.
pub struct Graph {
    nodes: Mutex<Nodes>,
    /// Upgrades while an executable that uses this graph's allocations exists.
    instantiated: Mutex<Weak<()>>,
}

/// A node of a graph. It does not keep the graph alive.
#[derive(Clone)]
pub struct Node {
    graph: Weak<Graph>,
    id: u64,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

fn foreign_node() -> Error {
    Error::new(ErrorKind::InvalidValue, "the node was destroyed, or belongs to another graph")
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Arc<Self> {
        Self::of(Nodes::default())
    }

    fn of(nodes: Nodes) -> Arc<Self> {
        Arc::new(Self { nodes: Mutex::new(nodes), instantiated: Mutex::default() })
    }

    fn node(self: &Arc<Self>, id: u64) -> Node {
        Node { graph: Arc::downgrade(self), id }
    }

    /// Adds a node that runs after `dependencies`.
    pub fn add(self: &Arc<Self>, operation: Operation, dependencies: &[Node]) -> Result<Node> {
        self.add_by(operation, dependencies, &[])
    }

    /// As [`add`](Self::add), with the meaning of each dependency. The rest are ordinary.
    pub fn add_by(
        self: &Arc<Self>,
        operation: Operation,
        after: &[Node],
        edges: &[Edge],
    ) -> Result<Node> {
        if matches!(&operation, Operation::Child(child) if Arc::ptr_eq(child, self)) {
            refuse!(ErrorKind::InvalidValue, "a graph cannot be a node of itself");
        }
        let operation = operation.adopt()?;
        let mut nodes = self.nodes.lock();
        let dependencies = nodes.ids(after)?;
        for (earlier, edge) in after.iter().zip(edges) {
            edge.check(&nodes.entries[&earlier.id].operation, &operation)?;
        }
        let node = self.node(unique_id());
        match &operation {
            Operation::Conditional(node) => node.claim_condition()?,
            Operation::Allocate(memory) => memory.note_allocation_node(&node),
            Operation::Free(memory) => memory
                .note_free_node(&node, |allocation| nodes.follows(&dependencies, allocation))?,
            _ => {}
        }
        nodes.insert(node.id, operation, dependencies);
        after.iter().zip(edges).for_each(|(earlier, &edge)| nodes.mark(earlier.id, node.id, edge));
        Ok(node)
    }

    /// Its nodes, in the order in which they were added.
    pub fn nodes(self: &Arc<Self>) -> Vec<Node> {
        self.nodes.lock().entries.keys().map(|&id| self.node(id)).collect()
    }

    /// Its nodes that depend on none.
    pub fn roots(self: &Arc<Self>) -> Vec<Node> {
        let nodes = self.nodes.lock();
        nodes
            .entries
            .iter()
            .filter(|(_, entry)| entry.dependencies.is_empty())
            .map(|(&id, _)| self.node(id))
            .collect()
    }

    /// Its dependencies: the earlier node, then the later.
    pub fn edges(self: &Arc<Self>) -> Vec<(Node, Node)> {
        let nodes = self.nodes.lock();
        let pairs = nodes
            .entries
            .iter()
            .flat_map(|(&to, entry)| entry.dependencies.iter().map(move |&from| (from, to)));
        pairs.map(|(from, to)| (self.node(from), self.node(to))).collect()
    }

    /// What the dependency of `later` on `earlier` means.
    pub fn edge(&self, earlier: &Node, later: &Node) -> Edge {
        self.nodes
            .lock()
            .entries
            .get(&later.id)
            .map(|it| it.edge_from(earlier.id))
            .unwrap_or_default()
    }

    /// Adds dependencies, all or none. Those that `meanings` does not reach are ordinary. A cycle is
    /// found when the graph is instantiated.
    pub fn add_edges(&self, edges: &[(Node, Node)], meanings: &[Edge]) -> Result<()> {
        let mut nodes = self.nodes.lock();
        nodes.check_edges(edges, false)?;
        for ((from, to), edge) in edges.iter().zip(meanings) {
            edge.check(&nodes.entries[&from.id].operation, &nodes.entries[&to.id].operation)?;
        }
        edges.iter().for_each(|(from, to)| nodes.link(from.id, to.id));
        edges.iter().zip(meanings).for_each(|((from, to), &edge)| nodes.mark(from.id, to.id, edge));
        Ok(())
    }

    /// Removes dependencies that have these meanings, all or none.
    pub fn remove_edges(&self, edges: &[(Node, Node)], meanings: &[Edge]) -> Result<()> {
        let mut nodes = self.nodes.lock();
        nodes.check_no_memory_nodes("lose dependencies")?;
        nodes.check_edges(edges, true)?;
        for (index, (from, to)) in edges.iter().enumerate() {
            let meaning = meanings.get(index).copied().unwrap_or_default();
            if nodes.entries[&to.id].edge_from(from.id) != meaning {
                refuse!(ErrorKind::InvalidValue, "the graph's dependency has other edge data");
            }
        }
        edges.iter().for_each(|(from, to)| nodes.unlink(from.id, to.id));
        Ok(())
    }

    /// A deep copy, with nodes of its own.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let nodes = self.nodes.lock().clone();
        nodes.check_no_memory_nodes("be cloned or nested")?;
        let is_conditional = |it: &Entry| matches!(it.operation, Operation::Conditional(_));
        if !nodes.conditions.is_empty() || nodes.entries.values().any(is_conditional) {
            refuse!(
                ErrorKind::Unsupported,
                "a graph with conditional nodes cannot be cloned or nested"
            );
        }
        let copies: FxHashMap<u64, u64> =
            nodes.entries.keys().map(|&id| (id, unique_id())).collect();
        let mut clone = Nodes::default();
        for (id, entry) in &nodes.entries {
            let operation = match &entry.operation {
                Operation::Child(graph) => Operation::Child(graph.duplicate()?),
                other => other.clone(),
            };
            clone.insert(copies[id], operation, Vec::new());
        }
        for (id, entry) in &nodes.entries {
            entry.dependencies.iter().for_each(|from| clone.link(copies[from], copies[id]));
            entry.special.iter().for_each(|(from, &it)| clone.mark(copies[from], copies[id], it));
        }
        (clone.copies, clone.objects) = (copies, nodes.objects);
        Ok(Self::of(clone))
    }

    /// This graph's copy of a node of the graph that it was cloned from.
    pub fn find_clone_of(self: &Arc<Self>, original: &Node) -> Result<Node> {
        let nodes = self.nodes.lock();
        match nodes.copies.get(&original.id).filter(|id| nodes.entries.contains_key(id)) {
            Some(&id) => Ok(self.node(id)),
            None => refuse!(ErrorKind::InvalidValue, "the graph holds no clone of this node"),
        }
    }

    pub(super) fn check_nodes(&self, nodes: &[Node]) -> Result<()> {
        self.nodes.lock().ids(nodes).map(drop)
    }

    /// The ids of `last` and of all nodes that they depend on, however indirectly.
    pub(super) fn ancestry(&self, last: &[Node]) -> FxHashSet<u64> {
        let last: Vec<_> = last.iter().map(Node::id).collect();
        self.nodes.lock().ancestry(&last).collect()
    }
}

impl Node {
    /// A number that is never used again.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Its graph.
    pub fn graph(&self) -> Result<Arc<Graph>> {
        self.graph.upgrade().ok_or_else(foreign_node)
    }

    fn with_entry<T>(
        &self,
        action: impl FnOnce(&Arc<Graph>, &mut Entry) -> Result<T>,
    ) -> Result<T> {
        let graph = self.graph()?;
        let mut nodes = graph.nodes.lock();
        action(&graph, nodes.get(self.id)?)
    }

    /// What it does. A child graph is the node's own, and changes to it count.
    pub fn operation(&self) -> Result<Operation> {
        self.with_entry(|_, entry| Ok(entry.operation.clone()))
    }

    /// Replaces what it does with an operation of the same type.
    pub fn set_operation(&self, operation: Operation) -> Result<()> {
        let operation = operation.adopt()?;
        self.with_entry(|_, entry| {
            entry.operation.check_replacement(&operation)?;
            entry.operation = operation.following(&entry.operation)?;
            Ok(())
        })
    }

    /// Replaces the launch of a kernel node, attributes and all.
    pub fn change_kernel(
        &self,
        change: impl FnOnce(&KernelCall) -> Result<KernelCall>,
    ) -> Result<()> {
        self.with_entry(|_, entry| {
            let Operation::Kernel(call) = &mut entry.operation else {
                refuse!(ErrorKind::InvalidValue, "the node launches no kernel");
            };
            *call = change(call)?;
            Ok(())
        })
    }

    /// The nodes that it runs after.
    pub fn dependencies(&self) -> Result<Vec<Node>> {
        self.with_entry(|graph, entry| {
            Ok(entry.dependencies.iter().map(|&id| graph.node(id)).collect())
        })
    }

    /// The nodes that run after it.
    pub fn dependents(&self) -> Result<Vec<Node>> {
        self.with_entry(|graph, entry| {
            Ok(entry.dependents.iter().map(|&id| graph.node(id)).collect())
        })
    }

    /// Removes it, and its dependencies in both directions.
    pub fn remove(&self) -> Result<()> {
        self.graph()?.nodes.lock().remove(self.id)
    }
}
