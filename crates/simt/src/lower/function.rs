//! One function: its parameters, statements and branches.

use gantry_ptx::{self as ptx, Operand, Span, Statement};
use rustc_hash::FxHashMap;

use super::decode::Decoder;
use super::scope::{Binding, Scope, parameter_types};
use super::stretch::Stretches;
use super::{Area, Body, Unit};
use crate::error::{Error, Result};
use crate::ir::{Access, Builder, Function, Space, Terminator, Type, Value};
use crate::runtime::Trap;
use crate::runtime::service::texture::Settings;

/// Values that live in the frame, with their offsets.
type InFrame = Vec<(Value, u32)>;

pub struct Lowerer<'m, 'u> {
    pub unit: &'u mut Unit<'m>,
    pub b: Builder<'u>,
    /// The function's index in the module.
    pub index: usize,
    pub scopes: Vec<Scope<'m>>,
    pub frame: Value,
    pub frame_area: Area,
    /// The carry flag of `add.cc` and its kin.
    pub carry: Value,
    /// While set, writes to registers take effect only in the threads where it holds.
    pub guard: Option<Value>,
    pub stretches: Stretches<'m>,
    /// Whether other threads may come to the next instruction than came to the last.
    pub starts_block: bool,
    /// What is being lowered, for errors.
    pub span: Span,
    /// The registers whose texture is known.
    pub handles: FxHashMap<&'m str, Settings>,
    returns_in_frame: InFrame,
}

/// Errors are collected in `unit`, so that a user sees them all.
pub fn lower<'m>(unit: &mut Unit<'m>, f: &mut Function, index: usize) -> Body {
    let source = &unit.module.functions[index];
    let entry = f.new_block();
    let (frame, carry) = (f.new_value(Type::I32), f.new_value(Type::I1));
    let mut this = Lowerer {
        unit,
        b: Builder::new(f, entry),
        index,
        scopes: vec![Scope::default()],
        frame,
        frame_area: Area::EMPTY,
        carry,
        guard: None,
        stretches: Stretches::of(source),
        starts_block: true,
        span: source.span,
        handles: FxHashMap::default(),
        returns_in_frame: Vec::new(),
    };
    let (mut params, mut returns) = (Vec::new(), Vec::new());
    match this.signature(source, &mut params, &mut returns) {
        Ok(()) => this.statements(source.body.as_deref().unwrap_or_default()),
        Err(error) => this.unit.errors.push(error),
    }
    this.ret();
    let (frame_area, name, offset) = (this.frame_area, source.name.to_string(), source.span.start);
    Body { entry, params, returns, frame, frame_area, gpu_frame_bytes: 0, name, offset }
}

