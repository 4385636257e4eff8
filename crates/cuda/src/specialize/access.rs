//! What an instruction means for the order of accesses to global memory.

use gantry_ptx::{Instruction, Literal, Name, Operand, Type};

use super::steps::{Step, Steps, is_integer};
use super::value::{Origin, Terms, Value};

/// Instructions that only compute. One that is not known here stops every move.
const ARITHMETIC: &[&str] = &[
    "mov", "add", "cvt", "mul", "fma", "mad", "setp", "shl", "and", "selp", "sub", "shr", "or",
    "xor", "cvta", "abs", "addc", "bfe", "bfi", "bfind", "bmsk", "brev", "clz", "cnot", "copysign",
    "cos", "div", "dp2a", "dp4a", "ex2", "fns", "isspacep", "lg2", "lop3", "mad24", "madc", "max",
    "min", "mul24", "neg", "not", "popc", "prmt", "rcp", "rem", "rsqrt", "sad", "set", "shf",
    "sin", "slct", "sqrt", "subc", "szext", "tanh", "testp",
];

/// Modifiers that leave an access weak, and free to be merged.
const HINTS: &[&str] = &[
    "nc",
    "weak",
    "ca",
    "cg",
    "cs",
    "wb",
    "wt",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

pub enum Effect<'k> {
    /// It does not concern global memory.
    None,
    /// A weak load or store, global or generic.
    Access(Form<'k>),
    /// Nothing may move across it: an exit, a barrier, an atomic, a call and the like.
    Fence,
}

/// The parts of a load or store.
#[derive(Clone, Copy)]
pub struct Form<'k> {
    pub is_store: bool,
    /// The modifiers that say where and how: all but the vector size and the type.
    pub manner: &'k [Name],
    pub ty: Type,
    /// One for each element.
    pub data: &'k [Operand],
    pub base: &'k Name,
    pub offset: i64,
}

/// A load or store, with what is known about it.
#[derive(Clone)]
pub struct Access<'k> {
    /// Its index among the steps.
    pub step: usize,
    pub region: usize,
    pub form: Form<'k>,
    pub address: Value,
    pub origin: Origin,
    /// The predicate that it depends on, and whether that is negated.
    pub guard: Option<(Terms, bool)>,
    /// Whether the rewrite can take its operands apart.
    pub can_merge: bool,
}

impl Form<'_> {
    pub fn bytes(&self) -> u32 {
        self.ty.bytes() * self.data.len() as u32
    }

    /// Whether the kernel promises not to write what this reads.
    pub fn is_read_only(&self) -> bool {
        self.manner.iter().any(|word| word == "nc")
    }

    pub fn has_plain_operands(&self, step: &Step<'_>) -> bool {
        let bytes = self.ty.bytes();
        self.data.iter().all(|operand| match operand {
            Operand::Sink => !self.is_store,
            Operand::Literal(Literal::Int(_)) => self.is_store && is_integer(self.ty),
            Operand::Literal(Literal::F32(_)) => self.is_store && bytes == 4,
            Operand::Literal(Literal::F64(_)) => self.is_store && bytes == 8,
            _ => step.register(operand).is_some_and(|register| {
                let are_integers = is_integer(register.ty) && is_integer(self.ty);
                register.ty != Type::Pred
                    && (register.ty.bytes() == bytes || are_integers && register.ty.bytes() > bytes)
            }),
        })
    }
}

pub fn effect(instruction: &Instruction) -> Effect<'_> {
    // What is being timed stays between the two readings.
    let is_clock = |operand: &Operand| matches!(operand, Operand::Name(it) if it.starts_with("%clock") || it.starts_with("%globaltimer"));
    match instruction.opcode.as_str() {
        "bra" | "brx" => Effect::None,
        "ld" | "st" => memory_effect(instruction).unwrap_or(Effect::Fence),
        opcode if ARITHMETIC.contains(&opcode) && !instruction.operands.iter().any(is_clock) => {
            Effect::None
        }
        _ => Effect::Fence,
    }
}

fn memory_effect(instruction: &Instruction) -> Option<Effect<'_>> {
    let (ty, modifiers) = instruction.modifiers.split_last()?;
    let (count, manner) = match modifiers.split_last() {
        Some((vector, manner)) if vector == "v2" => (2, manner),
        Some((vector, manner)) if vector == "v4" => (4, manner),
        _ => (1, modifiers),
    };
    let mut is_global = true;
    for word in manner {
        match word.as_str() {
            "shared" | "shared::cta" | "local" | "const" => is_global = false,
            "param" | "param::entry" | "param::func" => is_global = false,
            word if word == "global" || HINTS.contains(&word) => {}
            _ => return None,
        }
    }
    if !is_global {
        return Some(Effect::None);
    }
    let is_store = instruction.opcode == "st";
    let (data, base, offset) = match (is_store, &instruction.operands[..]) {
        (true, [Operand::Address(Some(base), offset), data])
        | (false, [data, Operand::Address(Some(base), offset)]) => (data, base, *offset),
        _ => return None,
    };
    let data =
        if let Operand::Vector(elements) = data { elements } else { std::slice::from_ref(data) };
    let ty =
        Type::from_name(ty).filter(|&ty| is_integer(ty) || matches!(ty, Type::F32 | Type::F64))?;
    (data.len() == count).then_some(Effect::Access(Form {
        is_store,
        manner,
        ty,
        data,
        base,
        offset,
    }))
}

/// Whether two loads or two stores lie between the same fences. That spares most kernels the rest.
pub fn has_neighbours(steps: &Steps<'_>) -> bool {
    let mut seen = [false; 2];
    steps.list.iter().any(|step| match effect(step.instruction) {
        Effect::None => false,
        Effect::Access(form) => std::mem::replace(&mut seen[usize::from(form.is_store)], true),
        Effect::Fence => {
            seen = [false; 2];
            false
        }
    })
}
