//! Gives PTX its meaning: turns a kernel, and every function that it can call, into the IR.
//!
//! A new instruction needs a line in [`instruction`] and a method in the file for its kind.

mod asynchronous;
mod atomic;
mod bits;
mod bulk;
mod call;
mod call_graph;
mod cluster;
mod compare;
mod convert;
mod convert_narrow;
mod counting;
mod decode;
mod device_runtime;
mod float;
mod function;
mod instruction;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod operand;
mod scope;
mod spaces;
mod special;
mod stretch;
mod tensor_copy;
mod texture;
mod video;
mod warp;

use std::cell::OnceCell;

use gantry_model::Gpu;
use gantry_ptx as ptx;
use rustc_hash::FxHashMap;

pub use call_graph::{CallGraph, calls_in};
pub use float::spell_out;

use crate::error::{Error, Result};
use crate::ir::{Block, Function, Type, Value};
use crate::options::{BlockShape, Options};
use crate::runtime::check::{SHARED_GAPS, SharedVariable};
use crate::runtime::count::{self, Counting};
use crate::runtime::reach::SHARED_GRANULE;
use crate::runtime::service::asynchronous::Request;
use crate::runtime::service::texture::KnownTextures;
use crate::runtime::{AREA_ALIGN, DYNAMIC_SHARED_ALIGN, Symbol};

/// CUDA's own limit on a thread's local memory.
pub const MAX_LOCAL_BYTES: u32 = 512 << 10;

/// Far above what any launch is given, and low enough that offsets cannot overflow.
const MAX_SHARED_BYTES: u32 = 16 << 20;

/// A lowered kernel whose calls are not resolved yet.
pub struct Program {
    pub function: Function,
    /// The kernel first. [`Op::Call`](crate::ir::Op::Call) indexes this list.
    pub bodies: Vec<Body>,
    pub stack: Stack,
    pub static_shared_bytes: u32,
    pub reserved_shared: std::ops::Range<u32>,
    pub shared_variables: Vec<SharedVariable>,
    pub symbols: Vec<Symbol>,
    pub requests: Vec<Request>,
    pub counted: Vec<count::Site>,
}

/// One PTX function. Its blocks and values lie in the program's one [`Function`].
#[derive(Clone)]
pub struct Body {
    pub entry: Block,
    pub params: Vec<Value>,
    pub returns: Vec<Value>,
    /// The local offset of the function's own memory, which its entry must be given.
    pub frame: Value,
    pub frame_area: Area,
    /// All that one call of it takes of a GPU's stack, or 0 if that is not known.
    pub gpu_frame_bytes: u32,
    pub name: String,
    /// Where the function is in the PTX source.
    pub offset: u32,
}

/// The part of a thread's local memory that grows. It grows upward.
#[derive(Clone, Copy)]
pub struct Stack {
    /// The offset of its first free byte, always a multiple of [`STACK_ALIGN`](crate::runtime::STACK_ALIGN).
    pub top: Value,
    pub limit: Value,
    /// The bytes that a GPU's stack would have left, where its frames are known.
    pub gpu_spare: Option<Value>,
    /// Whether some function moves the top itself.
    pub has_alloca: bool,
}

impl Stack {
    /// The values that all functions share.
    pub fn values(self) -> impl Iterator<Item = Value> {
        [self.top, self.limit].into_iter().chain(self.gpu_spare)
    }
}

/// Memory that variables are placed in, one after another.
#[derive(Clone, Copy)]
pub struct Area {
    pub bytes: u32,
    pub align: u32,
}

impl Area {
    pub const EMPTY: Self = Self { bytes: 0, align: 1 };

    /// Returns the offset of the new bytes, or `None` if the area would pass `limit`.
    pub fn place(&mut self, bytes: u64, align: u32, limit: u32) -> Option<u32> {
        let offset = self.bytes.checked_next_multiple_of(align)?;
        let end = u32::try_from(bytes).ok()?.checked_add(offset).filter(|&end| end <= limit)?;
        *self = Self { bytes: end, align: self.align.max(align) };
        Some(offset)
    }

    fn place_variable(&mut self, variable: &ptx::Variable, limit: u32) -> Result<u32> {
        let (name, space) = (&variable.name, variable.space.name());
        if variable.alignment() as usize > AREA_ALIGN {
            let message = format!("`{name}` needs more than {AREA_ALIGN}-byte alignment");
            return Err(Error::over_limit(message, variable.span));
        }
        self.place(variable.size(), variable.alignment(), limit).ok_or_else(|| {
            let message = format!("with `{name}`, {space} memory is over its {limit} bytes");
            Error::over_limit(message, variable.span)
        })
    }
}

/// What all functions of one kernel share.
struct Unit<'m> {
    module: &'m ptx::Module,
    gpu: &'static Gpu,
    /// What the module's target has. Which targets a model can load is the loader's affair.
    instruction_set: ptx::InstructionSet<'m>,
    block: BlockShape,
    cluster: Option<[u32; 3]>,
    textures: KnownTextures,
    functions: FxHashMap<&'m str, usize>,
    variables: FxHashMap<&'m str, &'m ptx::Variable>,
    references: OnceCell<ptx::References<'m>>,
    /// The module's index for each body that is lowered or is still to be.
    wanted: Vec<usize>,
    symbols: Vec<Symbol>,
    requests: Vec<Request>,
    shared: Area,
    shared_variables: Vec<SharedVariable>,
    /// The bytes that may yet be left empty after shared variables, so that overruns show.
    shared_gaps: u32,
    /// The offsets of module-scope shared variables, placed at their first use.
    shared_offsets: FxHashMap<&'m str, u32>,
    dynamic_shared_align: u32,
    /// Shared counters for reducing barriers, placed at their first use.
    barrier_counters: Option<u32>,
    /// The shared memory that a GPU keeps for the system, placed at its first use.
    reserved_shared: Option<u32>,
    is_checked: bool,
    counting: Counting,
    counted: Vec<count::Site>,
    stack: Stack,
    errors: Vec<Error>,
}

