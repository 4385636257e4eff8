//! Writes a program as PTX.

use crate::program::*;

const PRELUDE: &str = "
.version 8.0
.target sm_80
.address_size 64

.func (.reg .b32 result) recurse(.reg .b32 n, .reg .b32 seed)
{
    .reg .b32 fewer, next, left, right;
    .reg .pred leaf;
    mov.b32 result, seed;
    setp.lt.u32 leaf, n, 2;
    @leaf ret;
    sub.u32 fewer, n, 1;
    mul.lo.u32 next, seed, 3;
    call (left), recurse, (fewer, next);
    sub.u32 fewer, n, 2;
    xor.b32 next, seed, n;
    call (right), recurse, (fewer, next);
    sub.u32 result, left, right;
    ret;
}

.visible .entry random(.param .u64 input_, .param .u64 output_, .param .u64 counters_, .param .u32 argument_)
{
    .reg .b32 r<6>, trip<5>, limit<5>, t<4>, e<4>, tid<3>, index, global, lane, block, grid, argument, disguised;
    .reg .b64 input, output, counters, cursor, d<2>, wide<4>;
    .reg .pred p;
    .shared .align 4 .b32 offered[128];
    .shared .align 4 .b32 kept[128];
    .local .align 4 .b32 own[8];
    ld.param.u64 input, [input_];
    ld.param.u64 output, [output_];
    ld.param.u64 counters, [counters_];
    ld.param.u32 argument, [argument_];
    mov.u32 tid0, %tid.x;
    mov.u32 tid1, %tid.y;
    mov.u32 tid2, %tid.z;
    mov.u32 t0, %ntid.x;
    mov.u32 t1, %ntid.y;
    mov.u32 t2, %ntid.z;
    mov.u32 block, %ctaid.x;
    mov.u32 lane, %laneid;
    mad.lo.u32 index, tid2, t1, tid1;
    mad.lo.u32 index, index, t0, tid0;
    mul.lo.u32 t0, t0, t1;
    mul.lo.u32 t0, t0, t2;
    mad.lo.u32 global, block, t0, index;
    mad.wide.u32 output, global, 4, output;
    shr.u32 t0, global, 20;
    add.u32 disguised, argument, t0;
    mov.u32 r0, global;
    mov.u32 r1, index;
    mov.u32 r2, block;
    mov.u32 r3, argument;
    mul.lo.u32 r4, global, global;
    mov.u32 r5, 7;
    mov.u32 grid, %nctaid.x;
    mov.u64 cursor, 0;
    mov.u32 t0, offered;
    mad.lo.u32 t0, index, 4, t0;
    st.shared.u32 [t0], 0;
";

struct Writer<'a> {
    program: &'a Program,
    text: String,
    labels: u32,
    /// The label number of each enclosing loop.
    loops: Vec<u32>,
}

macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.text += &format!("    {}\n", line.replace("; ", ";\n    "));
    }};
}

pub fn write(program: &Program) -> String {
    let mut w = Writer { program, text: PRELUDE.to_owned(), labels: 0, loops: Vec::new() };
    for word in 0..LOCAL_WORDS {
        emit!(w, "st.local.u32 [own+{}], 0;", 4 * word);
    }
    w.statement(&Statement::Keep(Source::Constant(0), Form { in_parts: false, disguised: false }));
    w.statements(&program.body);
    for register in 0..REGISTERS {
        w.store(register, Source::Register(register));
    }
    w.text + "    ret;\n}\n"
}

impl std::fmt::Display for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Register(number) => write!(out, "r{number}"),
            Self::Constant(value) => write!(out, "{value:#x}"),
            Self::ThreadId(axis) => write!(out, "tid{axis}"),
            Self::Index => out.write_str("index"),
            Self::GlobalIndex => out.write_str("global"),
            Self::Lane => out.write_str("lane"),
            Self::BlockId => out.write_str("block"),
            Self::GridSize => out.write_str("grid"),
            Self::Argument => out.write_str("argument"),
            Self::Disguised => out.write_str("disguised"),
            Self::Trip(depth) => write!(out, "trip{depth}"),
        }
    }
}

