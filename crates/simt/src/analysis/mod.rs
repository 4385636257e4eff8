//! Facts about a function. Nothing here changes it.

mod call_graph;
mod cfg;
mod convergence;
mod dependence;
mod flow;
mod idle;
mod liveness;
mod loops;
mod order;
mod pointers;
mod regions;
mod shape;
mod strides;
pub mod sweeps;

pub use call_graph::{CallGraph, calls_in};
pub use cfg::{Cfg, components};
pub use convergence::Convergence;
pub use dependence::{Dependence, LoopValues};
pub use flow::{Flow, Scope};
pub use idle::Busy;
pub use liveness::Liveness;
pub use loops::{Loop, Loops};
pub use order::Order;
pub use pointers::pointer_arguments;
pub use regions::Regions;
pub use shape::{Index, Shape};
pub use strides::Strides;
