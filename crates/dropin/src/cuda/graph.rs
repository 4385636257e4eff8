//! Graphs and their edges.

use std::sync::Arc;

use gantry_core::{self as raw, Edge, GraphMemory, Operation, Port};

use super::context::{Context, Current};
use super::node::{self, Node};
use super::structs::NodeAllocation;
use super::{check_flags, codes, pool};
use crate::edge::{Address, Api, Array, Handle, Id, Out, Result, object, refuse};

/// A `cudaGraphEdgeData`. All zeros is an ordinary dependency.
pub type EdgeData = u64;

pub struct Graph {
    pub core: Arc<raw::Graph>,
    /// Whether it belongs to a node, and ends with it.
    nested: bool,
}
object!(Graph, Kind { noun: "graph", code: 1 });

/// The handle of a graph, made if it has none.
pub fn handle_of(core: &Arc<raw::Graph>, nested: bool) -> Id {
    let found = Handle::search(|graph: &Graph| Arc::ptr_eq(&graph.core, core));
    found.unwrap_or_else(|| Handle::new(Graph { core: core.clone(), nested })).id
}

pub fn create(out: Out<Id>, flags: u32) -> Result<()> {
    check_flags(flags, 0)?;
    out.set(Handle::new(Graph { core: raw::Graph::new(), nested: false }).id)
}

pub fn destroy(graph: Handle<Graph>) -> Result<()> {
    if graph.nested {
        refuse!("the graph belongs to a node, and is destroyed with it");
    }
    graph.destroy()?;
    graph.core.nodes().iter().for_each(node::forget);
    Ok(())
}

/// Makes stale the handles of a graph that ends, and of its nodes.
pub fn forget(core: &Arc<raw::Graph>) {
    Handle::<Graph>::destroy_all(|graph| Arc::ptr_eq(&graph.core, core));
    core.nodes().iter().for_each(node::forget);
}

/// The ports of a kernel node, by number.
const PORTS: [Port; 3] = [Port::End, Port::Trigger, Port::Start];

/// What each of `count` edges means, or nothing if all are ordinary.
pub fn read_edges(data: Option<Array<EdgeData>>, count: usize) -> Result<Vec<Edge>> {
    let read = |data: EdgeData| match data.to_le_bytes() {
        [port @ 0..=2, 0, kind @ 0..=1, 0, 0, 0, 0, 0] => {
            Ok(Edge { from: PORTS[usize::from(port)], is_programmatic: kind == 1 })
        }
        [0..=2, 0, 0..=1, ..] => refuse!("an edge's reserved bytes are not zero"),
        [from, to, kind, ..] => refuse!("no edge has type {kind}, from port {from} to port {to}"),
    };
    // SAFETY: the caller passes that many.
    data.map_or(Ok(Vec::new()), |data| unsafe { data.read(count) }?.map(read).collect())
}

fn data_of(edge: Edge) -> EdgeData {
    let port = PORTS.iter().position(|&port| port == edge.from).unwrap_or_default() as u8;
    EdgeData::from_le_bytes([port, 0, edge.is_programmatic.into(), 0, 0, 0, 0, 0])
}

/// Answers a query for a list. With no array the count is the answer; else it is the array's
/// length on the way in, and the rest of the array becomes null.
pub fn list(nodes: &[raw::Node], out: &Option<Out<Id>>, count: &Out<usize>) -> Result<()> {
    let Some(out) = out else { return count.set(nodes.len()) };
    let room = count.get();
    if room == 0 {
        refuse!("the array for the nodes has room for none: pass null to ask for their number");
    }
    // SAFETY: the caller gave the room that it has.
    unsafe {
        out.set_all(nodes.iter().map(node::handle_of).chain(std::iter::repeat(Id::NULL)).take(room))
    };
    count.set(room.min(nodes.len()))
}

/// Gives the data of the edges that a query lists in arrays of `room` elements.
fn list_data(
    edges: impl Iterator<Item = Edge>,
    out: Option<Out<EdgeData>>,
    room: usize,
) -> Result<()> {
    let mut data = edges.map(data_of);
    match out {
        // SAFETY: the caller gave the room that it has.
        Some(out) => unsafe { out.set_all(data.chain(std::iter::repeat(0)).take(room)) },
        None if data.by_ref().take(room).any(|data| data != 0) => {
            refuse!(codes::LOSSY_QUERY, "some edges are not ordinary, so ask for their data too")
        }
        None => {}
    }
    Ok(())
}