impl Writer<'_> {
    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    /// Sets `p`.
    fn test(&mut self, Condition(test, a, b): Condition) {
        let test = match test {
            Test::Equal => "eq.u32",
            Test::Less => "lt.u32",
            Test::LessSigned => "lt.s32",
            Test::AtLeast => "ge.u32",
            Test::GreaterSigned => "gt.s32",
        };
        emit!(self, "setp.{test} p, {a}, {b};");
    }

    /// Sets `d0`.
    fn offset(&mut self, Offset { index, step, bias, signed }: Offset) {
        let kind = if signed { 's' } else { 'u' };
        emit!(self, "mad.lo.s32 t0, {index}, {step}, {bias:#x}; cvt.{kind}64.{kind}32 d0, t0;");
    }

    fn store(&mut self, word: usize, value: Source) {
        emit!(
            self,
            "st.global.u32 [output+{}], {value};",
            4 * word * self.program.threads() as usize
        );
    }

    /// Sets `t0` to the address of word `index` of an array of `words`.
    fn element(&mut self, array: &str, index: Source, words: u32) {
        emit!(self, "rem.u32 t0, {index}, {words}; mov.u32 t1, {array}; mad.lo.u32 t0, t0, 4, t1;");
    }

    fn exchange(&mut self, to: usize, value: Source, from: Source) {
        emit!(
            self,
            "barrier.sync 0; mov.u32 t0, offered; mad.lo.u32 t0, index, 4, t0; st.shared.u32 [t0], {value};"
        );
        self.element("offered", from, self.program.block_threads());
        emit!(self, "barrier.sync 0; ld.shared.u32 r{to}, [t0];");
    }

    /// Adds a zero that may, for all the compiler knows, differ from thread to thread.
    fn disguise(&mut self, address: &str, form: Form) {
        if form.disguised {
            emit!(
                self,
                "sub.u32 t0, disguised, argument; cvt.u64.u32 d0, t0; xor.b64 {address}, {address}, d0;"
            );
        }
    }

    /// Sets `t0` to the address of the thread's own word of shared memory.
    fn kept(&mut self, form: Form) {
        let same = if form.disguised { "disguised" } else { "argument" };
        emit!(self, "sub.u32 t0, {same}, argument; add.u32 t0, t0, index;");
        emit!(self, "mov.u32 t1, kept; mad.lo.u32 t0, t0, 4, t1;");
    }

    /// Moves elements at `d1`. In `template`, `@` is the vector, `#` the data and `$` the address.
    fn access(&mut self, template: &str, elements: &[String], bytes: u32, form: Form) {
        let count = elements.len();
        let mut write = |vector: &str, data: &str, offset: usize| {
            let address = format!("[d1+{offset}]");
            emit!(
                self,
                "{}",
                template.replace('@', vector).replace('#', data).replace('$', &address)
            );
        };
        if form.in_parts || count % 2 == 1 || count * bytes as usize > 16 {
            (0..count).rev().for_each(|index| write("", &elements[index], index * bytes as usize));
        } else {
            write(&format!(".v{count}"), &format!("{{{}}}", elements.join(", ")), 0);
        }
    }

    fn load(&mut self, to: usize, at: Offset, origin: u32, bytes: u32, count: u32, form: Form) {
        let (skip, size) = (self.label(), bytes * count);
        let origin = if at.signed { origin as i32 as i64 } else { origin.into() };
        self.offset(at);
        emit!(self, "mad.lo.s64 d1, d0, {size}, input; sub.s64 d0, d0, {origin};");
        emit!(self, "setp.ge.u64 p, d0, {}; @p bra L{skip};", 4 * INPUT_WORDS / size);
        emit!(self, "sub.s64 d1, d1, {};", origin * i64::from(size));
        let name = if bytes == 8 { "wide" } else { "e" };
        let elements: Vec<String> = (0..count).map(|index| format!("{name}{index}")).collect();
        self.disguise("d1", form);
        self.access(&format!("ld.global@.u{} #, $;", 8 * bytes), &elements, bytes, form);
        emit!(self, "mov.u32 r{to}, 0;");
        for element in elements {
            if bytes == 8 {
                emit!(
                    self,
                    "mov.b64 {{t0, t1}}, {element}; mad.lo.u32 r{to}, r{to}, 5, t0; mad.lo.u32 r{to}, r{to}, 5, t1;"
                );
            } else {
                emit!(self, "mad.lo.u32 r{to}, r{to}, 5, {element};");
            }
        }
        emit!(self, "L{skip}:");
    }

    fn branch(
        &mut self,
        condition: Condition,
        then: impl Fn(&mut Self),
        otherwise: impl Fn(&mut Self),
    ) {
        let label = self.label();
        self.test(condition);
        emit!(self, "@!p bra ELSE{label};");
        then(self);
        emit!(self, "bra END{label}; ELSE{label}:");
        otherwise(self);
        emit!(self, "END{label}:");
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Compute(to, operation @ (Operation::Div | Operation::Rem), a, b) => {
                let name = format!("{operation:?}").to_lowercase();
                emit!(self, "max.u32 t0, {b}, 1; {name}.u32 r{to}, {a}, t0;");
            }
            Statement::Compute(to, operation, a, b) => {
                let name = match operation {
                    Operation::Mul => "mul.lo.u32".to_owned(),
                    Operation::ShrSigned => "shr.s32".to_owned(),
                    Operation::Add | Operation::Sub | Operation::Min => {
                        format!("{operation:?}.u32")
                    }
                    _ => format!("{operation:?}.b32"),
                };
                emit!(self, "{} r{to}, {a}, {b};", name.to_lowercase());
            }
            Statement::Select(to, condition, a, b) => {
                self.test(condition);
                emit!(self, "selp.u32 r{to}, {a}, {b}, p;");
            }
            Statement::Load { to, at, origin, bytes, count, form } => {
                self.load(to, at, origin, bytes, count, form)
            }
            Statement::Gather(to, at) => {
                emit!(
                    self,
                    "and.b32 t0, {at}, {}; mad.wide.u32 d1, t0, 4, input;",
                    INPUT_WORDS - 1
                );
                emit!(self, "ld.global.u32 r{to}, [d1];");
            }
            Statement::StoreRecord { value, count, form } => {
                let elements: Vec<String> = (0..count).map(|index| format!("e{index}")).collect();
                (0..count).for_each(|index| emit!(self, "add.u32 e{index}, {value}, {index};"));
                emit!(
                    self,
                    "ld.param.u64 d1, [output_]; add.u64 d1, d1, {};",
                    4 * self.program.records(count)
                );
                emit!(self, "mad.wide.u32 d1, global, {}, d1;", 4 * count);
                self.disguise("d1", form);
                self.access("st.global@.u32 $, #;", &elements, 4, form);
            }
            Statement::Keep(value, form) => {
                self.kept(form);
                emit!(self, "st.shared.u32 [t0], {value};");
            }
            Statement::Recall(to, form) => {
                self.kept(form);
                emit!(self, "ld.shared.u32 r{to}, [t0];");
            }
            Statement::SetCursor(at) => {
                self.offset(at);
                emit!(self, "shl.b64 cursor, d0, 2;");
            }
            Statement::Advance(by) => emit!(self, "mad.wide.u32 cursor, {by}, 1, cursor;"),
            Statement::ReadCursor(to) => {
                emit!(self, "mov.b64 {{t0, t1}}, cursor; sub.u32 r{to}, t0, t1;")
            }
            Statement::Store(word, value) => self.store(REGISTERS + word, value),
            Statement::LocalStore(at, value) => {
                self.element("own", at, LOCAL_WORDS);
                emit!(self, "st.local.u32 [t0], {value};");
            }
            Statement::LocalLoad(to, at) => {
                self.element("own", at, LOCAL_WORDS);
                emit!(self, "ld.local.u32 r{to}, [t0];");
            }
            Statement::Exchange { to, value, from } => self.exchange(to, value, from),
            Statement::SplitExchange { to, value, from, side } => {
                let exchange = |w: &mut Self| w.exchange(to, value, from);
                self.branch(side, exchange, exchange);
            }
            Statement::CountBarrier(to, condition) => {
                self.test(condition);
                emit!(self, "barrier.red.popc.u32 r{to}, 0, p;");
            }
            Statement::Shuffle { to, value, lane, butterfly } => {
                let mode = if butterfly { "bfly" } else { "idx" };
                emit!(self, "shfl.sync.{mode}.b32 r{to}, {value}, {lane}, 31, -1;");
            }
            Statement::SplitShuffles(to, side) => {
                let shuffle = |w: &mut Self| w.statements(&shuffles(to));
                self.branch(side, shuffle, shuffle);
            }
            Statement::Ballot(to, condition) => {
                self.test(condition);
                emit!(self, "vote.sync.ballot.b32 r{to}, p, -1;");
            }
            Statement::SumWhere(to, condition, term) => {
                self.test(condition);
                emit!(
                    self,
                    "vote.sync.ballot.b32 t0, p, -1; @p redux.sync.add.u32 r{to}, {term}, t0;"
                );
            }
            Statement::SumByGroup(to, condition, term) => {
                self.test(condition);
                emit!(self, "vote.sync.ballot.b32 t0, p, -1; @!p not.b32 t0, t0;");
                emit!(self, "redux.sync.add.u32 r{to}, {term}, t0;");
            }
            Statement::AtomicAdd(at, amount) => {
                emit!(
                    self,
                    "rem.u32 t0, {at}, {}; mad.wide.u32 d0, t0, 4, counters;",
                    COUNTERS / 2
                );
                emit!(self, "red.global.add.u32 [d0], {amount};");
            }
            Statement::AddUnderLock(amount) => {
                let (label, lock, total) = (self.label(), 4 * (COUNTERS - 2), 4 * (COUNTERS - 1));
                emit!(
                    self,
                    "L{label}: atom.acquire.gpu.global.cas.b32 t0, [counters+{lock}], 0, 1;"
                );
                emit!(
                    self,
                    "setp.ne.u32 p, t0, 0; @p bra L{label}; ld.global.u32 t0, [counters+{total}];"
                );
                emit!(self, "add.u32 t0, t0, {amount}; st.global.u32 [counters+{total}], t0;");
                emit!(self, "st.release.gpu.global.u32 [counters+{lock}], 0;");
            }
            Statement::Recurse(to, seed) => {
                emit!(
                    self,
                    "rem.u32 t0, {seed}, 5; mov.u32 t1, {seed}; call (r{to}), recurse, (t0, t1);"
                );
            }
            Statement::If(condition, ref then, ref otherwise) => {
                self.branch(condition, |w| w.statements(then), |w| w.statements(otherwise));
            }
            Statement::Loop { depth, trips, most, skip, ref first, ref second } => {
                let label = self.label();
                self.loops.push(label);
                emit!(self, "and.b32 limit{depth}, {trips}, {most}; mov.u32 trip{depth}, 0;");
                if let Some(skip) = skip {
                    self.test(skip);
                    emit!(self, "@p bra MIDDLE{label};");
                }
                emit!(
                    self,
                    "TOP{label}: setp.ge.u32 p, trip{depth}, limit{depth}; @p bra BREAK{label};"
                );
                self.statements(first);
                emit!(self, "MIDDLE{label}:");
                self.statements(second);
                emit!(
                    self,
                    "NEXT{label}: add.u32 trip{depth}, trip{depth}, 1; bra TOP{label}; BREAK{label}:"
                );
                self.loops.pop();
            }
            Statement::Break(condition) | Statement::Continue(condition) => {
                let to = if matches!(statement, Statement::Break(_)) { "BREAK" } else { "NEXT" };
                self.test(condition);
                emit!(self, "@p bra {to}{};", self.loops[self.loops.len() - 1]);
            }
            Statement::Exit(condition) => {
                self.test(condition);
                emit!(self, "@p exit;");
            }
        }
    }
}
