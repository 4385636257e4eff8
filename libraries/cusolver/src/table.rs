//! The functions of `libcusolver.so`. A row leaves out the last parameters where it does not use them.

use std::sync::Mutex;

use gantry_dense::Format::{I32, I64};
use gantry_dense::{C32, C64, Layout, Scalar};
use gantry_library::{
    Address, Binding, Cause, Handle, Handles, Out, Result, Run, Stream, check_not_captured,
    exports, refuse, unsupported,
};

use crate::arguments::{HANDLES, all_typed, check_real, flag, matrix, size, some, submit};
use crate::factors;
use crate::spectra::{self, Svd};
use crate::status::CUSOLVER;

/// The releases that come with CUDA 13.0 and 12.9.
const VERSION_12: [i32; 3] = [12, 0, 4];
const VERSION_11: [i32; 3] = [11, 7, 5];

/// They choose among algorithms, or loosen one. Results here are always sorted and converged.
static OPTIONS: Handles<()> = Handles::new("set of cuSOLVER options");

fn joined([major, minor, patch]: [i32; 3]) -> i32 {
    major * 1000 + minor * 100 + patch
}

fn part(version: [i32; 3], property: i32, value: Out<i32>) -> Result {
    match version.get(property as usize) {
        Some(&part) => value.set("value", part),
        None => refuse!("there is no property {property}"),
    }
}

/// The elements of workspace that every routine asks for.
const LWORK: i32 = 256;

fn work(handle: Handle, lwork: Out<i32>) -> Result {
    HANDLES.get(handle).and_then(|_| lwork.set("lwork", LWORK))
}

fn bytes(handle: Handle, device: Out<usize>, host: Out<usize>) -> Result {
    HANDLES.get(handle)?;
    device.set("workspaceInBytesOnDevice", LWORK as usize)?;
    host.set("workspaceInBytesOnHost", 0)
}

/// No routine needs its workspace here. Each overwrites it all the same, as a GPU's would, so that
/// one that is missing, short or in use elsewhere shows.
fn lent<T>(handle: Handle, work: Address, count: i64) -> Result<Handle> {
    if count < LWORK.into() {
        refuse!("the workspace has {count} elements, and `_bufferSize` asks for {LWORK}");
    }
    let spoil = move |run: Run<'_>, _| {
        run.write::<u8>("workspace", work, LWORK as usize * size_of::<T>())?.fill(0xff);
        Ok(0)
    };
    submit(handle, (Address(0), 1), spoil).map(|()| handle)
}

/// As [`lent`], for the routines whose originals wait for the device on their way.
fn lent_to_wait<T>(handle: Handle, work: Address, count: i64) -> Result<Handle> {
    check_not_captured().map_err(|failure| failure.with_cause(Cause::Internal))?;
    lent::<T>(handle, work, count)
}

fn named<T: Scalar>(
    name: &'static str,
    size: [i32; 2],
    address: Address,
    leading: i32,
) -> Result<Layout> {
    matrix(name, T::FORMAT, size, address, leading)
}

exports! {
    CUSOLVER, "cusolver11";
    cusolverGetVersion(version: Out<i32>) => version.set("version", joined(VERSION_11));
    cusolverGetProperty(property: i32, value: Out<i32>) => part(VERSION_11, property, value);
}

