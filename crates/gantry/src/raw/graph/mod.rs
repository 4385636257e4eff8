//! Graphs: work that is described once and launched many times.

mod dot;
mod executable;
mod memory;
mod operation;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

pub use executable::{Executable, UpdateFailure, UpdateRefusal};
pub use memory::GraphMemory;
pub use operation::{HostCall, KernelCall, Operation};

use super::unique_id;
use crate::error::refuse;
use crate::{Error, ErrorKind, Result};

/// Operations, and which must finish before which.
pub struct Graph {
    /// By id, which is the order in which they were added.
    nodes: Mutex<Nodes>,
    /// Upgrades while an executable that uses this graph's allocations exists.
    instantiated: Mutex<Weak<()>>,
}

type Nodes = BTreeMap<u64, Entry>;

#[derive(Clone)]
struct Entry {
    operation: Operation,
    dependencies: Vec<u64>,
    /// The node that this one was cloned from.
    original: Option<u64>,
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

/// The ids of `nodes`, which must be distinct members of `all`.
fn ids(all: &Nodes, nodes: &[Node]) -> Result<Vec<u64>> {
    let mut seen = FxHashSet::default();
    for node in nodes {
        if !all.contains_key(&node.id) {
            return Err(foreign_node());
        }
        if !seen.insert(node.id) {
            refuse!(ErrorKind::InvalidValue, "the same node is listed twice");
        }
    }
    Ok(nodes.iter().map(Node::id).collect())
}

fn check_no_memory_nodes(nodes: &Nodes, what: &str) -> Result<()> {
    if nodes.values().any(|entry| entry.operation.is_memory()) {
        refuse!(ErrorKind::Unsupported, "a graph with allocation or free nodes cannot {what}");
    }
    Ok(())
}

/// An order that respects the dependencies, and otherwise the order of adding.
fn schedule(nodes: &Nodes) -> Result<Vec<u64>> {
    let mut waiting = FxHashMap::default();
    let mut dependents = FxHashMap::<u64, Vec<u64>>::default();
    let mut ready = BinaryHeap::new();
    for (&id, entry) in nodes {
        waiting.insert(id, entry.dependencies.len());
        entry.dependencies.iter().for_each(|&from| dependents.entry(from).or_default().push(id));
        if entry.dependencies.is_empty() {
            ready.push(Reverse(id));
        }
    }
    let mut order = Vec::with_capacity(nodes.len());
    while let Some(Reverse(id)) = ready.pop() {
        order.push(id);
        for next in dependents.remove(&id).unwrap_or_default() {
            let left = waiting.entry(next).or_default();
            *left -= 1;
            if *left == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    if order.len() < nodes.len() {
        refuse!(ErrorKind::InvalidValue, "the graph's dependencies form a cycle");
    }
    Ok(order)
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Arc<Self> {
        Self::of(Nodes::new())
    }

    fn of(nodes: Nodes) -> Arc<Self> {
        Arc::new(Self { nodes: Mutex::new(nodes), instantiated: Mutex::default() })
    }

    fn node(self: &Arc<Self>, id: u64) -> Node {
        Node { graph: Arc::downgrade(self), id }
    }

    /// Adds a node that runs after `dependencies`.
    pub fn add(self: &Arc<Self>, operation: Operation, dependencies: &[Node]) -> Result<Node> {
        let operation = operation.adopt()?;
        let mut nodes = self.nodes.lock();
        let dependencies = ids(&nodes, dependencies)?;
        if let Operation::Free(memory) = &operation
            && nodes.values().any(|entry| matches!(&entry.operation, Operation::Free(other) if Arc::ptr_eq(memory, other)))
        {
            refuse!(ErrorKind::InvalidValue, "the graph already frees {:#x}", memory.address());
        }
        let id = unique_id();
        nodes.insert(id, Entry { operation, dependencies, original: None });
        Ok(self.node(id))
    }

    /// Its nodes, in the order in which they were added.
    pub fn nodes(self: &Arc<Self>) -> Vec<Node> {
        self.nodes.lock().keys().map(|&id| self.node(id)).collect()
    }

    /// Its nodes that depend on none.
    pub fn roots(self: &Arc<Self>) -> Vec<Node> {
        let nodes = self.nodes.lock();
        nodes
            .iter()
            .filter(|(_, entry)| entry.dependencies.is_empty())
            .map(|(&id, _)| self.node(id))
            .collect()
    }

    /// Its dependencies: the earlier node, then the later.
    pub fn edges(self: &Arc<Self>) -> Vec<(Node, Node)> {
        let nodes = self.nodes.lock();
        let pairs = nodes
            .iter()
            .flat_map(|(&to, entry)| entry.dependencies.iter().map(move |&from| (from, to)));
        pairs.map(|(from, to)| (self.node(from), self.node(to))).collect()
    }

    /// Adds dependencies, all or none. A cycle is found when the graph is instantiated.
    pub fn add_edges(&self, edges: &[(Node, Node)]) -> Result<()> {
        edit_edges(&mut self.nodes.lock(), edges, |dependencies, from| {
            if dependencies.contains(&from) {
                refuse!(ErrorKind::InvalidValue, "the graph already has this dependency");
            }
            dependencies.push(from);
            Ok(())
        })
    }

    /// Removes dependencies, all or none.
    pub fn remove_edges(&self, edges: &[(Node, Node)]) -> Result<()> {
        let mut nodes = self.nodes.lock();
        check_no_memory_nodes(&nodes, "lose dependencies")?;
        edit_edges(&mut nodes, edges, |dependencies, from| {
            if !dependencies.contains(&from) {
                refuse!(ErrorKind::InvalidValue, "the graph has no such dependency");
            }
            dependencies.retain(|&id| id != from);
            Ok(())
        })
    }

    /// A deep copy, with nodes of its own.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let nodes = self.nodes.lock().clone();
        check_no_memory_nodes(&nodes, "be cloned or nested")?;
        let renamed: FxHashMap<u64, u64> = nodes.keys().map(|&id| (id, unique_id())).collect();
        let copy = |(id, entry): (u64, Entry)| {
            let operation = match entry.operation {
                Operation::Child(graph) => Operation::Child(graph.duplicate()?),
                other => other,
            };
            let dependencies = entry.dependencies.iter().map(|id| renamed[id]).collect();
            Ok((renamed[&id], Entry { operation, dependencies, original: Some(id) }))
        };
        Ok(Self::of(nodes.into_iter().map(copy).collect::<Result<_>>()?))
    }

    /// This graph's copy of a node of the graph that it was cloned from.
    pub fn find_clone_of(self: &Arc<Self>, original: &Node) -> Result<Node> {
        match self.nodes.lock().iter().find(|(_, entry)| entry.original == Some(original.id)) {
            Some((&id, _)) => Ok(self.node(id)),
            None => refuse!(ErrorKind::InvalidValue, "the graph holds no clone of this node"),
        }
    }

    pub(super) fn check_nodes(&self, nodes: &[Node]) -> Result<()> {
        ids(&self.nodes.lock(), nodes).map(drop)
    }

    /// The ids of `last` and of all nodes that they depend on, however indirectly.
    pub(super) fn ancestry(&self, last: &[Node]) -> FxHashSet<u64> {
        let nodes = self.nodes.lock();
        let mut found = FxHashSet::default();
        let mut pending: Vec<u64> = last.iter().map(Node::id).collect();
        while let Some(id) = pending.pop() {
            if found.insert(id)
                && let Some(entry) = nodes.get(&id)
            {
                pending.extend(&entry.dependencies);
            }
        }
        found
    }
}

fn edit_edges(
    nodes: &mut Nodes,
    edges: &[(Node, Node)],
    edit: impl Fn(&mut Vec<u64>, u64) -> Result<()>,
) -> Result<()> {
    let mut edited = FxHashMap::default();
    for (from, to) in edges {
        ids(nodes, &[from.clone(), to.clone()])?;
        edit(edited.entry(to.id).or_insert_with(|| nodes[&to.id].dependencies.clone()), from.id)?;
    }
    for (id, dependencies) in edited {
        nodes.entry(id).and_modify(|entry| entry.dependencies = dependencies);
    }
    Ok(())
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
        action(&graph, nodes.get_mut(&self.id).ok_or_else(foreign_node)?)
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
            entry.operation = operation;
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
        let edges = self.with_entry(|graph, _| Ok(graph.clone()))?.edges();
        Ok(edges.into_iter().filter(|(from, _)| from == self).map(|(_, to)| to).collect())
    }

    /// Removes it, and its dependencies in both directions.
    pub fn remove(&self) -> Result<()> {
        let graph = self.graph()?;
        let mut nodes = graph.nodes.lock();
        check_no_memory_nodes(&nodes, "lose nodes")?;
        nodes.remove(&self.id).ok_or_else(foreign_node)?;
        nodes.values_mut().for_each(|entry| entry.dependencies.retain(|&id| id != self.id));
        Ok(())
    }
}