/// Lowers the kernel, or lists everything that is wrong with it.
pub fn lower(
    module: &ptx::Module,
    kernel: usize,
    options: &Options,
) -> Result<Program, Vec<Error>> {
    if module.address_size != 64 {
        let message = "the module has 32-bit addresses; the CPU needs `.address_size 64`";
        return Err(vec![Error::unsupported(message, module.functions[kernel].span)]);
    }
    let mut function = Function::default();
    let (top, limit) = (function.new_value(Type::I32), function.new_value(Type::I32));
    let stack = Stack { top, limit, gpu_spare: None, has_alloca: false };
    let mut unit = Unit::new(module, options, stack);
    let mut bodies = Vec::new();
    unit.wanted.push(kernel);
    while let Some(&index) = unit.wanted.get(bodies.len()) {
        bodies.push(function::lower(&mut unit, &mut function, index));
    }
    if !unit.errors.is_empty() {
        return Err(unit.errors);
    }
    function.entries = vec![bodies[0].entry];
    let bytes = |symbol: &Symbol| match unit.variables.get(&*symbol.name) {
        Some(variable) if symbol.function.is_none() => variable.size(),
        _ => 0,
    };
    function.symbol_bytes = unit.symbols.iter().map(bytes).collect();
    let static_shared_bytes = unit.shared.bytes.next_multiple_of(unit.dynamic_shared_align);
    let Unit { stack, mut shared_variables, symbols, requests, reserved_shared, counted, .. } =
        unit;
    shared_variables.extend(reserved_shared.map(|offset| SharedVariable {
        name: "reserved shared memory".into(),
        offset,
        bytes: special::RESERVED_SHARED_BYTES,
    }));
    let reserved_shared =
        reserved_shared.map_or(0..0, |at| at..at + special::RESERVED_SHARED_BYTES);
    shared_variables.sort_by_key(|variable| variable.offset);
    Ok(Program {
        function,
        bodies,
        stack,
        static_shared_bytes,
        reserved_shared,
        shared_variables,
        symbols,
        requests,
        counted,
    })
}

impl<'m> Unit<'m> {
    fn new(module: &'m ptx::Module, options: &Options, stack: Stack) -> Self {
        let mut functions: FxHashMap<&str, usize> =
            module.functions.iter().map(|function| function.name.as_str()).zip(0..).collect();
        for (alias, target) in &module.aliases {
            if let Some(&index) = functions.get(target.as_str()) {
                functions.insert(alias, index);
            }
        }
        // Swizzles act on addresses, so where they exist variables lie just as on the GPU.
        let is_exact = options.model.gpu().clusters.is_some();
        Self {
            module,
            gpu: options.model.gpu(),
            instruction_set: ptx::InstructionSet::of(module),
            block: options.block,
            cluster: options.cluster,
            textures: if options.optimize { options.textures } else { KnownTextures::default() },
            functions,
            variables: module.variables.iter().map(|v| (v.name.as_str(), v)).collect(),
            references: OnceCell::new(),
            wanted: Vec::new(),
            symbols: Vec::new(),
            requests: Vec::new(),
            shared: Area {
                bytes: if is_exact { special::RESERVED_SHARED_BYTES } else { 0 },
                ..Area::EMPTY
            },
            shared_variables: Vec::new(),
            shared_gaps: if options.check { SHARED_GAPS } else { 0 },
            shared_offsets: FxHashMap::default(),
            dynamic_shared_align: if is_exact { DYNAMIC_SHARED_ALIGN } else { SHARED_GRANULE },
            barrier_counters: is_exact.then_some(special::RESERVED_SHARED_BYTES / 4),
            reserved_shared: None,
            is_checked: options.check,
            counting: options.counting,
            counted: Vec::new(),
            stack,
            errors: Vec::new(),
        }
    }

    /// The body for the function at `index` of the module, which will be lowered in its turn.
    fn body_of(&mut self, index: usize) -> u32 {
        position_or_push(&mut self.wanted, index)
    }

    /// The shared memory in front of the first variable.
    fn system_shared_bytes(&self) -> u32 {
        if self.gpu.clusters.is_some() { special::RESERVED_SHARED_BYTES } else { 0 }
    }

    fn symbol(&mut self, function: Option<usize>, name: &str) -> u32 {
        position_or_push(&mut self.symbols, Symbol { function, name: name.to_owned() })
    }

    fn address_taken(&self) -> &[usize] {
        self.references.get_or_init(|| ptx::References::new(self.module)).address_taken()
    }
}

pub fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> u32 {
    let position = list.iter().position(|listed| *listed == item).unwrap_or(list.len());
    if position == list.len() {
        list.push(item);
    }
    position as u32
}
