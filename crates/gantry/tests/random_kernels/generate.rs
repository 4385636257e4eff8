//! Makes a program from a seed.

use std::ops::Range;

use super::program::*;

const BLOCKS: &[[u32; 3]] = &[
    [64, 1, 1],
    [128, 1, 1],
    [32, 2, 1],
    [16, 4, 1],
    [8, 4, 2],
    [37, 1, 1],
    [117, 1, 1],
    [59, 2, 1],
    [5, 3, 3],
    [24, 3, 1],
    [1, 40, 1],
    [3, 1, 1],
];

/// Where the next statement stands.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    loops: usize,
    /// Whether all threads that have not exited get there together.
    together: bool,
    /// Whether some threads may leave the innermost loop before others.
    may_break: bool,
}

struct Generator {
    state: u64,
    barriers: bool,
    warps: bool,
    rarities: bool,
}

/// Those that `RANDOM_KERNELS` names, or else a few.
pub fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("RANDOM_KERNELS") else { return 0..24 };
    let (first, end) = text.split_once("..").expect("RANDOM_KERNELS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

pub fn generate(seed: u64) -> Program {
    let mut g = Generator { state: seed, barriers: false, warps: false, rarities: false };
    (g.barriers, g.warps, g.rarities) = (g.one_in(2), g.one_in(3), g.one_in(3));
    let top = Place { depth: 0, loops: 0, together: true, may_break: false };
    Program { block: g.pick(BLOCKS), blocks: GRID_SIZE, body: g.statements(top, 12) }
}

impl Generator {
    /// SplitMix64.
    fn below(&mut self, bound: u32) -> u32 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((z ^ (z >> 31)) % u64::from(bound)) as u32
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn register(&mut self) -> usize {
        self.below(REGISTERS as u32) as usize
    }

    fn constant(&mut self) -> Source {
        Source::Constant(self.pick(&[
            0,
            1,
            2,
            3,
            4,
            5,
            7,
            8,
            15,
            16,
            31,
            32,
            33,
            48,
            63,
            100,
            !0,
            !15,
            1 << 31,
        ]))
    }

    /// A value on which all threads of a block agree.
    fn uniform(&mut self, place: Place) -> Source {
        match self.below(6) {
            0 => Source::BlockId,
            1 => Source::Argument,
            2 if self.rarities => Source::Disguised,
            3 if place.loops > 0 && place.together => Source::Trip(place.loops - 1),
            _ => self.constant(),
        }
    }

    fn source(&mut self, place: Place) -> Source {
        match self.below(12) {
            0 => Source::ThreadId(self.pick(&[0, 0, 1, 2])),
            1 => Source::Index,
            2 => self.pick(&[Source::GlobalIndex, Source::GlobalIndex, Source::Lane]),
            3 if place.loops > 0 => Source::Trip(self.below(place.loops as u32) as usize),
            4 | 5 => self.uniform(place),
            _ => Source::Register(self.register()),
        }
    }

    fn condition(&mut self, place: Place, uniform: bool) -> Condition {
        use Test::*;
        let test = self.pick(&[Equal, Less, LessSigned, AtLeast, GreaterSigned]);
        let left = if uniform { self.uniform(place) } else { self.source(place) };
        let right =
            if uniform || self.one_in(2) { self.uniform(place) } else { self.source(place) };
        Condition(test, left, right)
    }

    /// An offset, and an index near which its index lies. Many of them wrap within a gang.
    fn offset(&mut self, place: Place) -> (Offset, u32) {
        let origin = self.pick(&[0, 0, 0, 0x7fff_ffe8, 0x8000_0000, 0xffff_ffd0]);
        let bias = u32::wrapping_add(origin, self.pick(&[0, 0, 1, 16, 500, !0, !20]));
        let index = if self.one_in(2) { Source::GlobalIndex } else { self.source(place) };
        (
            Offset {
                index,
                step: self.pick(&[1, 1, 1, 1, 2, 3, -1, 33]),
                bias,
                signed: self.one_in(2),
            },
            origin,
        )
    }

    fn statements(&mut self, place: Place, most: u32) -> Vec<Statement> {
        (0..=most / 2 + self.below(most / 2 + 1)).map(|_| self.statement(place)).collect()
    }

    fn statement(&mut self, place: Place) -> Statement {
        use Operation::*;
        use Statement::*;
        let (to, a, b) = (self.register(), self.source(place), self.source(place));
        let test = self.condition(place, false);
        let (barriers, warps) = (self.barriers && place.together, self.warps && place.together);
        let form = Form { in_parts: self.one_in(2), disguised: self.one_in(2) };
        match self.below(53) {
            0..=5 if place.depth < 3 => self.branch(place),
            6..=9 if place.depth < 3 => self.repeat(place),
            10..=11 if place.may_break => self.pick(&[Break as fn(_) -> _, Continue])(test),
            12 if self.one_in(2) => Exit(test),
            13..=16 => {
                let (at, origin) = self.offset(place);
                Load {
                    to,
                    at,
                    origin,
                    bytes: self.pick(&[1, 2, 4, 4, 4, 8]),
                    count: self.pick(&[1, 1, 1, 2, 3, 4]),
                    form,
                }
            }
            17 => SetCursor(self.offset(place).0),
            18 => Advance(self.uniform(place)),
            19 => ReadCursor(to),
            20 | 21 => Store(self.below((OUTPUT_WORDS - REGISTERS) as u32) as usize, a),
            22 => LocalStore(a, b),
            23 => LocalLoad(to, a),
            24..=26 if barriers => Exchange { to, value: a, from: b },
            27 if barriers && self.rarities => SplitExchange { to, value: a, from: b, side: test },
            27 if barriers => CountBarrier(to, test),
            28 | 29 if warps => Shuffle { to, value: a, lane: b, butterfly: self.one_in(2) },
            30 if warps && self.rarities => SplitShuffles(to, test),
            30 if warps => Ballot(to, test),
            31 if warps => self.pick(&[SumWhere as fn(_, _, _) -> _, SumByGroup])(to, test, a),
            32 => AtomicAdd(a, b),
            33 if self.rarities => {
                if self.one_in(2) {
                    AddUnderLock(a)
                } else {
                    Recurse(to, a)
                }
            }
            34 => Select(to, test, a, b),
            35 => Gather(to, a),
            36 | 37 => StoreRecord { value: a, count: 1 + self.below(4), form },
            38 | 39 => Keep(a, form),
            40 => Recall(to, form),
            41..=43 if place.depth < 3 => self.walk_list(place),
            44 | 45 if place.depth < 3 => self.stride_by_grid(place),
            _ => {
                let operation = self
                    .pick(&[Add, Add, Sub, Mul, And, Or, Xor, Shl, Shr, ShrSigned, Min, Div, Rem]);
                Compute(to, operation, a, if self.one_in(2) { self.constant() } else { b })
            }
        }
    }

    fn branch(&mut self, place: Place) -> Statement {
        let uniform = self.one_in(3);
        let inside = Place { depth: place.depth + 1, together: place.together && uniform, ..place };
        let otherwise = if self.one_in(2) { self.statements(inside, 2) } else { Vec::new() };
        Statement::If(self.condition(place, uniform), self.statements(inside, 3), otherwise)
    }

    /// A loop that the compiler may sweep.
    fn stride_by_grid(&mut self, place: Place) -> Statement {
        let (mut statement, at, to) = (self.repeat(place), self.register(), self.register());
        if let Statement::Loop { first, .. } = &mut statement {
            let step =
                Statement::Compute(at, Operation::Add, Source::Register(at), Source::GridSize);
            first.splice(0..0, [step, Statement::Gather(to, Source::Register(at))]);
        }
        statement
    }

    /// A loop whose length and addresses are loaded. The compiler may run it lane by lane, or if it
    /// is a search, only its last lanes.
    fn walk_list(&mut self, place: Place) -> Statement {
        let (list, other) = (self.register(), self.register());
        let (depth, loops) = (place.depth + 2, place.loops + 1);
        let inside = Place { depth, loops, together: false, may_break: true };
        let follow = |to| Statement::Gather(to, Source::Register(list));
        let mut first = vec![follow(other), follow(list), follow(other), follow(list)];
        let (mut trips, mut most) = (Source::Register(list), 3);
        if self.one_in(2) {
            let found = Condition(Test::Less, Source::Register(other), Source::Constant(4096));
            first.push(Statement::Break(found));
            (trips, most) = (Source::Constant(15), 15);
        }
        let walk = Statement::Loop {
            depth: place.loops,
            trips,
            most,
            skip: None,
            first,
            second: self.statements(inside, 1),
        };
        let start = Statement::Gather(list, Source::GlobalIndex);
        Statement::If(self.condition(place, false), vec![start, walk], Vec::new())
    }

    fn repeat(&mut self, place: Place) -> Statement {
        let uniform = self.one_in(2);
        let together = place.together && uniform && !self.one_in(4);
        let inside = Place {
            depth: place.depth + 1,
            loops: place.loops + 1,
            together,
            may_break: !together,
        };
        Statement::Loop {
            depth: place.loops,
            trips: if uniform { self.uniform(place) } else { self.source(place) },
            most: 3,
            skip: (self.rarities && self.one_in(3)).then(|| self.condition(place, together)),
            first: self.statements(inside, 2),
            second: self.statements(inside, 2),
        }
    }
}
