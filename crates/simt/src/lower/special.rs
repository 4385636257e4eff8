//! Special registers.

use gantry_ptx as ptx;

use super::MAX_SHARED_BYTES;
use super::function::Lowerer;
use super::scope::value_type;
use crate::error::Result;
use crate::ir::{Special, Type, Value};
use crate::options::BlockShape;
use crate::runtime::{Service, WARP};

/// Cooperative groups keep the state of tiles that span warps in the second half.
pub const RESERVED_SHARED_BYTES: u32 = 1024;

impl Lowerer<'_, '_> {
    /// Reads a special register as `ty`: old code reads some with fewer bits than they have.
    pub fn special(&mut self, name: &str, component: Option<&str>, ty: ptx::Type) -> Result<Value> {
        let value = match component {
            None => match name.strip_prefix("%reserved_smem_offset_") {
                Some(part) => self.reserved_shared(part),
                None => self.scalar_special(name),
            },
            Some(axis @ ("x" | "y" | "z")) => self.vector_special(name, axis.as_bytes()[0] - b'x'),
            Some("w") => self.vector_special(name, 0).map(|_| self.b.word(0)),
            Some(_) => None,
        };
        let value = value.ok_or_else(|| {
            self.invalid(format!("`{name}` is not declared, and is no special register"))
        })?;
        Ok(self.b.cast(value, value_type(ty).max(self.b.ty(value).min(Type::I8))))
    }

    fn reserved_shared(&mut self, part: &str) -> Option<Value> {
        let within = match part {
            "begin" | "0" => 0,
            "1" => RESERVED_SHARED_BYTES / 2,
            "end" => RESERVED_SHARED_BYTES,
            "cap" => return Some(self.b.word(RESERVED_SHARED_BYTES)),
            _ => return None,
        };
        let unit = &mut *self.unit;
        let known = unit.reserved_shared.or((unit.system_shared_bytes() > 0).then_some(0));
        let placed = || unit.shared.place(RESERVED_SHARED_BYTES.into(), 16, MAX_SHARED_BYTES);
        unit.reserved_shared = known.or_else(placed);
        let offset = self.b.word(unit.reserved_shared? + within);
        Some(self.in_cluster(offset))
    }

    fn vector_special(&self, name: &str, axis: u8) -> Option<Value> {
        let b = &self.b;
        let size = match self.unit.block {
            BlockShape::Exact(sizes) | BlockShape::Strip(sizes) => Some(sizes[usize::from(axis)]),
            BlockShape::Line => (axis > 0).then_some(1),
            BlockShape::Any => None,
        };
        Some(match name {
            "%tid" if size == Some(1) => b.word(0),
            "%tid" => b.special(Special::ThreadId(axis)),
            "%ntid" => {
                size.map_or_else(|| b.special(Special::BlockSize(axis)), |size| b.word(size))
            }
            "%ctaid" => b.special(Special::BlockId(axis)),
            "%nctaid" => b.special(Special::GridSize(axis)),
            _ => return self.cluster_coordinate(name, axis),
        })
    }

    fn scalar_special(&self, name: &str) -> Option<Value> {
        let b = &self.b;
        let from_lane = |bits: u32| b.shl(b.word(bits), b.special(Special::WarpLane));
        // The clock runs at 1 GHz, so it and the timer are one.
        let now = || b.service(Service::Nanoseconds, &[]);
        let dynamic_bytes = || b.special(Special::DynamicSharedBytes);
        let total_bytes = || {
            b.sub(
                b.add(b.special(Special::DynamicShared), dynamic_bytes()),
                self.unit.system_shared_bytes(),
            )
        };
        let numbered = |prefix: &str, count: u32| {
            let digits = name.trim_end_matches("_64").strip_prefix(prefix);
            digits.and_then(|n| n.parse::<u32>().ok()).is_some_and(|n| n < count)
        };
        Some(match name {
            "%laneid" => b.special(Special::WarpLane),
            "%warpid" => b.lshr(b.special(Special::ThreadIndex), WARP.ilog2()),
            "%nwarpid" => {
                b.word(self.unit.gpu.threads_per_multiprocessor / crate::runtime::WARP as u32)
            }
            "%smid" => b.special(Special::Multiprocessor),
            "%nsmid" => b.special(Special::Multiprocessors),
            "%cluster_ctarank" => self.rank(),
            "%cluster_nctarank" => b.word(self.cluster_blocks()),
            "%is_explicit_cluster" => b.int(Type::I1, self.unit.cluster.is_some().into()),
            "%gridid" => b.special(Special::GridId),
            "%lanemask_eq" => from_lane(1),
            "%lanemask_ge" => from_lane(!0),
            "%lanemask_gt" => from_lane(!1),
            "%lanemask_lt" => b.not(from_lane(!0)),
            "%lanemask_le" => b.not(from_lane(!1)),
            "%clock64" | "%globaltimer" => now(),
            "%clock" | "%globaltimer_lo" => b.part(now(), Type::I32, 0),
            "%clock_hi" | "%globaltimer_hi" => b.part(now(), Type::I32, 1),
            "%dynamic_smem_size" => dynamic_bytes(),
            "%total_smem_size" => {
                let spare = self.unit.gpu.shared_unit_bytes - 1;
                b.and(b.add(total_bytes(), spare), !spare)
            }
            "%aggr_smem_size" => b.add(total_bytes(), self.unit.gpu.reserved_shared_bytes),
            "%envreg1" => b.part(b.special(Special::GridWorkspace), Type::I32, 1),
            "%envreg2" => b.part(b.special(Special::GridWorkspace), Type::I32, 0),
            "%current_graph_exec" => b.int(Type::I64, 0),
            _ if numbered("%envreg", 32) || numbered("%pm", 8) => b.word(0),
            _ => return None,
        })
    }
}
