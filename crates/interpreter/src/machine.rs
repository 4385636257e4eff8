//! Takes gangs through regions, in the order in which compiled code does.

use std::ptr::null_mut;

use gantry_simt::bytecode::{CHUNK, Edge, End};
use gantry_simt::runtime::reach::LANES;
use gantry_simt::runtime::{BlockContext, Exchange, Suspension, Trap, Wait};

use crate::gang::{Gang, Line, Scratch, Taker, Trapped};
use crate::program::Program;
use crate::step::taker;

/// The work between two pulses.
const BEAT: u64 = 1 << 14;

/// What runs one block at a time. Between calls, it holds nothing of that block's.
#[derive(Default)]
pub struct Machine {
    /// That of the program whose takers these are, and whose constants are in the registers.
    serial: Option<u64>,
    takers: Vec<Taker>,
    registers: Vec<Line>,
    scratch: Box<Scratch>,
    /// In lockstep, each gang's lanes that wait for the next stage, and then for each region of
    /// the current one.
    waiting: Vec<u64>,
    /// What has not been told to a pulse yet.
    work: u64,
}

/// What a machine is to run.
pub struct Run<'a> {
    /// The kernel.
    pub program: &'a Program,
    /// As compiled code takes it.
    pub block: *mut BlockContext,
    /// A rehearsal only shows how much work a block is. It writes nothing but the block's shared
    /// and local memory, asks for no service and reports to no check.
    pub is_rehearsal: bool,
    /// Told of the work done, every few dozen microseconds. The unit is one simple step of one
    /// gang. It may leave by a long jump.
    pub pulse: &'a dyn Fn(u64),
}

/// Lanes by the block that they wait for, with the earliest block last.
struct Queue {
    entries: [(u32, u64); LANES],
    length: usize,
}

impl Default for Queue {
    fn default() -> Self {
        Self { entries: [(0, 0); LANES], length: 0 }
    }
}

impl Queue {
    #[inline(always)]
    fn add(&mut self, block: u32, lanes: u64) {
        if self.entries[..self.length].last().is_none_or(|earliest| block < earliest.0) {
            self.entries[self.length] = (block, lanes);
            return self.length += 1;
        }
        let later = self.entries[..self.length].iter().rposition(|entry| entry.0 >= block);
        if let Some(entry) = later.map(|at| &mut self.entries[at]).filter(|it| it.0 == block) {
            return entry.1 |= lanes;
        }
        let mut entry = (block, lanes);
        self.length += 1;
        for place in &mut self.entries[later.map_or(0, |at| at + 1)..self.length] {
            entry = std::mem::replace(place, entry);
        }
    }

    fn take(&mut self) -> Option<(u32, u64)> {
        self.length = self.length.checked_sub(1)?;
        Some(self.entries[self.length])
    }
}

/// One call of a machine.
struct Runner<'a> {
    gang: Gang<'a>,
    takers: &'a [Taker],
    queue: Queue,
    work: &'a mut u64,
    pulse: &'a dyn Fn(u64),
}

