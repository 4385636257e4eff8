//! The functions of `libcufft.so`. No plan needs a work area.

use gantry_library::{Address, In, Out, Result, Stream, exports, refuse};

use crate::plan::{Plan, check_may_plan, create};
use crate::problem::{Problem, extended, typed};
use crate::status::CUFFT;

/// The releases that come with CUDA 13.0 and 12.9.
const VERSION_12: [i32; 3] = [12, 0, 0];
const VERSION_11: [i32; 3] = [11, 4, 1];

fn joined([major, minor, patch]: [i32; 3]) -> i32 {
    major * 1000 + minor * 100 + patch
}

fn part(version: [i32; 3], property: i32, value: Out<i32>) -> Result {
    match version.get(property as usize) {
        Some(&part) => value.set("value", part),
        None => refuse!("there is no property {property}"),
    }
}

fn estimate(_valid: Problem, work_size: Out<usize>) -> Result {
    check_may_plan().and_then(|()| work_size.set("workSize", 0))
}

exports! {
    CUFFT, "cufft11";
    cufftGetVersion(version: Out<i32>) => version.set("version", joined(VERSION_11));
    cufftGetProperty(property: i32, value: Out<i32>) => part(VERSION_11, property, value);
}

exports! {
    CUFFT, "cufft";
    cufftGetVersion(version: Out<i32>) => version.set("version", joined(VERSION_12));
    cufftGetProperty(property: i32, value: Out<i32>) => part(VERSION_12, property, value);
    cufftCreate(plan: Out<Plan>) => create(plan, None);
    cufftDestroy(plan: Plan) => plan.destroy();
    cufftSetStream(plan: Plan, stream: Stream) => plan.set_stream(stream);
    cufftSetAutoAllocation(plan: Plan, allocates: i32) => plan.set_allocates(allocates != 0);
    cufftSetWorkArea(plan: Plan, _area: Address) => plan.set_work_area();
    cufftGetSize(plan: Plan, work: Out<usize>) => plan.check().and_then(|()| work.set("workSize", 0));

    cufftPlan1d(plan: Out<Plan>, nx: i32, kind: i32, batch: i32)
        => create(plan, Some(Problem::basic(typed(kind)?, &[nx], batch)?));
    cufftEstimate1d(nx: i32, kind: i32, batch: i32, work: Out<usize>)
        => estimate(Problem::basic(typed(kind)?, &[nx], batch)?, work);
    cufftMakePlan1d(plan: Plan, nx: i32, kind: i32, batch: i32, work: Out<usize>)
        => plan.make(Problem::basic(typed(kind)?, &[nx], batch)?, work);
    cufftGetSize1d(_plan: Plan, nx: i32, kind: i32, batch: i32, work: Out<usize>)
        => estimate(Problem::basic(typed(kind)?, &[nx], batch)?, work);

    cufftPlan2d(plan: Out<Plan>, nx: i32, ny: i32, kind: i32)
        => create(plan, Some(Problem::basic(typed(kind)?, &[nx, ny], 1)?));
    cufftEstimate2d(nx: i32, ny: i32, kind: i32, work: Out<usize>)
        => estimate(Problem::basic(typed(kind)?, &[nx, ny], 1)?, work);
    cufftMakePlan2d(plan: Plan, nx: i32, ny: i32, kind: i32, work: Out<usize>)
        => plan.make(Problem::basic(typed(kind)?, &[nx, ny], 1)?, work);
    cufftGetSize2d(_plan: Plan, nx: i32, ny: i32, kind: i32, work: Out<usize>)
        => estimate(Problem::basic(typed(kind)?, &[nx, ny], 1)?, work);

    cufftPlan3d(plan: Out<Plan>, nx: i32, ny: i32, nz: i32, kind: i32)
        => create(plan, Some(Problem::basic(typed(kind)?, &[nx, ny, nz], 1)?));
    cufftEstimate3d(nx: i32, ny: i32, nz: i32, kind: i32, work: Out<usize>)
        => estimate(Problem::basic(typed(kind)?, &[nx, ny, nz], 1)?, work);
    cufftMakePlan3d(plan: Plan, nx: i32, ny: i32, nz: i32, kind: i32, work: Out<usize>)
        => plan.make(Problem::basic(typed(kind)?, &[nx, ny, nz], 1)?, work);
    cufftGetSize3d(_plan: Plan, nx: i32, ny: i32, nz: i32, kind: i32, work: Out<usize>)
        => estimate(Problem::basic(typed(kind)?, &[nx, ny, nz], 1)?, work);

    cufftPlanMany(
        plan: Out<Plan>, rank: i32, n: In<i32>, inembed: In<i32>, istride: i32, idist: i32, onembed: In<i32>,
        ostride: i32, odist: i32, kind: i32, batch: i32,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        create(plan, Some(Problem::many(typed(kind)?, (rank, n), sides, batch)?))
    };
    cufftEstimateMany(
        rank: i32, n: In<i32>, inembed: In<i32>, istride: i32, idist: i32, onembed: In<i32>, ostride: i32, odist: i32,
        kind: i32, batch: i32, work: Out<usize>,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        estimate(Problem::many(typed(kind)?, (rank, n), sides, batch)?, work)
    };
    cufftMakePlanMany(
        plan: Plan, rank: i32, n: In<i32>, inembed: In<i32>, istride: i32, idist: i32, onembed: In<i32>, ostride: i32,
        odist: i32, kind: i32, batch: i32, work: Out<usize>,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        plan.make(Problem::many(typed(kind)?, (rank, n), sides, batch)?, work)
    };
    cufftGetSizeMany(
        _plan: Plan, rank: i32, n: In<i32>, inembed: In<i32>, istride: i32, idist: i32, onembed: In<i32>,
        ostride: i32, odist: i32, kind: i32, batch: i32, work: Out<usize>,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        estimate(Problem::many(typed(kind)?, (rank, n), sides, batch)?, work)
    };
    cufftMakePlanMany64(
        plan: Plan, rank: i32, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64, onembed: In<i64>, ostride: i64,
        odist: i64, kind: i32, batch: i64, work: Out<usize>,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        plan.make(Problem::many(typed(kind)?, (rank, n), sides, batch)?, work)
    };
    cufftGetSizeMany64(
        _plan: Plan, rank: i32, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64, onembed: In<i64>,
        ostride: i64, odist: i64, kind: i32, batch: i64, work: Out<usize>,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        estimate(Problem::many(typed(kind)?, (rank, n), sides, batch)?, work)
    };
    cufftXtMakePlanMany(
        plan: Plan, rank: i32, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64, from: i32, onembed: In<i64>,
        ostride: i64, odist: i64, to: i32, batch: i64, work: Out<usize>, within: i32,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        plan.make(Problem::many(extended(from, to, within)?, (rank, n), sides, batch)?, work)
    };
    cufftXtGetSizeMany(
        _plan: Plan, rank: i32, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64, from: i32, onembed: In<i64>,
        ostride: i64, odist: i64, to: i32, batch: i64, work: Out<usize>, within: i32,
    ) => {
        let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
        estimate(Problem::many(extended(from, to, within)?, (rank, n), sides, batch)?, work)
    };

    cufftExecC2C(plan: Plan, idata: Address, odata: Address, direction: i32)
        => plan.execute(Some(typed(0x29)?), [idata, odata], direction);
    cufftExecR2C(plan: Plan, idata: Address, odata: Address) => plan.execute(Some(typed(0x2A)?), [idata, odata], 0);
    cufftExecC2R(plan: Plan, idata: Address, odata: Address) => plan.execute(Some(typed(0x2C)?), [idata, odata], 0);
    cufftExecZ2Z(plan: Plan, idata: Address, odata: Address, direction: i32)
        => plan.execute(Some(typed(0x69)?), [idata, odata], direction);
    cufftExecD2Z(plan: Plan, idata: Address, odata: Address) => plan.execute(Some(typed(0x6A)?), [idata, odata], 0);
    cufftExecZ2D(plan: Plan, idata: Address, odata: Address) => plan.execute(Some(typed(0x6C)?), [idata, odata], 0);
    cufftXtExec(plan: Plan, input: Address, output: Address, direction: i32)
        => plan.execute(None, [input, output], direction);
}
