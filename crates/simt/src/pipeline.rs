//! The order of the passes.

use std::ops::Range;

use gantry_ptx::Module;

use crate::analysis::Order;
use crate::error::Error;
use crate::gang::Gangs;
use crate::inspect::{Form, Passes, verify};
use crate::ir::Function;
use crate::limits;
use crate::lower::{self, MAX_LOCAL_BYTES, Program};
use crate::options::{BlockShape, Isa, Options, Trust};
use crate::passes::instrument::check;
use crate::passes::normalize::*;
use crate::passes::optimize::{
    branches, interleave, joins, prefetch, products, ranges, renumber, reroll, shortcuts, signs,
    simplify, strips, textures, thread_index, tiles, unroll, whole_gangs, whole_trips,
};
use crate::runtime::check::{Checks, Site};
use crate::runtime::service::asynchronous::Request;
use crate::runtime::strips::Axis;
use crate::runtime::{AREA_ALIGN, Layout, Symbol, WARP, count};
use crate::schedule::{Scheduled, join_records, schedule, take_loops_by_lane};

/// The memory that a kernel uses.
pub struct Memory {
    pub static_shared_bytes: u32,
    pub reserved_shared: Range<u32>,
    pub local_bytes: u32,
    pub stacked: Vec<String>,
    pub symbols: Vec<Symbol>,
    pub requests: Vec<Request>,
    pub checks: Option<Checks>,
    pub counted: Vec<count::Site>,
}

impl Memory {
    /// The access that a counted site measures.
    pub fn measured(&self, site: u32) -> count::Access {
        match self.counted[site as usize].subject {
            count::Subject::Access(access) => access,
            _ => unreachable!("only accesses are measured"),
        }
    }

    pub fn check_sites(&self) -> &[Site] {
        self.checks.as_ref().map_or(&[], |checks| &checks.sites)
    }

    /// The part of a layout that is the same however the kernel is run.
    pub fn into_layout(self, kernel: &Scheduled, order: &Order) -> Layout {
        Layout {
            schedule: kernel.schedule(order),
            may_poll: kernel.polls(),
            gang_width: kernel.gangs.width,
            gangs_follow_rows: kernel.gangs.follow_rows,
            static_shared_bytes: self.static_shared_bytes,
            reserved_shared: self.reserved_shared,
            local_bytes: self.local_bytes,
            stacked: self.stacked,
            symbols: self.symbols,
            requests: self.requests,
            checks: self.checks,
            counted: self.counted,
            state_bytes: 0,
            carried_bytes: 0,
            pauses: None,
            strips: kernel.strips,
            bounds_hints: false,
            gathers: Vec::new(),
            matrix_instructions: Vec::new(),
            pointers: Vec::new(),
            apart: kernel.apart.clone(),
            counters: None,
            sites: Vec::new(),
        }
    }
}

/// What a kernel is prepared for. Both get the same gangs, regions and order of blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consumer {
    Llvm,
    Interpreter,
}

