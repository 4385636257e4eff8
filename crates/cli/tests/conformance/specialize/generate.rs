//! Makes a kernel from a seed: runs of adjacent accesses, woven together with all that could make
//! merging them wrong.
//!
//! It takes three pointers, a pointer for each thread's checksum of what it loaded, and the number 1.

use std::fmt::Write;

/// Each thread stays within this many bytes of its own, so no launch has a race.
pub const SLAB_BYTES: u64 = 256;
/// How far into its slab a pointer may start.
pub const MOST_OFFSET: u64 = 64;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ (z >> 31)) % bound
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

/// How a kernel uses one of its pointers.
#[derive(Clone, Copy)]
pub struct Usage {
    /// Its widest access, to which it must be aligned.
    pub unit: u64,
    /// It is read with `.nc`, so nothing may write its allocation.
    pub is_read_only: bool,
    is_generic: bool,
}

pub struct Kernel {
    pub text: String,
    pub pointers: [Usage; 3],
}

struct Generator {
    random: Random,
    pointers: [Usage; 3],
    text: String,
    labels: u32,
}

/// A load or store, before it has its operands.
#[derive(Clone, Copy)]
struct Access {
    pointer: usize,
    is_store: bool,
    bytes: u64,
    count: u64,
    offset: u64,
    guard: &'static str,
    is_indexed: bool,
}

macro_rules! emit {
    ($generator:expr, $($text:tt)*) => {{
        let line = format!($($text)*);
        writeln!($generator.text, "  {line}").unwrap()
    }};
}

pub fn generate(name: &str, seed: u64) -> Kernel {
    let mut random = Random(seed);
    let pointers = [0, 1, 2].map(|index| Usage {
        unit: random.pick(&[1, 2, 4, 4, 8, 8]),
        is_read_only: index == 0 && random.one_in(2),
        is_generic: index > 0 && random.one_in(5),
    });
    let mut g = Generator { random, pointers, text: String::new(), labels: 0 };
    g.prologue(name);
    for _ in 0..=g.random.below(3) {
        g.section();
    }
    emit!(g, "ld.param.u64 %a, [sums]; mad.wide.u32 %a, %thread, 8, %a;");
    emit!(g, "st.global.u64 [%a], %sum; ret; }}");
    Kernel { text: g.text, pointers }
}

impl Generator {
    fn prologue(&mut self, name: &str) {
        emit!(self, ".visible .entry {name}(.param .u64 p0, .param .u64 .ptr .align 1 p1,");
        emit!(self, "  .param .u64 p2, .param .u64 sums, .param .u32 one) {{");
        emit!(
            self,
            ".reg .b8 %b8_<2>; .reg .b16 %b16_<2>; .reg .b32 %b32_<2>; .reg .b64 %b64_<2>;"
        );
        emit!(self, ".reg .f32 %f32_<2>; .reg .f64 %f64_<2>; .reg .pred %odd, %more;");
        emit!(self, ".reg .b32 %thread, %slab, %one, %i, %turn, %again;");
        emit!(self, ".reg .b64 %sum, %a, %root<3>, %base<3>;");
        emit!(self, "mov.u32 %thread, %tid.x; ld.param.u32 %one, [one]; mov.u64 %sum, 1;");
        emit!(self, "mul.lo.u32 %slab, %thread, {SLAB_BYTES};");
        emit!(self, "and.b32 %i, %thread, 1; setp.ne.u32 %odd, %i, 0;");
        for bits in [8, 16, 32, 64] {
            emit!(self, "cvt.u{bits}.u32 %b{bits}_0, %thread; cvt.u{bits}.u32 %b{bits}_1, %one;");
        }
        emit!(self, "mov.b32 %f32_0, 0; mov.b32 %f32_1, 1; mov.b64 %f64_0, 2; mov.b64 %f64_1, 3;");
        for (p, Usage { unit, is_generic, .. }) in self.pointers.into_iter().enumerate() {
            emit!(self, "ld.param.u64 %root{p}, [p{p}];");
            if !is_generic && !self.random.one_in(4) {
                emit!(self, "cvta.to.global.u64 %root{p}, %root{p};");
            }
            emit!(self, "cvt.s64.s32 %a, %slab; add.s64 %base{p}, %root{p}, %a;");
            let step = unit << self.random.below(2);
            match self.random.below(16) {
                0 => emit!(self, "mad.wide.u32 %base{p}, %one, {step}, %base{p};"),
                1 => emit!(self, "@%odd add.s64 %base{p}, %base{p}, {step};"),
                2 => emit!(
                    self,
                    "add.s64 %a, %base{p}, {step}; selp.b64 %base{p}, %a, %base{p}, %odd;"
                ),
                3 => emit!(self, "add.s64 %base{p}, %base{p}, {step};"),
                4 => emit!(
                    self,
                    "and.b32 %i, %thread, {step}; mad.wide.u32 %base{p}, %i, 1, %base{p};"
                ),
                5 => emit!(
                    self,
                    "shl.b32 %i, %one, 1; or.b32 %i, %i, 1; mad.wide.s32 %base{p}, %i, {unit}, %base{p};"
                ),
                _ => {}
            }
        }
    }

