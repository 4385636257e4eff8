//! Typed arguments, and whether each suits its parameter.

use gantry_abi::{LocalArgument, LocalLayout, Param, ParamKind, PointerSpace};

use super::arguments::{parameter, store};
use super::{Context, Kernel};
use crate::error::{count, refuse};
use crate::{ErrorKind, Result};

/// What is known about a typed argument.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// What it is.
    pub sort: Sort<'a>,
    /// How many of the launch's bytes are its own. A local argument has none.
    pub size: usize,
    /// Its Rust type, for messages.
    pub type_name: &'static str,
}

/// What a typed argument is.
#[derive(Clone, Copy)]
pub enum Sort<'a> {
    /// An integer. One of 8 bytes may hold an address.
    Integer,
    /// A floating-point number.
    Float,
    /// Bytes whose meaning is the caller's.
    Other,
    /// The address of a buffer that this context owns.
    Buffer(&'a Context),
    /// A part of dynamic shared memory.
    Local(LocalArgument),
}

#[inline]
pub(super) fn pack(
    kernel: &Kernel,
    values: &[Value<'_>],
    mut bytes: &[u8],
    packed: &mut [u8],
    locals: &mut LocalLayout,
) -> Result<()> {
    let signature = kernel.signature();
    let expected = signature.params().len();
    if values.len() != expected {
        refuse!(
            ErrorKind::ArgumentCount,
            "it takes {}, and got {}",
            count(expected, "argument"),
            values.len()
        );
    }
    for (index, (param, value)) in signature.params().iter().zip(values).enumerate() {
        if let Err(kind) = check(param, value) {
            refuse!(
                kind,
                "{} is {}, and its argument is {}",
                parameter(signature, index),
                describe(param),
                value.describe()
            );
        }
        let slot = &mut packed[signature.range(index)];
        match value.sort {
            Sort::Local(local) => {
                let stated = param.pointee().and_then(|pointee| pointee.stated_align);
                let promised = param.pointee().map(|pointee| pointee.align());
                let align = local.align.map_or(stated, |own| Some(own).max(promised));
                let offset = u64::from(locals.place(LocalArgument { align, ..local }));
                store(slot, &offset.to_le_bytes()[..slot.len()]);
                continue;
            }
            Sort::Buffer(owner) if !std::ptr::eq(owner, &**kernel.context()) => {
                kernel.context().check_owns(
                    owner,
                    &format!("the buffer for {}", parameter(signature, index)),
                )?;
            }
            _ => {}
        }
        let own;
        (own, bytes) = bytes.split_at(value.size);
        store(slot, own);
    }
    Ok(())
}

#[inline]
fn check(param: &Param, value: &Value<'_>) -> Result<(), ErrorKind> {
    let shared = param.pointee().is_some_and(|pointee| pointee.space == PointerSpace::Shared);
    let suits = match (value.sort, param.kind) {
        // A SYCL-style kernel takes a local argument's offset as a plain integer.
        (Sort::Local(_), kind) => {
            (shared || matches!(kind, ParamKind::Integer | ParamKind::Untyped))
                && matches!(param.size, 4 | 8)
        }
        _ if shared => false,
        (Sort::Buffer(_), kind) => {
            kind != ParamKind::Float && (kind == ParamKind::Aggregate || param.size == 8)
        }
        (Sort::Float, ParamKind::Integer | ParamKind::Pointer(_))
        | (Sort::Integer, ParamKind::Float) => false,
        _ => true,
    };
    match value.sort {
        _ if !suits => Err(ErrorKind::ArgumentKind),
        Sort::Local(_) => Ok(()),
        _ if value.size != param.size as usize => Err(ErrorKind::ArgumentSize),
        _ => Ok(()),
    }
}

fn describe(param: &Param) -> String {
    let size = count(param.size, "byte");
    match param.kind {
        ParamKind::Integer => format!("an integer of {size}"),
        ParamKind::Float => format!("a float of {size}"),
        ParamKind::Pointer(pointee) if pointee.space == PointerSpace::Shared => {
            "a pointer to shared memory, which takes a `Local`".into()
        }
        ParamKind::Pointer(_) => format!("a pointer of {size}"),
        ParamKind::Aggregate => format!("a struct or array of {size}"),
        ParamKind::Untyped => size,
    }
}

impl Value<'_> {
    fn describe(&self) -> String {
        let name = self.type_name;
        match self.sort {
            Sort::Buffer(_) => format!("a buffer of `{name}`"),
            Sort::Local(_) => format!("a local array of `{name}`"),
            _ => format!("`{name}`, of {}", count(self.size, "byte")),
        }
    }
}
