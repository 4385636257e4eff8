//! LLVM IR as text. Nothing here knows about gangs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};

use smallvec::SmallVec;

use super::opcodes::{Binary, Cast, Intrinsic, Reduction, Test};
pub use super::value::{Arg, Reg, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

impl Display for Label {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "%l{}", self.0)
    }
}

/// Which memory an access touches, so that LLVM can tell what cannot overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The function's own stack, or what it shares with the runtime.
    Private,
    /// Never written while the kernel runs.
    Constant,
    State,
    /// Any of the next three.
    Generic,
    Global,
    Shared,
    Local,
    /// What the code shares with the runtime to test addresses.
    Windows,
}

impl Display for Memory {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Private => Ok(()),
            Self::Constant => out.write_str(", !invariant.load !0"),
            other => write!(out, ", !tbaa !{}", 10 + *other as u32),
        }
    }
}

const METADATA: &str = r#"!0 = !{}
!1 = !{!"root"}
!2 = !{!"state", !1}
!3 = !{!"generic", !1}
!4 = !{!"global", !3}
!5 = !{!"shared", !3}
!6 = !{!"local", !3}
!7 = !{!"branch_weights", i32 2000, i32 1}
!8 = !{!"branch_weights", i32 8, i32 1}
!9 = !{!"windows", !1}
!12 = !{!2, !2, i64 0}
!13 = !{!3, !3, i64 0}
!14 = !{!4, !4, i64 0}
!15 = !{!5, !5, i64 0}
!16 = !{!6, !6, i64 0}
!17 = !{!9, !9, i64 0}
"#;

/// How often a condition holds.
#[derive(Clone, Copy)]
pub enum Odds {
    Unknown,
    Mostly,
    NearlyAlways,
}

/// Writes one function. Methods take `&self`, so that calls nest.
#[derive(Default)]
pub struct Writer {
    allocas: RefCell<String>,
    body: RefCell<String>,
    declarations: RefCell<BTreeSet<String>>,
    names: Cell<u32>,
    block: Cell<u32>,
    location: Cell<Option<u32>>,
}

macro_rules! binary_methods {
    ($($name:ident $opcode:ident),*) => {$(
        pub fn $name(&self, a: Reg, b: impl Arg) -> Reg {
            self.binary(Binary::$opcode, a, b)
        }
    )*};
}

impl Writer {
    /// `signature` is all between `define` and the opening brace.
    pub fn finish(self, signature: &str) -> String {
        let declarations: Vec<String> = self.declarations.into_inner().into_iter().collect();
        let (allocas, body) = (self.allocas.into_inner(), self.body.into_inner());
        format!(
            "define {signature} {{\nl0:\n{allocas}{body}}}\n{}\n{METADATA}",
            declarations.join("\n")
        )
    }

    fn number(&self) -> u32 {
        self.names.set(self.names.get() + 1);
        self.names.get()
    }

    /// A name that the caller defines.
    pub fn fresh(&self, ty: Ty) -> Reg {
        Reg::temporary(ty, self.number())
    }

    pub fn line(&self, text: fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        let _ = match self.location.get() {
            Some(node) => writeln!(self.body.borrow_mut(), "  {text}, !dbg !{node}"),
            None => writeln!(self.body.borrow_mut(), "  {text}"),
        };
    }

    /// Gives the lines that follow the source location with this number.
    pub fn at(&self, location: Option<u32>) {
        self.location.set(location);
    }

    pub fn value(&self, ty: Ty, text: fmt::Arguments<'_>) -> Reg {
        let result = self.fresh(ty);
        self.line(format_args!("{result:#} = {text}"));
        result
    }

    pub fn alloca(&self, ty: Ty) -> Reg {
        let result = self.fresh(Ty::PTR);
        let align = ty.bytes().next_power_of_two().min(64);
        let _ = writeln!(self.allocas.borrow_mut(), "  {result:#} = alloca {ty}, align {align}");
        result
    }

    pub fn binary(&self, opcode: Binary, a: Reg, b: impl Arg) -> Reg {
        self.value(a.ty, format_args!("{opcode} {a}, {:#}", b.typed(a.ty)))
    }

