//! A function as gangs of one kind see it, for the analyses that follow single lanes.

use super::{Flow, Order, Patterns, Rows};
use crate::ir::{Definitions, Function, Inst};
use crate::runtime::WARP;

pub struct View<'a> {
    pub f: &'a Function,
    pub order: &'a Order,
    pub flow: &'a Flow,
    pub width: u32,
    pub definitions: Definitions<'a>,
    pub patterns: Patterns,
    pub rows: Option<Rows>,
}

impl<'a> View<'a> {
    pub fn new(
        f: &'a Function,
        order: &'a Order,
        flow: &'a Flow,
        width: u32,
        rows: Option<Rows>,
    ) -> Self {
        let is_warp = width as usize == WARP;
        let patterns =
            if is_warp { Patterns::new(f, &order.blocks, flow) } else { Patterns::default() };
        Self { f, order, flow, width, definitions: f.definitions(&order.blocks), patterns, rows }
    }

    /// Whether an instruction reaches memory at places that no vector for each row covers.
    pub fn is_scattered(&self, inst: &Inst) -> bool {
        self.flow.is_scattered(self.f, inst)
            && self.rows.as_ref().is_none_or(|rows| rows.is_scattered(self.f, inst))
    }
}
