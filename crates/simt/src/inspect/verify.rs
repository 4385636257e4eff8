//! Checks the IR's rules, so that a faulty pass is a refusal rather than a wrong result.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Function, Inst, Op, Type, Value};

/// How strict the rules are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Only types must agree: a value may be assigned any number of times.
    Assignments,
    /// Each value has one definition, which comes before its uses.
    Ssa,
    /// Moreover, only operations that code generation knows are left.
    Final,
}

/// Describes the first broken rule.
pub fn verify(f: &Function, form: Form) -> Result<(), String> {
    let cfg = Cfg::new(f);
    let mut home: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
    for &block in &cfg.blocks {
        let data = &f.blocks[block];
        let define = |home: &mut SecondaryMap<Value, Option<Block>>, values: &[Value]| match values
            .iter()
            .find(|&&value| home[value].replace(block).is_some() && form != Form::Assignments)
        {
            Some(value) => Err(format!("{value} is defined again in {block}")),
            None => Ok(()),
        };
        let check_use = |home: &SecondaryMap<Value, Option<Block>>, value: Value| {
            let defined = home[value].is_some_and(|home| cfg.dominates(home, block));
            if defined || f.is_constant(value) || form == Form::Assignments {
                return Ok(());
            }
            Err(format!("{value} is used in {block} but not defined on every path to it"))
        };
        define(&mut home, &data.params)?;
        for inst in &data.insts {
            inst.args.iter().try_for_each(|&arg| check_use(&home, arg))?;
            define(&mut home, &inst.results)?;
            let is_early = matches!(
                inst.op,
                Op::Copy
                    | Op::Call(_)
                    | Op::Loose(_)
                    | Op::Nan(_)
                    | Op::Pending(_)
                    | Op::PhaseTest
                    | Op::Tell(_)
            );
            if is_early && form == Form::Final {
                return Err(format!("{:?} is left in {block}", inst.op));
            }
            if !is_well_typed(f, inst) {
                return Err(format!("{:?} has the wrong operand types in {block}", inst.op));
            }
        }
        data.end.uses().try_for_each(|value| check_use(&home, value))?;
        if data.end.condition().is_some_and(|condition| f.ty(condition) != Type::I1) {
            return Err(format!("{block} branches on a value that is no predicate"));
        }
        for edge in data.end.edges() {
            let params = f.blocks[edge.to].params.iter().map(|&param| f.ty(param));
            if !params.eq(edge.args.iter().map(|&arg| f.ty(arg))) {
                return Err(format!("{block} passes the wrong arguments to {}", edge.to));
            }
        }
    }
    Ok(())
}

fn is_well_typed(f: &Function, inst: &Inst) -> bool {
    let types = |values: &[Value]| -> smallvec::SmallVec<[Type; 8]> {
        values.iter().map(|&value| f.ty(value)).collect()
    };
    let all = |types: &[Type], ty: Type| !types.is_empty() && types.iter().all(|&t| t == ty);
    match (inst.op, &types(&inst.args)[..], &types(&inst.results)[..]) {
        (Op::Call(_) | Op::Pending(_) | Op::Tell(_), ..) => true,
        (Op::Nan(_), [Type::I32], [Type::I32]) => true,
        (Op::Copy | Op::Int(_) | Op::Loose(_), args, &[result]) => all(args, result),
        (Op::Float(_) | Op::DirectedFma(_), args, &[result]) => {
            all(args, result) && result >= Type::I32
        }
        (Op::Compare(_), &[a, b], [Type::I1]) => a == b,
        (Op::FloatCompare(_), &[a, b], [Type::I1]) => a == b && a >= Type::I32,
        (Op::Select, [Type::I1, arms @ ..], &[result]) => all(arms, result),
        (Op::Extend { .. }, &[from], &[to]) => from < to,
        (Op::Truncate, &[from], &[to]) => from > to && to != Type::I1,
        (Op::FloatResize, &[from], &[to]) => from != to && (from == Type::I32 || to == Type::I32),
        (Op::IntToFloat { .. } | Op::FloatToInt { .. }, &[from], &[to]) => {
            from.min(to) >= Type::I32
        }
        (Op::FloatToWord(_), [Type::I32], [Type::I32]) => true,
        (Op::Special(_) | Op::Argument(_) | Op::ActiveLanes | Op::Receive, [], [_]) => true,
        (Op::ToGeneric(_), [Type::I32], [Type::I64]) => true,
        (Op::FromGeneric(_), [Type::I64], [Type::I32]) => true,
        (Op::Load(access), [address], elements)
        | (Op::Store(access), [address, elements @ ..], []) => {
            let alike = elements.first().is_some_and(|&first| all(elements, first));
            *address == access.space.address_type() && alike
        }
        (Op::Atomic(_, space), [address, operands @ ..], &[result]) => {
            *address == space.address_type() && all(operands, result)
        }
        (Op::Atomic(_, space), [address, operands @ ..], [Type::I64, Type::I64]) => {
            *address == space.address_type() && all(operands, Type::I64) && operands.len() % 2 == 0
        }
        (Op::Matrix(_), args, results) => args.iter().chain(results).all(|&ty| ty == Type::I32),
        (Op::Fence(_), [], []) | (Op::Prefetch, [Type::I64, Type::I64], []) => true,
        (Op::Elect, [], [Type::I1]) | (Op::TrapIf(_), [Type::I1], []) => true,
        (Op::Count(_), [Type::I1], []) | (Op::Measure(_), [Type::I1, _], []) => true,
        (Op::Check(_), _, taints) => taints.iter().all(|&ty| ty == Type::I1),
        (Op::Shortcut(_), args, results) => args.iter().chain(results).all(|&ty| ty == Type::I1),
        (Op::FirstLane, &[all] | &[all, _], &[one]) => all == one,
        (Op::Deposit(_), [_, _], []) | (Op::Collect(_), [], [_]) => true,
        (Op::Service(_), args, [Type::I64]) => args.iter().all(|&ty| ty == Type::I64),
        (Op::Collective(_), [Type::I32, _, Type::I32], [Type::I32]) => true,
        (Op::PhaseTest, [Type::I32, Type::I64], [Type::I1]) => true,
        (Op::Offer | Op::Meet(_), [Type::I32, _, Type::I32], []) => true,
        (Op::Save(slot), &[ty], []) | (Op::Restore(slot), [], &[ty]) => f.slots[slot].ty == ty,
        _ => false,
    }
}
