//! Plans, which are made empty and then given a problem once.

use std::sync::Mutex;

use gantry_library::{
    Address, Binding, Cause, Handle, Handles, Out, Result, Stream, check_not_captured, refuse,
};
use rustfft::FftDirection;

use crate::problem::{Formats, Problem};
use crate::transform::transform;

static PLANS: Handles<Mutex<State>> = Handles::new("cuFFT plan");

#[derive(Clone)]
struct State {
    binding: Binding,
    problem: Option<Problem>,
    /// Whether cuFFT would have allocated a work area for it.
    owns_area: bool,
}

/// A `cufftHandle`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Plan(u32);

/// cuFFT loads kernels and tables as it plans.
pub fn check_may_plan() -> Result {
    check_not_captured().map_err(|failure| failure.with_cause(Cause::Internal))
}

pub fn create(plan: Out<Plan>, problem: Option<Problem>) -> Result {
    plan.set("plan", Plan(0))?;
    problem.iter().try_for_each(|_| check_may_plan())?;
    let state = State { binding: Binding::new()?, problem, owns_area: true };
    plan.set("plan", Plan(PLANS.add(Mutex::new(state)).0 as u32))
}

impl Plan {
    fn handle(self) -> Handle {
        Handle(self.0 as usize)
    }

    pub fn check(self) -> Result {
        PLANS.get(self.handle()).map(drop)
    }

    pub fn destroy(self) -> Result {
        PLANS.remove(self.handle()).map(drop)
    }

    pub fn set_stream(self, stream: Stream) -> Result {
        PLANS.with(self.handle(), |it| it.binding.stream = stream)
    }

    pub fn set_allocates(self, allocates: bool) -> Result {
        PLANS.with(self.handle(), |it| it.owns_area = allocates)
    }

    /// cuFFT frees the one that it allocated.
    pub fn set_work_area(self) -> Result {
        let frees = |it: &mut State| it.problem.is_some() && std::mem::take(&mut it.owns_area);
        if PLANS.with(self.handle(), frees)? { check_may_plan() } else { Ok(()) }
    }

    pub fn make(self, problem: Problem, work_size: Out<usize>) -> Result {
        check_may_plan()?;
        PLANS.with(self.handle(), |it| {
            if it.problem.is_some() {
                refuse!(Cause::InvalidHandle, "the plan has been made already");
            }
            it.problem = Some(problem);
            work_size.offer("workSize", 0)
        })?
    }

    /// `formats` are those in the function's name, if it has any.
    pub fn execute(self, formats: Option<Formats>, at: [Address; 2], direction: i32) -> Result {
        let State { binding, problem: Some(problem), .. } =
            PLANS.with(self.handle(), |it| it.clone())?
        else {
            refuse!(Cause::InvalidHandle, "the plan has not been made");
        };
        let [from, to] = problem.formats;
        if formats.is_some_and(|it| it != problem.formats) {
            refuse!("the plan transforms {from} to {to}, and this function does not");
        }
        let alignment = 2 * from.real().bytes() as u64;
        for (name, address) in ["idata", "odata"].into_iter().zip(at) {
            if address.is_null() || !address.0.is_multiple_of(alignment) {
                refuse!(
                    "`{name}` is {address:?}, and must be memory that is aligned to {alignment}"
                );
            }
        }
        let direction = match (from.is_complex(), to.is_complex(), direction) {
            (false, ..) | (_, true, -1) => FftDirection::Forward,
            (_, false, _) | (.., 1) => FftDirection::Inverse,
            _ => refuse!("`direction` is {direction}, and must be -1 or 1"),
        };
        binding.checked()?.stream.submit(move |run| transform(run, &problem, at, direction))
    }
}