    /// Straight code, a loop that moves a pointer on, or code that odd threads skip.
    fn section(&mut self) {
        self.labels += 1;
        let (label, p) = (format!("L{}", self.labels), self.random.below(3) as usize);
        match self.random.below(4) {
            0 => {
                let step = self.random.pick(&[16, 16, self.pointers[p].unit]);
                emit!(self, "mov.u32 %turn, 0; {label}:");
                self.woven_runs();
                emit!(self, "add.s64 %base{p}, %base{p}, {step}; add.u32 %turn, %turn, %one;");
                emit!(self, "setp.lt.u32 %more, %turn, 2; @%more bra {label};");
            }
            1 => {
                emit!(self, "@%odd bra {label};");
                self.woven_runs();
                emit!(self, "{label}:");
            }
            _ => self.woven_runs(),
        }
    }

    fn woven_runs(&mut self) {
        let mut runs: Vec<_> = (0..=self.random.below(3)).map(|_| self.run()).collect();
        while !runs.is_empty() {
            let which = self.random.below(runs.len() as u64) as usize;
            match runs[which].pop() {
                Some(access) => self.access(access),
                None => drop(runs.swap_remove(which)),
            }
            if self.random.one_in(14) {
                self.obstacle();
            }
            if self.random.one_in(12) {
                self.detour(&mut runs);
            }
        }
    }

    /// Control flow in the middle of the runs, which may take some of their accesses.
    fn detour(&mut self, runs: &mut [Vec<Access>]) {
        self.labels += 1;
        let label = format!("L{}", self.labels);
        let [start, middle, end] = match self.random.below(4) {
            0 => [format!("@%odd bra {label};"), String::new(), format!("{label}:")],
            1 => [
                format!("@%odd bra {label};"),
                format!("bra.uni {label}_end; {label}:"),
                format!("{label}_end:"),
            ],
            2 => [
                format!("mov.u32 %again, 0; {label}:"),
                "add.u32 %again, %again, %one; setp.lt.u32 %more, %again, 2;".into(),
                format!("@%more bra {label};"),
            ],
            // Two branches whose spans cross.
            _ => [
                format!(
                    "@%odd bra {label}; setp.lt.u32 %more, %thread, 9; @%more bra {label}_end;"
                ),
                format!("{label}:"),
                format!("{label}_end:"),
            ],
        };
        for text in [start, middle] {
            emit!(self, "{text}");
            let p = self.random.below(3);
            match self.random.below(6) {
                0 => self.obstacle(),
                1 => runs.last_mut().and_then(Vec::pop).into_iter().for_each(|it| self.access(it)),
                2 => emit!(
                    self,
                    "and.b32 %i, %thread, 16; mad.wide.u32 %base{p}, %thread, {SLAB_BYTES}, %root{p}; mad.wide.u32 %base{p}, %i, 1, %base{p};"
                ),
                _ => emit!(self, "add.u64 %sum, %sum, 3;"),
            }
        }
        emit!(self, "{end}");
    }

    fn run(&mut self) -> Vec<Access> {
        let random = &mut self.random;
        let pointer = random.below(3) as usize;
        let Usage { unit, is_read_only, .. } = self.pointers[pointer];
        let bytes =
            if random.one_in(3) { 1 << random.below(unit.ilog2() as u64 + 1) } else { unit };
        let count = if 2 * bytes <= unit && random.one_in(2) { 2 } else { 1 };
        let (size, is_store) = (bytes * count, !is_read_only && random.one_in(2));
        let start = if random.one_in(5) { size * random.below(3) } else { 16 * random.below(2) };
        let length = random.pick(&[4, 8, 16, 16, 16, 24]).max(2 * size);
        let guard = random.pick(&["", "", "", "", "", "@%odd ", "@!%odd "]);
        let is_indexed = random.one_in(4);
        let access = |offset| Access { pointer, is_store, bytes, count, offset, guard, is_indexed };
        let mut run: Vec<_> = (start..start + length).step_by(size as usize).map(access).collect();
        let [a, b] = [(); 2].map(|()| random.below(run.len() as u64) as usize);
        match random.below(10) {
            0 => drop(run.remove(a)),
            1 => run.insert(a, run[b]),
            2 => run[a].guard = "@%odd ",
            3 => run.swap(a, b),
            4 if !is_read_only => run.insert(a, Access { is_store: !is_store, ..run[b] }),
            _ => run.reverse(),
        }
        run
    }