impl Machine {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.registers[..]) + size_of_val(&self.takers[..])
    }

    /// The work that no pulse has been told of, and now none will be.
    pub fn take_work(&mut self) -> u64 {
        std::mem::take(&mut self.work)
    }

    /// As [`RunBlock`](gantry_simt::runtime::RunBlock).
    ///
    /// # Safety
    /// Compiled code of the program's layout could be called with the block's context.
    pub unsafe fn run_block(&mut self, run: Run<'_>) {
        // SAFETY: as the caller promises.
        let (mut runner, waiting) = unsafe { self.runner(run, null_mut()) };
        let _ = runner.in_lockstep(waiting);
    }

    /// As [`Resume`](gantry_simt::runtime::Resume).
    ///
    /// # Safety
    /// Compiled code of the program's layout could be called with the same.
    pub unsafe fn resume(
        &mut self,
        run: Run<'_>,
        [warp, point, lanes]: [u32; 3],
        exchange: *mut Exchange,
        out: *mut Suspension,
    ) -> u32 {
        // SAFETY: as the caller promises.
        let (mut runner, _) = unsafe { self.runner(run, exchange) };
        runner.gang.move_to(warp);
        let (mut count, mut next) = (0, Some(point));
        while let Some(point) = next.take() {
            let suspend = |point, wait, offset, lanes: u64| match (wait, lanes as u32) {
                // A whole warp has nobody to wait for.
                (Wait::Nothing | Wait::Warp(_), u32::MAX) => next = Some(point),
                (_, lanes) => {
                    // SAFETY: there is room for one from each block of the region.
                    unsafe { out.add(count).write(Suspension { lanes, point, wait, offset }) };
                    count += 1;
                }
            };
            if runner.region(point, lanes.into(), suspend).is_err() {
                return 0;
            }
        }
        count as u32
    }

    /// # Safety
    /// Compiled code could be called with the context and the exchange.
    unsafe fn runner<'a>(
        &'a mut self,
        Run { program, block, is_rehearsal, pulse }: Run<'a>,
        exchange: *mut Exchange,
    ) -> (Runner<'a>, &'a mut Vec<u64>) {
        let is_new = self.serial.take() != Some(program.serial);
        let lines =
            program.code.registers as usize * program.chunks * 8 * CHUNK / size_of::<Line>();
        if self.registers.len() < lines {
            self.registers.resize(lines, Line::default());
        }
        let (registers, scratch) = (&mut self.registers[..], &mut *self.scratch);
        // SAFETY: as the caller promises, and there is room for every register.
        let gang = unsafe { Gang::new(program, block, exchange, registers, scratch, is_rehearsal) };
        if is_new {
            program.code.constants.iter().for_each(|&(to, bits)| gang.fill(to, bits));
            self.takers.clear();
            self.takers.extend(program.code.steps.iter().map(taker));
        }
        self.serial = Some(program.serial);
        (
            Runner {
                gang,
                takers: &self.takers,
                queue: Queue::default(),
                work: &mut self.work,
                pulse,
            },
            &mut self.waiting,
        )
    }
}

impl Runner<'_> {
    fn in_lockstep(&mut self, waiting: &mut Vec<u64>) -> Result<(), Trapped> {
        let (program, gangs) = (self.gang.program, self.gang.count() as usize);
        waiting.clear();
        waiting.extend((0..gangs as u32).map(|number| self.gang.move_to(number)));
        let mut next = Some(0);
        while let Some(stage) = next.take() {
            let regions = &program.stages[stage as usize];
            waiting.resize(gangs * regions.len(), 0);
            let mut agree = true;
            for (place, &region) in regions.iter().enumerate() {
                // The first region's place is that of the lanes that wait for the next stage.
                while waiting[place * gangs..][..gangs].iter().any(|&lanes| lanes != 0) {
                    for number in 0..gangs {
                        let lanes = std::mem::take(&mut waiting[place * gangs + number]);
                        if lanes == 0 {
                            continue;
                        }
                        self.gang.move_to(number as u32);
                        self.region(region, lanes, |point, _, _, lanes| {
                            let place = regions.binary_search(&point).unwrap_or(0);
                            agree &= place > 0 || *next.get_or_insert(point) == point;
                            waiting[place * gangs + number] |= lanes;
                        })?;
                    }
                    if place == 0 {
                        break;
                    }
                }
            }
            if !agree {
                return Err(self.gang.trap(Trap::DivergentBarrier, program.code.offset));
            }
        }
        Ok(())
    }

    /// Runs `lanes` until each has exited, or has been told to `suspend`.
    fn region(
        &mut self,
        region: u32,
        lanes: u64,
        mut suspend: impl FnMut(u32, Wait, u32, u64),
    ) -> Result<(), Trapped> {
        let program = self.gang.program;
        self.queue.add(program.code.regions[region as usize].entry, lanes);
        while let Some((number, lanes)) = self.queue.take() {
            let block = &program.code.blocks[number as usize];
            self.gang.run(self.takers, block.steps, lanes)?;
            match block.end {
                End::Jump(edge) => self.follow(edge, lanes)?,
                End::Branch(condition, [yes, no]) => {
                    let taken = self.gang.holds(condition);
                    self.follow(yes, taken)?;
                    self.follow(no, lanes & !taken)?;
                }
                End::Suspend { point, wait, offset } => suspend(point, wait, offset, lanes),
                End::Exit => {}
                End::Trap(trap, offset) => return Err(self.gang.trap(trap, offset)),
            }
            *self.work += program.work[number as usize];
            if *self.work >= BEAT {
                (self.pulse)(std::mem::take(self.work));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn follow(&mut self, edge: Edge, lanes: u64) -> Result<(), Trapped> {
        if lanes != 0 {
            self.gang.run(self.takers, edge.steps, lanes)?;
            self.queue.add(edge.to, lanes);
        }
        Ok(())
    }
}
