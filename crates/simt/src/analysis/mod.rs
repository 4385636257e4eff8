//! Facts about a function. Nothing here changes it.

mod alignment;
mod bounds;
mod cfg;
mod convergence;
mod dependence;
mod facts;
mod flow;
mod idle;
mod liveness;
mod loops;
mod order;
mod origins;
mod rare;
mod regions;
mod runs;
mod shape;
mod strides;
pub mod sweeps;

pub use alignment::Zeros;
pub use bounds::AtMost;
pub use cfg::{Cfg, components, reverse_postorder};
pub use convergence::Convergence;
pub use dependence::{Dependence, LoopValues};
pub use facts::Facts;
pub use flow::{Flow, Scope};
pub use idle::Busy;
pub use liveness::Liveness;
pub use loops::{Loop, Loops};
pub use order::Order;
pub use origins::Origin;
pub use rare::rare_blocks;
pub use regions::Regions;
pub use runs::RunLength;
pub use shape::{Index, Shape};
pub use strides::Strides;