exports! {
    CUSOLVER, "cusolver";
    cusolverGetVersion(version: Out<i32>) => version.set("version", joined(VERSION_12));
    cusolverGetProperty(property: i32, value: Out<i32>) => part(VERSION_12, property, value);
    cusolverDnCreate(handle: Out<Handle>) => handle.set("handle", HANDLES.add(Mutex::new(Binding::new()?)));
    cusolverDnDestroy(handle: Handle) => HANDLES.remove(handle).map(drop);
    cusolverDnSetStream(handle: Handle, stream: Stream) => HANDLES.with(handle, |it| it.stream = stream);
    cusolverDnGetStream(handle: Handle, stream: Out<Stream>) => stream.set("streamId", HANDLES.with(handle, |it| it.stream)?);
    [cusolverDnCreateParams: (), cusolverDnCreateSyevjInfo: (), cusolverDnCreateGesvdjInfo: ()] (options: Out<Handle>)
        => options.set("options", OPTIONS.add(()));
    [cusolverDnDestroyParams: (), cusolverDnDestroySyevjInfo: (), cusolverDnDestroyGesvdjInfo: ()] (options: Handle)
        => OPTIONS.remove(options).map(drop);
    [
        cusolverDnSetAdvOptions: (), cusolverDnXsyevjSetTolerance: (), cusolverDnXsyevjSetMaxSweeps: (),
        cusolverDnXsyevjSetSortEig: (), cusolverDnXgesvdjSetTolerance: (), cusolverDnXgesvdjSetMaxSweeps: (),
        cusolverDnXgesvdjSetSortEig: (),
    ] (options: Handle) => OPTIONS.get(options).map(drop);

    [
        cusolverDnSgetrf_bufferSize: f32, cusolverDnDgetrf_bufferSize: f64, cusolverDnCgetrf_bufferSize: C32,
        cusolverDnZgetrf_bufferSize: C64,
    ] (handle: Handle, _m: i32, _n: i32, _A: Address, _lda: i32, lwork: Out<i32>) => work(handle, lwork);
    [cusolverDnSgetrf: f32, cusolverDnDgetrf: f64, cusolverDnCgetrf: C32, cusolverDnZgetrf: C64] (
        handle: Handle, m: i32, n: i32, A: Address, lda: i32, work: Address, ipiv: Address, info: Address,
    ) => factors::getrf(lent::<T>(handle, work, LWORK.into())?, named::<T>("A", [m, n], A, lda)?, (ipiv, I32), info);
    cusolverDnXgetrf_bufferSize(
        handle: Handle, _params: Handle, _m: i64, _n: i64, _dataTypeA: i32, _A: Address, _lda: i64, _compute: i32,
        device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXgetrf(
        handle: Handle, _params: Handle, m: i64, n: i64, dataTypeA: i32, A: Address, lda: i64, ipiv: Address,
        compute: i32, bufferOnDevice: Address, device: usize, _bufferOnHost: Address, _host: usize, info: Address,
    ) => {
        let a = matrix("A", all_typed([dataTypeA, compute])?, [m, n], A, lda)?;
        factors::getrf(lent::<u8>(handle, bufferOnDevice, device as i64)?, a, (ipiv, I64), info)
    };

    [cusolverDnSgetrs: f32, cusolverDnDgetrs: f64, cusolverDnCgetrs: C32, cusolverDnZgetrs: C64] (
        handle: Handle, trans: i32, n: i32, nrhs: i32, A: Address, lda: i32, ipiv: Address, B: Address, ldb: i32,
        info: Address,
    ) => {
        let both = [named::<T>("A", [n, n], A, lda)?, named::<T>("B", [n, nrhs], B, ldb)?];
        factors::getrs(handle, trans, both, (ipiv, I32), info)
    };
    cusolverDnXgetrs(
        handle: Handle, _params: Handle, trans: i32, n: i64, nrhs: i64, dataTypeA: i32, A: Address, lda: i64,
        ipiv: Address, dataTypeB: i32, B: Address, ldb: i64, info: Address,
    ) => {
        let format = all_typed([dataTypeA, dataTypeB])?;
        let both = [matrix("A", format, [n, n], A, lda)?, matrix("B", format, [n, nrhs], B, ldb)?];
        factors::getrs(handle, trans, both, (ipiv, I64), info)
    };

    [
        cusolverDnSpotrf_bufferSize: f32, cusolverDnDpotrf_bufferSize: f64, cusolverDnCpotrf_bufferSize: C32,
        cusolverDnZpotrf_bufferSize: C64,
    ] (handle: Handle, uplo: i32, _n: i32, _A: Address, _lda: i32, lwork: Out<i32>)
        => flag("uplo", uplo).and_then(|_| work(handle, lwork));
    [cusolverDnSpotrf: f32, cusolverDnDpotrf: f64, cusolverDnCpotrf: C32, cusolverDnZpotrf: C64] (
        handle: Handle, uplo: i32, n: i32, A: Address, lda: i32, work: Address, lwork: i32, info: Address,
    ) => factors::potrf(lent::<T>(handle, work, lwork.into())?, uplo, named::<T>("A", [n, n], A, lda)?, info, None);
    cusolverDnXpotrf_bufferSize(
        handle: Handle, _params: Handle, _uplo: i32, _n: i64, _dataTypeA: i32, _A: Address, _lda: i64, _compute: i32,
        device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXpotrf(
        handle: Handle, _params: Handle, uplo: i32, n: i64, dataTypeA: i32, A: Address, lda: i64, compute: i32,
        bufferOnDevice: Address, device: usize, _bufferOnHost: Address, _host: usize, info: Address,
    ) => {
        let a = matrix("A", all_typed([dataTypeA, compute])?, [n, n], A, lda)?;
        factors::potrf(lent::<u8>(handle, bufferOnDevice, device as i64)?, uplo, a, info, None)
    };

    [
        cusolverDnSpotrfBatched: f32, cusolverDnDpotrfBatched: f64, cusolverDnCpotrfBatched: C32,
        cusolverDnZpotrfBatched: C64,
    ] (handle: Handle, uplo: i32, n: i32, A: Address, lda: i32, info: Address, batch: i32)
        => factors::potrf(handle, uplo, named::<T>("A", [n, n], A, lda)?, info, Some(some(batch)?));

    [cusolverDnSpotrs: f32, cusolverDnDpotrs: f64, cusolverDnCpotrs: C32, cusolverDnZpotrs: C64] (
        handle: Handle, uplo: i32, n: i32, nrhs: i32, A: Address, lda: i32, B: Address, ldb: i32, info: Address,
    ) => {
        let both = [named::<T>("A", [n, n], A, lda)?, named::<T>("B", [n, nrhs], B, ldb)?];
        factors::potrs(handle, uplo, both, info, None)
    };
    cusolverDnXpotrs(
        handle: Handle, _params: Handle, uplo: i32, n: i64, nrhs: i64, dataTypeA: i32, A: Address, lda: i64,
        dataTypeB: i32, B: Address, ldb: i64, info: Address,
    ) => {
        let format = all_typed([dataTypeA, dataTypeB])?;
        let both = [matrix("A", format, [n, n], A, lda)?, matrix("B", format, [n, nrhs], B, ldb)?];
        factors::potrs(handle, uplo, both, info, None)
    };

    [
        cusolverDnSpotrsBatched: f32, cusolverDnDpotrsBatched: f64, cusolverDnCpotrsBatched: C32,
        cusolverDnZpotrsBatched: C64,
    ] (
        handle: Handle, uplo: i32, n: i32, nrhs: i32, A: Address, lda: i32, B: Address, ldb: i32, info: Address,
        batch: i32,
    ) => {
        let both = [named::<T>("A", [n, n], A, lda)?, named::<T>("B", [n, nrhs], B, ldb)?];
        factors::potrs(handle, uplo, both, info, Some(some(batch)?))
    };

    [
        cusolverDnSpotri_bufferSize: f32, cusolverDnDpotri_bufferSize: f64, cusolverDnCpotri_bufferSize: C32,
        cusolverDnZpotri_bufferSize: C64,
    ] (handle: Handle, _uplo: i32, _n: i32, _A: Address, _lda: i32, lwork: Out<i32>) => work(handle, lwork);
    [cusolverDnSpotri: f32, cusolverDnDpotri: f64, cusolverDnCpotri: C32, cusolverDnZpotri: C64] (
        handle: Handle, uplo: i32, n: i32, A: Address, lda: i32, work: Address, lwork: i32, info: Address,
    ) => factors::potri(lent::<T>(handle, work, lwork.into())?, uplo, named::<T>("A", [n, n], A, lda)?, info);

    [
        cusolverDnSsytrf_bufferSize: f32, cusolverDnDsytrf_bufferSize: f64, cusolverDnCsytrf_bufferSize: C32,
        cusolverDnZsytrf_bufferSize: C64,
    ] (handle: Handle, _n: i32, _A: Address, _lda: i32, lwork: Out<i32>) => work(handle, lwork);
    [cusolverDnSsytrf: f32, cusolverDnDsytrf: f64, cusolverDnCsytrf: C32, cusolverDnZsytrf: C64] (
        handle: Handle, uplo: i32, n: i32, A: Address, lda: i32, ipiv: Address, work: Address, lwork: i32,
        info: Address,
    ) => {
        let handle = lent_to_wait::<T>(handle, work, lwork.into())?;
        factors::sytrf(handle, uplo, named::<T>("A", [n, n], A, lda)?, (ipiv, I32), info)
    };
    cusolverDnXsytrs_bufferSize(
        handle: Handle, _uplo: i32, _n: i64, _nrhs: i64, _dataTypeA: i32, _A: Address, _lda: i64, _ipiv: Address,
        _dataTypeB: i32, _B: Address, _ldb: i64, device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXsytrs(
        handle: Handle, uplo: i32, n: i64, nrhs: i64, dataTypeA: i32, A: Address, lda: i64, ipiv: Address,
        dataTypeB: i32, B: Address, ldb: i64, bufferOnDevice: Address, device: usize, _bufferOnHost: Address,
        _host: usize, info: Address,
    ) => {
        let format = all_typed([dataTypeA, dataTypeB])?;
        let both = [matrix("A", format, [n, n], A, lda)?, matrix("B", format, [n, nrhs], B, ldb)?];
        factors::sytrs(lent_to_wait::<u8>(handle, bufferOnDevice, device as i64)?, uplo, both, (ipiv, I64), info)
    };

    [
        cusolverDnSgeqrf_bufferSize: f32, cusolverDnDgeqrf_bufferSize: f64, cusolverDnCgeqrf_bufferSize: C32,
        cusolverDnZgeqrf_bufferSize: C64,
    ] (handle: Handle, _m: i32, _n: i32, _A: Address, _lda: i32, lwork: Out<i32>) => work(handle, lwork);
    [cusolverDnSgeqrf: f32, cusolverDnDgeqrf: f64, cusolverDnCgeqrf: C32, cusolverDnZgeqrf: C64] (
        handle: Handle, m: i32, n: i32, A: Address, lda: i32, tau: Address, work: Address, lwork: i32, info: Address,
    ) => factors::geqrf(lent::<T>(handle, work, lwork.into())?, named::<T>("A", [m, n], A, lda)?, tau, info);
    cusolverDnXgeqrf_bufferSize(
        handle: Handle, _params: Handle, _m: i64, _n: i64, _dataTypeA: i32, _A: Address, _lda: i64, _dataTypeTau: i32,
        _tau: Address, _compute: i32, device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXgeqrf(
        handle: Handle, _params: Handle, m: i64, n: i64, dataTypeA: i32, A: Address, lda: i64, dataTypeTau: i32,
        tau: Address, compute: i32, bufferOnDevice: Address, device: usize, _bufferOnHost: Address, _host: usize,
        info: Address,
    ) => {
        let a = matrix("A", all_typed([dataTypeA, dataTypeTau, compute])?, [m, n], A, lda)?;
        factors::geqrf(lent::<u8>(handle, bufferOnDevice, device as i64)?, a, tau, info)
    };

    [
        cusolverDnSorgqr_bufferSize: f32, cusolverDnDorgqr_bufferSize: f64, cusolverDnCungqr_bufferSize: C32,
        cusolverDnZungqr_bufferSize: C64,
    ] (handle: Handle, _m: i32, _n: i32, _k: i32, _A: Address, _lda: i32, _tau: Address, lwork: Out<i32>)
        => work(handle, lwork);
    [cusolverDnSorgqr: f32, cusolverDnDorgqr: f64, cusolverDnCungqr: C32, cusolverDnZungqr: C64] (
        handle: Handle, m: i32, n: i32, k: i32, A: Address, lda: i32, tau: Address, work: Address, lwork: i32,
        info: Address,
    ) => factors::orgqr(lent::<T>(handle, work, lwork.into())?, named::<T>("A", [m, n], A, lda)?, (k, tau), info);

    [
        cusolverDnSormqr_bufferSize: f32, cusolverDnDormqr_bufferSize: f64, cusolverDnCunmqr_bufferSize: C32,
        cusolverDnZunmqr_bufferSize: C64,
    ] (
        handle: Handle, _side: i32, _trans: i32, _m: i32, _n: i32, _k: i32, _A: Address, _lda: i32, _tau: Address,
        _C: Address, _ldc: i32, lwork: Out<i32>,
    ) => work(handle, lwork);
    [cusolverDnSormqr: f32, cusolverDnDormqr: f64, cusolverDnCunmqr: C32, cusolverDnZunmqr: C64] (
        handle: Handle, side: i32, trans: i32, m: i32, n: i32, k: i32, A: Address, lda: i32, tau: Address, C: Address,
        ldc: i32, work: Address, lwork: i32, info: Address,
    ) => {
        let a = named::<T>("A", [if side == 0 { m } else { n }, k], A, lda)?;
        factors::ormqr(lent::<T>(handle, work, lwork.into())?, [side, trans], [a, named::<T>("C", [m, n], C, ldc)?], tau, info)
    };

    [
        cusolverDnSsyevd_bufferSize: f32, cusolverDnDsyevd_bufferSize: f64, cusolverDnCheevd_bufferSize: C32,
        cusolverDnZheevd_bufferSize: C64,
    ] (handle: Handle, _jobz: i32, _uplo: i32, n: i32, _A: Address, _lda: i32, _W: Address, lwork: Out<i32>)
        => size("n", n).and_then(|_| work(handle, lwork));
    [cusolverDnSsyevd: f32, cusolverDnDsyevd: f64, cusolverDnCheevd: C32, cusolverDnZheevd: C64] (
        handle: Handle, jobz: i32, uplo: i32, n: i32, A: Address, lda: i32, W: Address, work: Address, lwork: i32,
        info: Address,
    ) => {
        let handle = lent_to_wait::<T>(handle, work, lwork.into())?;
        spectra::syev(handle, [jobz, uplo], named::<T>("A", [n, n], A, lda)?, W, (info, 1))
    };
    cusolverDnXsyevd_bufferSize(
        handle: Handle, _params: Handle, _jobz: i32, _uplo: i32, _n: i64, _dataTypeA: i32, _A: Address, _lda: i64,
        _dataTypeW: i32, _W: Address, _compute: i32, device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXsyevd(
        handle: Handle, _params: Handle, jobz: i32, uplo: i32, n: i64, dataTypeA: i32, A: Address, lda: i64,
        dataTypeW: i32, W: Address, compute: i32, bufferOnDevice: Address, device: usize, _bufferOnHost: Address,
        _host: usize, info: Address,
    ) => {
        let a = matrix("A", all_typed([dataTypeA, compute])?, [n, n], A, lda)?;
        check_real("dataTypeW", dataTypeW, a.format)?;
        spectra::syev(lent_to_wait::<u8>(handle, bufferOnDevice, device as i64)?, [jobz, uplo], a, W, (info, 1))
    };
    cusolverDnXsyevBatched_bufferSize(
        handle: Handle, _params: Handle, _jobz: i32, _uplo: i32, _n: i64, _dataTypeA: i32, _A: Address, _lda: i64,
        _dataTypeW: i32, _W: Address, _compute: i32, device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXsyevBatched(
        handle: Handle, _params: Handle, jobz: i32, uplo: i32, n: i64, dataTypeA: i32, A: Address, lda: i64,
        dataTypeW: i32, W: Address, compute: i32, bufferOnDevice: Address, device: usize, _bufferOnHost: Address,
        _host: usize, info: Address, batch: i64,
    ) => {
        let a = matrix("A", all_typed([dataTypeA, compute])?, [n, n], A, lda)?;
        check_real("dataTypeW", dataTypeW, a.format)?;
        spectra::syev(lent::<u8>(handle, bufferOnDevice, device as i64)?, [jobz, uplo], a, W, (info, some(batch)?))
    };

    [
        cusolverDnSsyevj_bufferSize: f32, cusolverDnDsyevj_bufferSize: f64, cusolverDnCheevj_bufferSize: C32,
        cusolverDnZheevj_bufferSize: C64,
    ] (handle: Handle, _jobz: i32, _uplo: i32, _n: i32, _A: Address, _lda: i32, _W: Address, lwork: Out<i32>)
        => work(handle, lwork);
    [cusolverDnSsyevj: f32, cusolverDnDsyevj: f64, cusolverDnCheevj: C32, cusolverDnZheevj: C64] (
        handle: Handle, jobz: i32, uplo: i32, n: i32, A: Address, lda: i32, W: Address, work: Address, lwork: i32,
        info: Address,
    ) => {
        let handle = lent_to_wait::<T>(handle, work, lwork.into())?;
        spectra::syev(handle, [jobz, uplo], named::<T>("A", [n, n], A, lda)?, W, (info, 1))
    };

    [
        cusolverDnSsyevjBatched_bufferSize: f32, cusolverDnDsyevjBatched_bufferSize: f64,
        cusolverDnCheevjBatched_bufferSize: C32, cusolverDnZheevjBatched_bufferSize: C64,
    ] (handle: Handle, _jobz: i32, _uplo: i32, _n: i32, _A: Address, _lda: i32, _W: Address, lwork: Out<i32>)
        => work(handle, lwork);
    [
        cusolverDnSsyevjBatched: f32, cusolverDnDsyevjBatched: f64, cusolverDnCheevjBatched: C32,
        cusolverDnZheevjBatched: C64,
    ] (
        handle: Handle, jobz: i32, uplo: i32, n: i32, A: Address, lda: i32, W: Address, work: Address, lwork: i32,
        info: Address, _params: Handle, batch: i32,
    ) => spectra::syev(lent::<T>(handle, work, lwork.into())?, [jobz, uplo], named::<T>("A", [n, n], A, lda)?, W, (info, batch.into()));
    cusolverDnXgeev_bufferSize(
        handle: Handle, _params: Handle, _jobvl: i32, _jobvr: i32, _n: i64, _dataTypeA: i32, _A: Address, _lda: i64,
        _dataTypeW: i32, _W: Address, _dataTypeVL: i32, _VL: Address, _ldvl: i64, _dataTypeVR: i32, _VR: Address,
        _ldvr: i64, _compute: i32, device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXgeev(
        handle: Handle, _params: Handle, jobvl: i32, jobvr: i32, n: i64, dataTypeA: i32, A: Address, lda: i64,
        dataTypeW: i32, W: Address, dataTypeVL: i32, _VL: Address, ldvl: i64, dataTypeVR: i32, VR: Address,
        ldvr: i64, compute: i32, bufferOnDevice: Address, device: usize, _bufferOnHost: Address, _host: usize,
        info: Address,
    ) => {
        let a = matrix("A", all_typed([dataTypeA, dataTypeVL, dataTypeVR, compute])?, [n, n], A, lda)?;
        if ldvl < 1 {
            refuse!("`ldvl` is {ldvl}, and must be positive");
        }
        let handle = lent_to_wait::<u8>(handle, bufferOnDevice, device as i64)?;
        spectra::geev(handle, [jobvl, jobvr], a, (W, dataTypeW), (VR, ldvr), info)
    };

    [
        cusolverDnSgesvd_bufferSize: f32, cusolverDnDgesvd_bufferSize: f64, cusolverDnCgesvd_bufferSize: C32,
        cusolverDnZgesvd_bufferSize: C64,
    ] (handle: Handle, _m: i32, _n: i32, lwork: Out<i32>) => work(handle, lwork);
    [cusolverDnSgesvd: f32, cusolverDnDgesvd: f64, cusolverDnCgesvd: C32, cusolverDnZgesvd: C64] (
        handle: Handle, jobu: u8, jobvt: u8, m: i32, n: i32, A: Address, lda: i32, S: Address, U: Address, ldu: i32,
        VT: Address, ldvt: i32, work: Address, lwork: i32, _rwork: Address, info: Address,
    ) => {
        let a = named::<T>("A", [m, n], A, lda)?;
        let handle = lent_to_wait::<T>(handle, work, lwork.into())?;
        Svd::by_letters([jobu, jobvt], a, S, [(U, ldu.into()), (VT, ldvt.into())])?.submit(handle, info)
    };
    cusolverDnXgesvd_bufferSize(
        handle: Handle, _params: Handle, _jobu: u8, _jobvt: u8, _m: i64, _n: i64, _dataTypeA: i32, _A: Address,
        _lda: i64, _dataTypeS: i32, _S: Address, _dataTypeU: i32, _U: Address, _ldu: i64, _dataTypeVT: i32,
        _VT: Address, _ldvt: i64, _compute: i32, device: Out<usize>, host: Out<usize>,
    ) => bytes(handle, device, host);
    cusolverDnXgesvd(
        handle: Handle, _params: Handle, jobu: u8, jobvt: u8, m: i64, n: i64, dataTypeA: i32, A: Address, lda: i64,
        dataTypeS: i32, S: Address, dataTypeU: i32, U: Address, ldu: i64, dataTypeVT: i32, VT: Address, ldvt: i64,
        compute: i32, bufferOnDevice: Address, device: usize, _bufferOnHost: Address, _host: usize, info: Address,
    ) => {
        let a = matrix("A", all_typed([dataTypeA, dataTypeU, dataTypeVT, compute])?, [m, n], A, lda)?;
        check_real("dataTypeS", dataTypeS, a.format)?;
        let handle = lent_to_wait::<u8>(handle, bufferOnDevice, device as i64)?;
        Svd::by_letters([jobu, jobvt], a, S, [(U, ldu), (VT, ldvt)])?.submit(handle, info)
    };

    [
        cusolverDnSgesvdj_bufferSize: f32, cusolverDnDgesvdj_bufferSize: f64, cusolverDnCgesvdj_bufferSize: C32,
        cusolverDnZgesvdj_bufferSize: C64,
    ] (
        handle: Handle, _jobz: i32, _econ: i32, _m: i32, _n: i32, _A: Address, _lda: i32, _S: Address, _U: Address,
        _ldu: i32, _V: Address, _ldv: i32, lwork: Out<i32>,
    ) => work(handle, lwork);
    [cusolverDnSgesvdj: f32, cusolverDnDgesvdj: f64, cusolverDnCgesvdj: C32, cusolverDnZgesvdj: C64] (
        handle: Handle, jobz: i32, econ: i32, m: i32, n: i32, A: Address, lda: i32, S: Address, U: Address, ldu: i32,
        V: Address, ldv: i32, work: Address, lwork: i32, info: Address,
    ) => {
        let a = named::<T>("A", [m, n], A, lda)?;
        // Even where no vectors are wanted.
        named::<T>("U", [m, 0], U, ldu).and(named::<T>("V", [n, 0], V, ldv))?;
        let rank = flag("econ", econ)?.then_some(usize::MAX);
        let handle = lent_to_wait::<T>(handle, work, lwork.into())?;
        Svd::by_mode(jobz, rank, a, S, [(U, ldu.into()), (V, ldv.into())])?.submit(handle, info)
    };

    [
        cusolverDnSgesvdjBatched_bufferSize: f32, cusolverDnDgesvdjBatched_bufferSize: f64,
        cusolverDnCgesvdjBatched_bufferSize: C32, cusolverDnZgesvdjBatched_bufferSize: C64,
    ] (
        handle: Handle, _jobz: i32, _m: i32, _n: i32, _A: Address, _lda: i32, _S: Address, _U: Address, _ldu: i32,
        _V: Address, _ldv: i32, lwork: Out<i32>,
    ) => work(handle, lwork);
    [
        cusolverDnSgesvdjBatched: f32, cusolverDnDgesvdjBatched: f64, cusolverDnCgesvdjBatched: C32,
        cusolverDnZgesvdjBatched: C64,
    ] (
        handle: Handle, jobz: i32, m: i32, n: i32, A: Address, lda: i32, S: Address, U: Address, ldu: i32, V: Address,
        ldv: i32, work: Address, lwork: i32, info: Address, _params: Handle, batch: i32,
    ) => {
        let a = named::<T>("A", [m, n], A, lda)?;
        Svd::by_mode(jobz, None, a, S, [(U, ldu.into()), (V, ldv.into())])?.submit_batch(lent::<T>(handle, work, lwork.into())?, (info, batch))
    };

    [
        cusolverDnSgesvdaStridedBatched_bufferSize: f32, cusolverDnDgesvdaStridedBatched_bufferSize: f64,
        cusolverDnCgesvdaStridedBatched_bufferSize: C32, cusolverDnZgesvdaStridedBatched_bufferSize: C64,
    ] (
        handle: Handle, _jobz: i32, _rank: i32, _m: i32, _n: i32, _A: Address, _lda: i32, _strideA: i64, _S: Address,
        _strideS: i64, _U: Address, _ldu: i32, _strideU: i64, _V: Address, _ldv: i32, _strideV: i64, lwork: Out<i32>,
    ) => work(handle, lwork);
    [
        cusolverDnSgesvdaStridedBatched: f32, cusolverDnDgesvdaStridedBatched: f64,
        cusolverDnCgesvdaStridedBatched: C32, cusolverDnZgesvdaStridedBatched: C64,
    ] (
        handle: Handle, jobz: i32, rank: i32, m: i32, n: i32, A: Address, lda: i32, strideA: i64, S: Address,
        strideS: i64, U: Address, ldu: i32, strideU: i64, V: Address, ldv: i32, strideV: i64, work: Address,
        lwork: i32, info: Address, residuals: Address, batch: i32,
    ) => {
        let a = named::<T>("A", [m, n], A, lda)?;
        if !(1..=n).contains(&rank) || n > m {
            refuse!("`m`, `n` and `rank` are {m}, {n} and {rank}, and must be positive and not ascend");
        }
        if !residuals.is_null() {
            unsupported!("gantry's `gesvda` gives no residuals: `h_R_nrmF` must be null");
        }
        let handle = lent_to_wait::<T>(handle, work, lwork.into())?;
        Svd::by_mode(jobz, Some(size("rank", rank)?), a, S, [(U, ldu.into()), (V, ldv.into())])?
            .keeping()
            .submit_strided(handle, (info, batch), [strideA, strideS, strideU, strideV])
    };
}
