//! Lets a module use another's variables, so that several GPUs share one `__managed__` variable.
//! The driver cannot place a variable, so each use of its name becomes its address.

use gantry_device::{Address, Error, Result};
use gantry_ptx::{
    Function, Initializer, Instruction, Literal, Module, Name, Operand, Span, Statement, Type,
};

use crate::specialize::declare_register;

/// The module with each of these global variables at the given address. Indices stay as they are.
pub fn with_variables_at(module: &Module, places: &[(&str, Address)]) -> Result<Module> {
    let mut module = module.clone();
    let place = |name: &Name| places.iter().find(|(it, _)| it == name).map(|&(_, address)| address);
    module.variables.iter_mut().flat_map(|it| &mut it.init).for_each(|it| initializer(it, &place));
    for function in &mut module.functions {
        check_plain_uses(function, places)?;
        let Some(body) = &mut function.body else { continue };
        let mut used = Vec::new();
        block(body, &place, &mut used);
        body.splice(..0, used.into_iter().flat_map(load_address));
    }
    module.source = module.to_string();
    Ok(module)
}

/// Compilers write neither of the things that this refuses.
fn check_plain_uses(function: &Function, places: &[(&str, Address)]) -> Result<()> {
    let is_unusual = |name: &str| {
        let mut declared =
            function.params.iter().chain(&function.returns).chain(function.variables());
        let is_element = |it: &Operand| matches!(it, Operand::Element(array, _) if array == name);
        declared.any(|variable| variable.declares(name))
            || function.statements().any(|statement| {
                matches!(statement, Statement::Instruction(it) if it.operands.iter().any(is_element))
            })
    };
    match places.iter().find(|(name, _)| is_unusual(name)) {
        None => Ok(()),
        Some((name, _)) => Err(Error::Unsupported(format!(
            "GPUs cannot share the variable `{name}`: `{}` declares it again or writes `{name}[N]`",
            function.name
        ))),
    }
}

fn register(address: Address) -> Name {
    format!("%address_{address:x}_").into()
}

fn load_address(address: Address) -> [Statement; 2] {
    let load = Instruction {
        guard: None,
        opcode: "mov".into(),
        modifiers: vec!["b64".into()],
        operands: vec![
            Operand::Name(register(address)),
            Operand::Literal(Literal::Int(address as i64)),
        ],
        span: Span::default(),
    };
    [declare_register(register(address), Type::B64, None), Statement::Instruction(load)]
}

type Place<'a> = &'a dyn Fn(&Name) -> Option<Address>;

/// Adds to `used` each address that now needs its register.
fn block(statements: &mut [Statement], place: Place<'_>, used: &mut Vec<Address>) {
    for statement in statements {
        match statement {
            Statement::Block(inner) => block(inner, place, used),
            Statement::Variable(variable) => {
                variable.init.iter_mut().for_each(|init| initializer(init, place));
            }
            Statement::Instruction(instruction) => {
                instruction.operands.iter_mut().for_each(|it| operand(it, place, used));
            }
            _ => {}
        }
    }
}

fn operand(operand: &mut Operand, place: Place<'_>, used: &mut Vec<Address>) {
    let (name, offset) = match operand {
        Operand::Name(name) | Operand::Address(Some(name), _) => (name, 0),
        Operand::Offset(name, offset) => (name, *offset),
        _ => return,
    };
    let Some(address) = place(name).map(|start| start.wrapping_add_signed(offset)) else { return };
    if !used.contains(&address) {
        used.push(address);
    }
    *operand = match *operand {
        Operand::Address(_, offset) => Operand::Address(Some(register(address)), offset),
        _ => Operand::Name(register(address)),
    };
}

fn initializer(init: &mut Initializer, place: Place<'_>) {
    match init {
        Initializer::List(items) => items.iter_mut().for_each(|item| initializer(item, place)),
        Initializer::Address { symbol, offset, mask, .. } => {
            let Some(start) = place(symbol) else { return };
            let (address, mask) = (start.wrapping_add_signed(*offset), mask.unwrap_or(u64::MAX));
            let picked = (address & mask).unbounded_shr(mask.trailing_zeros());
            *init = Initializer::Literal(Literal::Int(picked as i64));
        }
        Initializer::Literal(_) | Initializer::Fields(_) => {}
    }
}