    fn obstacle(&mut self) {
        let p = 1 + self.random.below(2) as usize;
        let (unit, offset) = (self.pointers[p].unit, 8 * self.random.below(4));
        match self.random.below(6) {
            0 => emit!(self, "not.pred %odd, %odd;"),
            1 => emit!(self, "st.volatile.u8 [%base{p}+{offset}], 90;"),
            2 if unit >= 4 => emit!(self, "red.add.u32 [%base{p}+{offset}], 77;"),
            // A pointer whose origin cannot be followed.
            3 => emit!(self, "xor.b64 %a, %base{p}, 0; st.u8 [%a+{offset}], %b8_0;"),
            4 => emit!(
                self,
                "{{ .reg .b64 %base<3>; mov.u64 %base{p}, 0; add.u64 %sum, %sum, %base{p}; }}"
            ),
            _ => emit!(
                self,
                "add.s64 %base{p}, %base{p}, {unit}; @%odd sub.s64 %base{p}, %base{p}, {unit}; @!%odd sub.s64 %base{p}, %base{p}, {unit};"
            ),
        }
    }

    /// Writes what computes the address, and returns the operand.
    fn address(&mut self, Access { pointer: p, bytes, offset, is_indexed, .. }: Access) -> String {
        if !is_indexed {
            return format!("[%base{p}+{offset}]");
        }
        let (combine, sign) = [("add.s32", 's'), ("or.b32", 'u'), ("add.s32", 'u')][p];
        emit!(self, "shl.b32 %i, %thread, {};", (SLAB_BYTES / bytes).ilog2());
        emit!(self, "{combine} %i, %i, {};", offset / bytes);
        emit!(self, "mul.wide.{sign}32 %a, %i, {bytes}; add.s64 %a, %root{p}, %a;");
        "[%a]".into()
    }

    fn access(&mut self, access: Access) {
        let (Access { is_store, count, guard, .. }, bits) = (access, 8 * access.bytes);
        let is_float = bits >= 32 && self.random.one_in(4);
        let class = if is_float { 'f' } else { self.random.pick(&['b', 'u', 's']) };
        let held = if is_float { bits } else { self.random.pick(&[8, 16, 32, 32, 64]).max(bits) };
        let file = format!("%{}{held}_", if is_float { 'f' } else { 'b' });
        let data = if count == 2 { format!("{{{file}0, {file}1}}") } else { format!("{file}0") };
        let manner = match self.pointers[access.pointer] {
            Usage { is_generic: true, .. } => "",
            Usage { is_read_only: true, .. } => ".global.nc",
            _ => ".global",
        };
        let form = format!("{manner}{}.{class}{bits}", if count == 2 { ".v2" } else { "" });
        let address = self.address(access);
        let mix = "mad.lo.u64 %sum, %sum, 0x9e3779b97f4a7c15";
        if is_store && count == 1 && self.random.one_in(8) {
            let literal = match (is_float, bits) {
                (true, 32) => "0f40490FDB",
                (true, _) => "0d400921FB54442D18",
                _ => self.random.pick(&["-3", "100"]),
            };
            return emit!(self, "{guard}st{form} {address}, {literal};");
        }
        if is_store {
            for index in 0..count {
                emit!(self, "{mix}, 1; shr.u64 %b64_{index}, %sum, 7;");
                emit!(self, "cvt.u{held}.u64 %b{held}_{index}, %b64_{index};");
                if is_float {
                    emit!(self, "mov.b{held} {file}{index}, %b{held}_{index};");
                }
            }
            return emit!(self, "{guard}st{form} {address}, {data};");
        }
        emit!(self, "{guard}ld{form} {data}, {address};");
        for index in 0..count {
            if is_float {
                emit!(self, "mov.b{held} %b{held}_{index}, {file}{index};");
            }
            emit!(self, "cvt.u64.u{held} %b64_{index}, %b{held}_{index}; {mix}, %b64_{index};");
        }
    }
}