fn check_listed(nodes: &Option<Out<Id>>, data: &Option<Out<EdgeData>>) -> Result<()> {
    if nodes.is_none() && data.is_some() {
        refuse!("the edges' data come only together with their nodes");
    }
    Ok(())
}

pub fn dependencies(
    node: &raw::Node,
    out: Option<Out<Id>>,
    data: Option<Out<EdgeData>>,
    count: Out<usize>,
) -> Result<()> {
    let (graph, nodes) = (node.graph()?, node.dependencies()?);
    check_listed(&out, &data)?;
    if out.is_some() {
        list_data(nodes.iter().map(|earlier| graph.edge(earlier, node)), data, count.get())?;
    }
    list(&nodes, &out, &count)
}

pub fn dependents(
    node: &raw::Node,
    out: Option<Out<Id>>,
    data: Option<Out<EdgeData>>,
    count: Out<usize>,
) -> Result<()> {
    let (graph, nodes) = (node.graph()?, node.dependents()?);
    check_listed(&out, &data)?;
    if out.is_some() {
        list_data(nodes.iter().map(|later| graph.edge(node, later)), data, count.get())?;
    }
    list(&nodes, &out, &count)
}

impl Graph {
    pub fn add(&self, out: Out<Id>, after: Array<Id>, count: usize, work: Operation) -> Result<()> {
        out.set(node::handle_of(&self.core.add(work, &node::list(after, count)?)?))
    }

    pub fn add_allocation(
        &self,
        out: Out<Id>,
        (after, count): (Array<Id>, usize),
        request: Out<NodeAllocation>,
        api: Api,
    ) -> Result<()> {
        let wanted = request.get();
        let (device, mut context) = (pool::device_of(&wanted.poolProps)?, Current::get(api)?);
        if !std::ptr::eq(context.core.device(), device) {
            context = Current::or(Some(Context::primary(device)), api)?;
        }
        let memory = GraphMemory::new(&context.core, wanted.bytesize)?;
        memory.open_only_to(&pool::guests(device, wanted.accessDescs, wanted.accessDescCount)?)?;
        let dptr = Address(memory.address());
        self.add(out, after, count, Operation::Allocate(memory))?;
        request.set(NodeAllocation { dptr, ..wanted })
    }

    pub fn duplicate(&self, out: Out<Id>) -> Result<()> {
        out.set(Handle::new(Self { core: self.core.duplicate()?, nested: false }).id)
    }

    pub fn find_clone(&self, out: Out<Id>, original: &Node) -> Result<()> {
        out.set(node::handle_of(&self.core.find_clone_of(&original.core)?))
    }

    pub fn edges(
        &self,
        from: Option<Out<Id>>,
        to: Option<Out<Id>>,
        data: Option<Out<EdgeData>>,
        count: Out<usize>,
    ) -> Result<()> {
        if from.is_some() != to.is_some() {
            refuse!("give both ends of the edges, or neither");
        }
        let (edges, room) = (self.core.edges(), count.get());
        if from.is_some() {
            list_data(edges.iter().map(|(from, to)| self.core.edge(from, to)), data, room)?;
        }
        let (earlier, later): (Vec<_>, Vec<_>) = edges.into_iter().unzip();
        list(&earlier, &from, &count)?;
        count.set(room)?;
        list(&later, &to, &count)
    }

    /// Adds or removes edges, as `change` does.
    pub fn change_edges(
        &self,
        change: impl FnOnce(&raw::Graph, &[(raw::Node, raw::Node)], &[Edge]) -> gantry_core::Result<()>,
        (from, to): (Array<Id>, Array<Id>),
        data: Option<Array<EdgeData>>,
        count: usize,
    ) -> Result<()> {
        let meanings = read_edges(data, count)?;
        let edges: Vec<_> =
            node::list(from, count)?.into_iter().zip(node::list(to, count)?).collect();
        Ok(change(&self.core, &edges, &meanings)?)
    }
}