    binary_methods!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, lshr Lshr, udiv Udiv, urem Urem);

    pub fn not(&self, a: Reg) -> Reg {
        self.xor(a, -1)
    }

    pub fn compare(&self, test: Test, a: Reg, b: impl Arg) -> Reg {
        self.value(a.ty.with_ints(1), format_args!("{test} {a}, {:#}", b.typed(a.ty)))
    }

    pub fn eq(&self, a: Reg, b: impl Arg) -> Reg {
        self.compare(Test::Eq, a, b)
    }

    pub fn ne(&self, a: Reg, b: impl Arg) -> Reg {
        self.compare(Test::Ne, a, b)
    }

    pub fn select(&self, condition: Reg, yes: impl Arg, no: Reg) -> Reg {
        self.value(no.ty, format_args!("select {condition}, {}, {no}", yes.typed(no.ty)))
    }

    pub fn cast(&self, opcode: Cast, a: Reg, to: Ty) -> Reg {
        if a.ty == to { a } else { self.value(to, format_args!("{opcode} {a} to {to}")) }
    }

    pub fn bitcast(&self, a: Reg, to: Ty) -> Reg {
        self.cast(Cast::Bitcast, a, to)
    }

    /// Extends or truncates each lane to `bits`.
    pub fn resize(&self, a: Reg, bits: u32, signed: bool) -> Reg {
        let extend = if signed { Cast::Sext } else { Cast::Zext };
        self.cast(if bits < a.ty.bits() { Cast::Trunc } else { extend }, a, a.ty.with_ints(bits))
    }

    pub fn freeze(&self, a: Reg) -> Reg {
        self.value(a.ty, format_args!("freeze {a}"))
    }

    /// Calls a function that is declared on the way. `suffix` follows the call.
    pub fn call_with(
        &self,
        result: Option<Ty>,
        name: &str,
        args: &[Reg],
        suffix: impl Display,
    ) -> Reg {
        let returns = result.map_or("void".to_owned(), |ty| ty.to_string());
        let types = list(args.iter().map(|arg| arg.ty));
        self.declarations.borrow_mut().insert(format!("declare {returns} @{name}({types})"));
        let call = format!("call {returns} @{name}({}){suffix}", list(args));
        let Some(ty) = result else {
            self.line(format_args!("{call}"));
            return Ty::I1.poison();
        };
        self.value(ty, format_args!("{call}"))
    }

    pub fn intrinsic(&self, name: Intrinsic, args: &[Reg]) -> Reg {
        let ty = args[0].ty;
        self.call_with(Some(ty), &format!("llvm.{name}.{}", ty.suffix()), args, "")
    }

    pub fn reduce(&self, name: Reduction, vector: Reg) -> Reg {
        let name = format!("llvm.vector.reduce.{name}.{}", vector.ty.suffix());
        self.call_with(Some(vector.ty.scalar()), &name, &[vector], "")
    }

    pub fn vector_of(&self, element: Ty, values: impl ExactSizeIterator<Item = i64>) -> Reg {
        let ty = element.times(values.len() as u32);
        self.value(
            ty,
            format_args!("bitcast {ty} <{}> to {ty}", list(values.map(|value| element.of(value)))),
        )
    }

    pub fn splat(&self, a: Reg, lanes: u32) -> Reg {
        let ty = a.ty.times(lanes);
        if let Some(value) = a.constant() {
            return ty.of(value);
        }
        let first = self.insert(ty.poison(), a, 0);
        self.value(
            ty,
            format_args!("shufflevector {first}, {}, {}", ty.poison(), Ty::I32.times(lanes).of(0)),
        )
    }

    pub fn insert(&self, vector: Reg, element: Reg, lane: u32) -> Reg {
        self.value(vector.ty, format_args!("insertelement {vector}, {element}, i32 {lane}"))
    }

    pub fn extract(&self, vector: Reg, lane: impl Arg) -> Reg {
        self.value(
            vector.ty.scalar(),
            format_args!("extractelement {vector}, {}", lane.typed(Ty::I32)),
        )
    }

    /// Picks lanes from `a` followed by `b`.
    pub fn shuffle(&self, a: Reg, b: Reg, lanes: impl Iterator<Item = u32>) -> Reg {
        let picks: Vec<String> = lanes.map(|lane| format!("i32 {lane}")).collect();
        let count = picks.len() as u32;
        self.value(
            a.ty.times(count),
            format_args!("shufflevector {a}, {b}, <{count} x i32> <{}>", list(picks)),
        )
    }

    pub fn pick(&self, a: Reg, lanes: impl Iterator<Item = u32>) -> Reg {
        self.shuffle(a, a.ty.poison(), lanes)
    }

    /// As [`pick`](Self::pick), with any value in the lanes that name none.
    pub fn pick_some(&self, a: Reg, lanes: impl Iterator<Item = Option<u32>> + Clone) -> Reg {
        if lanes.clone().all(|it| it.is_some()) {
            return self.pick(a, lanes.flatten());
        }
        let picks = lanes.map(|it| it.map_or(Ty::I32.poison(), |lane| Ty::I32.of(lane.into())));
        let (count, other) = (picks.clone().count() as u32, a.ty.poison());
        let text = format_args!("shufflevector {a}, {other}, <{count} x i32> <{}>", list(picks));
        self.freeze(self.value(a.ty.times(count), text))
    }

    /// Joins a power-of-two number of vectors end to end.
    pub fn concatenate(&self, parts: &[Reg]) -> Reg {
        if let [only] = *parts {
            return only;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concatenate(low), self.concatenate(high));
        self.shuffle(low, high, 0..2 * low.ty.lanes.unwrap_or(1))
    }

    /// Adds a number of bytes to a pointer.
    pub fn offset(&self, pointer: Reg, bytes: impl Arg) -> Reg {
        let bytes = bytes.typed(Ty::I64);
        if bytes.constant() == Some(0) {
            return pointer;
        }
        self.value(
            Ty { lanes: bytes.ty.lanes, ..Ty::PTR },
            format_args!("getelementptr i8, {pointer}, {bytes}"),
        )
    }

    /// The address of an element in an array of `ty`, which has no padding.
    pub fn element(&self, array: Reg, ty: Ty, index: Reg) -> Reg {
        self.offset(array, self.mul(self.resize(index, 64, false), ty.bytes()))
    }

    /// Promises no alignment, so that a misaligned kernel does not fault at random.
    pub fn load(&self, ty: Ty, pointer: Reg, memory: Memory) -> Reg {
        self.value(ty, format_args!("load {ty}, {pointer}, align 1{memory}"))
    }

    pub fn store(&self, value: Reg, pointer: Reg, memory: Memory) {
        self.line(format_args!("store {value}, {pointer}, align 1{memory}"));
    }

    pub fn label(&self) -> Label {
        Label(self.number())
    }

    pub fn start(&self, label: Label) {
        self.block.set(label.0);
        let _ = writeln!(self.body.borrow_mut(), "l{}:", label.0);
    }

    pub fn here(&self) -> Label {
        Label(self.block.get())
    }

    pub fn jump(&self, to: Label) {
        self.line(format_args!("br label {to}"));
    }

    pub fn branch(&self, condition: Reg, odds: Odds, yes: Label, no: Label) {
        let weights = match odds {
            Odds::Unknown => "",
            Odds::Mostly => ", !prof !8",
            Odds::NearlyAlways => ", !prof !7",
        };
        self.line(format_args!("br {condition}, label {yes}, label {no}{weights}"));
    }

    pub fn switch(&self, on: Reg, otherwise: Label, cases: impl Iterator<Item = (u32, Label)>) {
        let cases: String = cases.map(|(value, to)| format!(" i32 {value}, label {to}")).collect();
        self.line(format_args!("switch {on}, label {otherwise} [{cases} ]"));
    }

    /// Runs one of two pieces of code and merges their results. No condition means the first.
    pub fn either_of(
        &self,
        condition: Option<Reg>,
        odds: Odds,
        yes: impl FnOnce() -> SmallVec<[Reg; 4]>,
        no: impl FnOnce() -> SmallVec<[Reg; 4]>,
    ) -> SmallVec<[Reg; 4]> {
        let Some(condition) = condition else { return yes() };
        let (first, second, after) = (self.label(), self.label(), self.label());
        self.branch(condition, odds, first, second);
        self.start(first);
        let (a, from_a) = (yes(), self.here());
        self.jump(after);
        self.start(second);
        let (b, from_b) = (no(), self.here());
        self.jump(after);
        self.start(after);
        let merge = |(a, b): (Reg, Reg)| {
            self.value(a.ty, format_args!("phi {} [{a:#}, {from_a}], [{b:#}, {from_b}]", a.ty))
        };
        a.into_iter().zip(b).map(merge).collect()
    }

    /// As [`either_of`](Self::either_of), with no results.
    pub fn choose(
        &self,
        condition: Option<Reg>,
        odds: Odds,
        yes: impl FnOnce(),
        no: impl FnOnce(),
    ) {
        fn without_results(code: impl FnOnce()) -> SmallVec<[Reg; 4]> {
            code();
            SmallVec::new()
        }
        self.either_of(condition, odds, || without_results(yes), || without_results(no));
    }

    /// Runs `body` on `first`, and again on the value that it returns while its condition holds.
    /// Returns the last value.
    pub fn repeat(&self, first: Reg, body: impl FnOnce(Reg) -> (Reg, Reg)) -> Reg {
        let (before, header, latch, after) =
            (self.here(), self.label(), self.label(), self.label());
        let carried = self.fresh(first.ty);
        self.jump(header);
        self.start(header);
        let phi = format_args!("phi {} [{first:#}, {before}], [{carried:#}, {latch}]", first.ty);
        let (next, again) = body(self.value(first.ty, phi));
        self.jump(latch);
        self.start(latch);
        self.line(format_args!("{carried:#} = bitcast {next} to {}", next.ty));
        self.branch(again, Odds::Unknown, header, after);
        self.start(after);
        carried
    }

    /// Runs `body` on the number of each bit that is set, from the lowest up. There must be one.
    pub fn for_each_bit(&self, bits: Reg, body: impl FnOnce(Reg)) {
        if let Some(only) = bits.only_bit() {
            return body(only);
        }
        self.repeat(bits, |left| {
            body(self.intrinsic(Intrinsic::Cttz, &[left, Ty::I1.of(1)]));
            let rest = self.and(left, self.sub(left, 1));
            (rest, self.ne(rest, 0))
        });
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