impl<'m> Lowerer<'m, '_> {
    pub fn invalid(&self, message: impl Into<String>) -> Error {
        Error::invalid(message, self.span)
    }

    pub fn unsupported(&self, message: impl Into<String>) -> Error {
        Error::unsupported(message, self.span)
    }

    pub fn is_kernel(&self) -> bool {
        self.unit.module.functions[self.index].is_kernel
    }

    fn signature(
        &mut self,
        source: &'m ptx::Function,
        params: &mut Vec<Value>,
        returns: &mut Vec<Value>,
    ) -> Result<()> {
        if source.is_kernel {
            let mut area = Area::EMPTY;
            for param in &source.params {
                let placed = area.place(param.size(), param.alignment(), u32::MAX);
                let offset = placed.ok_or_else(|| self.invalid("the parameters are too large"))?;
                self.bind(&param.name, Binding::Argument { offset, bytes: param.size() as u32 });
            }
            return Ok(());
        }
        for param in &source.params {
            let (values, in_frame) = self.parameter(source, param)?;
            for &(value, offset) in &in_frame {
                self.b.store(Access::plain(Space::Local), self.b.add(self.frame, offset), value);
            }
            params.extend(values);
        }
        for result in &source.returns {
            let (values, in_frame) = self.parameter(source, result)?;
            self.clear(&values);
            self.returns_in_frame.extend(in_frame);
            returns.extend(values);
        }
        Ok(())
    }

    /// Declares a parameter. One whose address is taken lives in the frame, and then each of its
    /// values comes with an offset.
    fn parameter(
        &mut self,
        source: &ptx::Function,
        param: &'m ptx::Variable,
    ) -> Result<(Vec<Value>, InFrame)> {
        if param.space == ptx::Space::Param && takes_address(source, &param.name) {
            let values: Vec<Value> =
                parameter_types(param).into_iter().map(|ty| self.b.new_value(ty)).collect();
            let padded = ptx::Variable {
                ty: ptx::Type::B64,
                vector: 1,
                align: Some(param.alignment()),
                dims: vec![param.size().div_ceil(8)],
                ..param.clone()
            };
            let offset = self.place_local(&padded)?;
            self.bind(&param.name, Binding::Local(offset));
            let in_frame = values.iter().copied().zip((offset..).step_by(8)).collect();
            return Ok((values, in_frame));
        }
        let binding = self.allocate(param)?;
        let (Binding::Register(values) | Binding::Param { chunks: values, .. }) = binding.clone()
        else {
            return Err(Error::invalid("a parameter must be in `.param` or `.reg`", param.span));
        };
        self.bind(&param.name, binding);
        Ok((values.into_vec(), Vec::new()))
    }

    fn statements(&mut self, statements: &'m [Statement]) {
        let mut scope = Scope::default();
        for statement in statements {
            match statement {
                Statement::Label(name, span) if scope.labels.contains_key(name.as_str()) => {
                    let message = format!("the label `{name}` is defined twice");
                    self.unit.errors.push(Error::invalid(message, *span));
                }
                Statement::Label(name, _) => _ = scope.labels.insert(name, self.b.new_block()),
                Statement::BranchTargets(name, targets) => {
                    scope.branch_targets.insert(name, targets);
                }
                _ => {}
            }
        }
        self.scopes.push(scope);
        for statement in statements {
            if let Err(error) = self.statement(statement) {
                self.unit.errors.push(error);
            }
        }
        self.scopes.pop();
    }

    fn statement(&mut self, statement: &'m Statement) -> Result<()> {
        self.stretches.pass(statement);
        match statement {
            Statement::Variable(variable) => self.declare(variable)?,
            Statement::Label(name, _) => {
                self.starts_block |= self.stretches.is_target(name);
                self.b.fall_into(self.label(name)?)
            }
            Statement::Instruction(instruction) => self.instruction(instruction)?,
            Statement::Block(statements) => self.statements(statements),
            Statement::Malformed { message, span } => return Err(Error::invalid(message, *span)),
            _ => {}
        }
        Ok(())
    }

    pub fn ret(&mut self) {
        let b = &self.b;
        for &(value, offset) in &self.returns_in_frame {
            let address = b.add(self.frame, offset);
            b.assign(value, b.load(Access::plain(Space::Local), address, b.ty(value)));
        }
        b.leave(if self.is_kernel() { Terminator::Exit } else { Terminator::Return });
    }

    pub fn bra(&mut self, d: &mut Decoder<'m>, guard: Option<Value>) -> Result<()> {
        d.has("uni");
        let [Operand::Name(label)] = d.operands()? else {
            return Err(self.invalid("`bra` needs a label"));
        };
        let target = self.label(label)?;
        match guard {
            Some(guard) => self.b.branch_if(guard, target),
            None => self.b.leave(Terminator::Jump(target.into())),
        }
        Ok(())
    }

    pub fn brx(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        d.require("idx")?;
        d.has("uni");
        let [index, Operand::Name(table)] = d.operands()? else {
            return Err(self.invalid("`brx.idx` needs an index and a list of targets"));
        };
        let index = self.read(index, ptx::Type::U32)?;
        let found = self.scopes.iter().rev().find_map(|s| s.branch_targets.get(table.as_str()));
        let labels = *found.ok_or_else(|| self.invalid(format!("`{table}` lists no targets")))?;
        for (label, number) in labels.iter().zip(0u32..) {
            let is_chosen = self.b.eq(index, number);
            self.count_taken(is_chosen);
            self.b.branch_if(is_chosen, self.label(label)?);
        }
        self.b.trap(Trap::Instruction);
        Ok(())
    }
}

fn takes_address(function: &ptx::Function, name: &str) -> bool {
    function.statements().any(|statement| {
        let Statement::Instruction(instruction) = statement else { return false };
        matches!(
            (instruction.opcode.as_str(), instruction.operands.get(1)),
            ("mov" | "cvta", Some(Operand::Name(n) | Operand::Offset(n, _) | Operand::Element(n, _)))
                if n == name
        )
    })
}