/// Brings a kernel as far as code generation.
pub fn prepare(
    module: &Module,
    kernel: usize,
    options: &Options,
    consumer: Consumer,
    passes: &mut Passes<'_>,
) -> Result<(Scheduled, Memory), Error> {
    let span = module.functions[kernel].span;
    let mut program = lower::lower(module, kernel, options).map_err(|mut all| all.remove(0))?;
    limits::size(&program.function, span)?;
    limits::call_depth(&program, span)?;
    passes.ran("lower", &program.function);
    let too_large = || {
        Error::over_limit(
            format!("a thread needs over {MAX_LOCAL_BYTES} bytes of local memory"),
            span,
        )
    };
    let stacked = frames::take_from_gpu(&mut program, &options.frame_bytes);
    let mut local = frames::run(&mut program, options.stack_bytes).ok_or_else(too_large)?;
    passes.ran("frames", &program.function);
    let own_bytes = local.bytes;
    // A gap keeps an overrun out of what follows.
    local.bytes += if options.check && local.bytes > 0 { AREA_ALIGN as u32 } else { 0 };
    inline::run(&mut program);
    passes.ran("inline", &program.function);
    calls::run(&mut program);
    passes.ran("calls", &program.function);

    let Program {
        mut function,
        static_shared_bytes,
        reserved_shared,
        shared_variables,
        symbols,
        requests,
        counted,
        ..
    } = program;
    let f = &mut function;
    let is_asynchronous = passes
        .run("pending", f, |f| pending::run(f, &mut local, options.check))
        .ok_or_else(too_large)?;
    let local_bytes = local.bytes.next_multiple_of(local.align);
    passes.run("reducible", f, reducible::run);
    limits::loop_depth(f, span)?;
    passes.form = Form::Ssa;
    passes.run("ssa", f, ssa::construct);
    passes.run("fuse", f, fuse::run);
    passes.run("nans", f, nans::run);
    // The first run leaves far less to clean up. The second finds the handles that that uncovers.
    let has_textures = options.optimize && options.textures[0].is_some();
    for _ in 0..=usize::from(has_textures) {
        if has_textures {
            passes.run("textures", f, |f| textures::run(f, &options.textures));
        }
        clean_up(f, options, passes);
        passes.run("renumber", f, renumber::run);
    }
    let (block, axis) = choose_strips(f, options, consumer, passes);
    let options = &Options { block, ..*options };
    if options.optimize && passes.run("signs", f, |f| signs::run(f, options)) {
        clean_up(f, options, passes);
    }
    if options.optimize && passes.run("ranges", f, |f| ranges::run(f, options.block)) {
        clean_up(f, options, passes);
    }
    if let (true, BlockShape::Exact(size)) = (options.optimize, options.block) {
        passes.run("thread_index", f, |f| thread_index::run(f, size));
    }
    if passes.run("phases", f, |f| phases::run(f, options.check)) {
        clean_up(f, options, passes);
    }
    if options.optimize {
        passes.run("products", f, |f| products::run(f, options.check));
    }
    if options.isa != Isa::Avx512 {
        passes.run("directed_fma", f, directed_fma::run);
    }
    if options.check && passes.run("choices", f, branches::run_for_checks) {
        clean_up(f, options, passes);
    }
    let instrument =
        |f: &mut Function| check::run(f, &module.source, &requests, options.cluster.is_some());
    let sites = options.check.then(|| passes.run("check", f, instrument));
    if own_bytes > 0 && !options.check {
        passes.run("local_bounds", f, |f| local_bounds::run(f, local_bytes, options));
    }
    passes.run("addresses", f, |f| addresses::run(f, local_bytes, !options.check));
    clean_up(f, options, passes);
    if options.optimize {
        passes.run("joins", f, joins::run);
    }
    passes.run("loop_form", f, loop_form::run);
    if options.optimize && !options.check && passes.run("unroll", f, unroll::run) {
        clean_up(f, options, passes);
        passes.run("joins", f, joins::run);
        passes.run("loop_form", f, loop_form::run);
    }
    let warps = Gangs::warps(options.block).scope();
    let may_reroll = options.optimize && !options.check;
    if may_reroll && passes.run("remainders", f, |f| reroll::restore_remainders(f, &warps)) {
        clean_up(f, options, passes);
        passes.run("loop_form", f, loop_form::run);
    }
    if may_reroll && passes.run("reroll", f, |f| reroll::run(f, &warps)) {
        clean_up(f, options, passes);
        passes.run("loop_form", f, loop_form::run);
    }
    if let (true, BlockShape::Exact(size)) = (may_reroll, options.block) {
        // Each run takes the innermost loops, and a tile has up to three dimensions.
        for _ in 0..3 {
            if !passes.run("tiles", f, |f| tiles::run(f, size)) {
                break;
            }
            clean_up(f, options, passes);
            passes.run("joins", f, joins::run);
            passes.run("loop_form", f, loop_form::run);
        }
    }
    if options.optimize {
        passes.run("prefetch", f, |f| prefetch::run(f, options.block));
    }
    // In a wider gang, one warp's wait would land another's copies too.
    let gang_width = options.gang_width.or(is_asynchronous.then_some(WARP as u32));
    let may_copy = consumer == Consumer::Llvm && options.optimize && !options.check;
    let mut scheduled =
        schedule(function, span.start, &Options { gang_width, ..*options }, may_copy, passes);
    scheduled.strips = axis;
    let (f, scope) = (&mut scheduled.function, scheduled.gangs.scope());
    match consumer {
        Consumer::Llvm if options.optimize => take_loops_by_lane(f, &scope, options, passes),
        Consumer::Llvm => {}
        Consumer::Interpreter => passes.run("portable", f, portable::run),
    }
    if options.optimize {
        let may_assume = options.trust == Trust::Separation && !options.check;
        scheduled.apart = join_records(f, &scope, may_assume, passes);
    }
    if may_copy && !options.debug {
        let may_copy_tiles = options.trust > Trust::Nothing && options.cluster.is_none();
        let copying = match may_copy_tiles {
            true => scheduled.copy_tiles(static_shared_bytes, passes),
            false => Vec::new(),
        };
        let are_mostly_full = scheduled.gangs.are_full() || scheduled.gangs.strip().is_some();
        let (f, regions) = (&mut scheduled.function, &scheduled.regions);
        // The test that ends a region early must stay where it is.
        let free = || (0..regions.len()).filter(|&it| regions[it].busy.is_none());
        if are_mostly_full && (scheduled.lockstep || regions.len() == 1) {
            let regions = free().filter(|&it| !regions[it].is_swept(it) && !copying.contains(&it));
            passes.run("whole_gangs", f, |f| whole_gangs::run(f, scheduled.gangs, regions));
        }
        passes.run("whole_trips", f, |f| whole_trips::run(f, &scope));
        passes.run("shortcuts", f, |f| shortcuts::run(f, scheduled.gangs, free()));
        scheduled.keep_memos(passes);
    }
    if may_copy && options.isa == Isa::Avx512 {
        let f = &mut scheduled.function;
        passes.run("interleave", f, |f| interleave::run(f, &scope, options.tuning));
    }

    verify(&scheduled.function, Form::Final).map_err(|problem| {
        Error::unsupported(
            format!("gantry's compiler has a bug that this kernel shows: {problem}"),
            span,
        )
    })?;
    let checks = sites.map(|(sites, written)| Checks {
        sites: if scheduled.passes_barriers_together(&sites) {
            check::none_late(sites)
        } else {
            sites
        },
        written,
        shared: shared_variables,
        local_bytes: own_bytes,
        polls: scheduled.polls(),
    });
    Ok((
        scheduled,
        Memory {
            static_shared_bytes,
            reserved_shared,
            local_bytes,
            stacked,
            symbols,
            requests,
            checks,
            counted,
        },
    ))
}

/// Returns the shape that the later passes are to take the blocks for, and what the strips of compiled
/// code would run along.
fn choose_strips(
    f: &mut Function,
    options: &Options,
    consumer: Consumer,
    passes: &mut Passes<'_>,
) -> (BlockShape, Option<Axis>) {
    let BlockShape::Strip(size) = options.block else { return (options.block, None) };
    let is_plain = options.optimize && !options.check && !options.debug;
    let may_join = is_plain && options.cluster.is_none() && options.trust > Trust::Nothing;
    match may_join.then(|| strips::convert(f, size)).flatten() {
        Some((in_strips, axis)) if consumer == Consumer::Llvm => {
            passes.run("strips", f, |f| *f = in_strips);
            (BlockShape::Strip(axis.first(size)), Some(axis))
        }
        in_strips => (BlockShape::Exact(size), in_strips.map(|it| it.1)),
    }
}

fn clean_up(f: &mut Function, options: &Options, passes: &mut Passes<'_>) {
    match options.optimize {
        true => passes.run("simplify", f, simplify::run),
        false => passes.run("dead_code", f, dead_code::run),
    }
}
