//! Vectors.

use super::*;
use crate::level1::{Summary, axpy, check_types, copy, dot, scale, summarize};
use crate::rotations::{make, make_modified, rotate, rotate_modified};

fn integer<I>() -> Format {
    if size_of::<I>() == 4 { Format::I32 } else { Format::I64 }
}

exports! {
    CUBLAS, "cublas";
    [cublasIsamax_v2: f32, cublasIdamax_v2: f64, cublasIcamax_v2: C32, cublasIzamax_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, result: Place,
    ) => summarize(
        Blas::of(handle)?, n.into(), given!(x, T::FORMAT, incx), Summary::Largest, number!(result,
        integer::<I>()),
    );
    cublasIamaxEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, result: Place,
    ) => {
        let x = given!(x, format_in!(xType), incx);
        check_types(x.format, &[])?;
        summarize(Blas::of(handle)?, n.into(), x, Summary::Largest, number!(result, integer::<I>()))
    };
    [cublasIsamin_v2: f32, cublasIdamin_v2: f64, cublasIcamin_v2: C32, cublasIzamin_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, result: Place,
    ) => summarize(
        Blas::of(handle)?, n.into(), given!(x, T::FORMAT, incx), Summary::Smallest, number!(result,
        integer::<I>()),
    );
    cublasIaminEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, result: Place,
    ) => {
        let x = given!(x, format_in!(xType), incx);
        check_types(x.format, &[])?;
        summarize(Blas::of(handle)?, n.into(), x, Summary::Smallest, number!(result,
            integer::<I>()))
    };
    [cublasSnrm2_v2: f32, cublasDnrm2_v2: f64, cublasScnrm2_v2: C32, cublasDznrm2_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, result: Place,
    ) => summarize(
        Blas::of(handle)?, n.into(), given!(x, T::FORMAT, incx), Summary::Norm,
        number!(result, T::FORMAT.real()),
    );
    cublasNrm2Ex +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, result: Place, resultType: i32,
        executionType: i32,
    ) => {
        let x = given!(x, format_in!(xType), incx);
        let result = number!(result, format_in!(resultType));
        let execution = ("executionType", format_in!(executionType), x.format.computed_in().real());
        check_types(x.format, &[("resultType", result.format, x.format.real()), execution])?;
        summarize(Blas::of(handle)?, n.into(), x, Summary::Norm, result)
    };
    [cublasSasum_v2: f32, cublasDasum_v2: f64, cublasScasum_v2: C32, cublasDzasum_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, result: Place,
    ) => summarize(
        Blas::of(handle)?, n.into(), given!(x, T::FORMAT, incx), Summary::SumOfMagnitudes,
        number!(result, T::FORMAT.real()),
    );
    cublasAsumEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, result: Place, resultType: i32,
        executionType: i32,
    ) => {
        let x = given!(x, format_in!(xType), incx);
        let result = number!(result, format_in!(resultType));
        let execution = ("executionType", format_in!(executionType), x.format.computed_in());
        check_types(x.format, &[("resultType", result.format, x.format.real()), execution])?;
        summarize(Blas::of(handle)?, n.into(), x, Summary::SumOfMagnitudes, result)
    };

    [cublasSdot_v2: f32, cublasDdot_v2: f64, cublasCdotu_v2: C32, cublasZdotu_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, y: Address, incy: I, result: Place,
    ) => dot(
        Blas::of(handle)?, n.into(), [given!(x, T::FORMAT, incx), given!(y, T::FORMAT, incy)],
        false, number!(result, T::FORMAT),
    );
    [cublasCdotc_v2: C32, cublasZdotc_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, y: Address, incy: I, result: Place,
    ) => dot(
        Blas::of(handle)?, n.into(), [given!(x, T::FORMAT, incx), given!(y, T::FORMAT, incy)], true,
        number!(result, T::FORMAT),
    );
    cublasDotEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, y: Address, yType: i32, incy: I,
        result: Place, resultType: i32, executionType: i32,
    ) => {
        let (x, y) = (given!(x, format_in!(xType), incx), given!(y, format_in!(yType), incy));
        let result = number!(result, format_in!(resultType));
        check_types(x.format, &[("yType", y.format, x.format), ("resultType", result.format,
            x.format), ("executionType", format_in!(executionType), x.format.computed_in())])?;
        dot(Blas::of(handle)?, n.into(), [x, y], false, result)
    };
    cublasDotcEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, y: Address, yType: i32, incy: I,
        result: Place, resultType: i32, executionType: i32,
    ) => {
        let (x, y) = (given!(x, format_in!(xType), incx), given!(y, format_in!(yType), incy));
        let result = number!(result, format_in!(resultType));
        check_types(x.format, &[("yType", y.format, x.format), ("resultType", result.format,
            x.format), ("executionType", format_in!(executionType), x.format.computed_in())])?;
        dot(Blas::of(handle)?, n.into(), [x, y], true, result)
    };

    [cublasSaxpy_v2: f32, cublasDaxpy_v2: f64, cublasCaxpy_v2: C32, cublasZaxpy_v2: C64] +_64 (
        handle: Handle, n: I, alpha: Place, x: Address, incx: I, y: Address, incy: I,
    ) => axpy(
        Blas::of(handle)?, n.into(), number!(alpha, T::FORMAT), given!(x, T::FORMAT, incx),
        given!(y, T::FORMAT, incy),
    );
    cublasAxpyEx +_64 (
        handle: Handle, n: I, alpha: Place, alphaType: i32, x: Address, xType: i32, incx: I,
        y: Address, yType: i32, incy: I, executionType: i32,
    ) => {
        let (x, y) = (given!(x, format_in!(xType), incx), given!(y, format_in!(yType), incy));
        let alpha = number!(alpha, format_in!(alphaType));
        check_types(x.format, &[("yType", y.format, x.format), ("alphaType", alpha.format,
            x.format.computed_in()), ("executionType", format_in!(executionType),
            x.format.computed_in())])?;
        axpy(Blas::of(handle)?, n.into(), alpha, x, y)
    };
    [cublasSscal_v2: f32, cublasDscal_v2: f64, cublasCscal_v2: C32, cublasZscal_v2: C64] +_64 (
        handle: Handle, n: I, alpha: Place, x: Address, incx: I,
    ) => scale(Blas::of(handle)?, n.into(), number!(alpha, T::FORMAT), given!(x, T::FORMAT, incx));
    [cublasCsscal_v2: C32, cublasZdscal_v2: C64] +_64 (
        handle: Handle, n: I, alpha: Place, x: Address, incx: I,
    ) => scale(
        Blas::of(handle)?, n.into(), number!(alpha, T::FORMAT.real()), given!(x, T::FORMAT, incx),
    );
    cublasScalEx +_64 (
        handle: Handle, n: I, alpha: Place, alphaType: i32, x: Address, xType: i32, incx: I,
        executionType: i32,
    ) => {
        let x = given!(x, format_in!(xType), incx);
        let alpha = number!(alpha, format_in!(alphaType));
        let factor = if x.format.is_complex() { alpha.format.real() } else { alpha.format };
        check_types(x.format, &[("alphaType", factor, x.format.computed_in().real()),
            ("executionType", format_in!(executionType), x.format.computed_in())])?;
        scale(Blas::of(handle)?, n.into(), alpha, x)
    };
    [cublasScopy_v2: f32, cublasDcopy_v2: f64, cublasCcopy_v2: C32, cublasZcopy_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, y: Address, incy: I,
    ) => copy(
        Blas::of(handle)?, n.into(), given!(x, T::FORMAT, incx), given!(y, T::FORMAT, incy), false,
    );
    [cublasSswap_v2: f32, cublasDswap_v2: f64, cublasCswap_v2: C32, cublasZswap_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, y: Address, incy: I,
    ) => copy(
        Blas::of(handle)?, n.into(), given!(x, T::FORMAT, incx), given!(y, T::FORMAT, incy), true,
    );
    cublasCopyEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, y: Address, yType: i32, incy: I,
    ) => {
        let (x, y) = (given!(x, format_in!(xType), incx), given!(y, format_in!(yType), incy));
        check_types(x.format, &[("yType", y.format, x.format)])?;
        copy(Blas::of(handle)?, n.into(), x, y, false)
    };
    cublasSwapEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, y: Address, yType: i32, incy: I,
    ) => {
        let (x, y) = (given!(x, format_in!(xType), incx), given!(y, format_in!(yType), incy));
        check_types(x.format, &[("yType", y.format, x.format)])?;
        copy(Blas::of(handle)?, n.into(), x, y, true)
    };

    [cublasSrot_v2: f32, cublasDrot_v2: f64, cublasCrot_v2: C32, cublasZrot_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, y: Address, incy: I, c: Place, s: Place,
    ) => rotate(
        Blas::of(handle)?, n.into(), [given!(x, T::FORMAT, incx), given!(y, T::FORMAT, incy)],
        number!(c, T::FORMAT.real()), number!(s, T::FORMAT),
    );
    [cublasCsrot_v2: C32, cublasZdrot_v2: C64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, y: Address, incy: I, c: Place, s: Place,
    ) => rotate(
        Blas::of(handle)?, n.into(), [given!(x, T::FORMAT, incx), given!(y, T::FORMAT, incy)],
        number!(c, T::FORMAT.real()), number!(s, T::FORMAT.real()),
    );
    cublasRotEx +_64 (
        handle: Handle, n: I, x: Address, xType: i32, incx: I, y: Address, yType: i32, incy: I,
        c: Place, s: Place, csType: i32, executionType: i32,
    ) => {
        let (x, y) = (given!(x, format_in!(xType), incx), given!(y, format_in!(yType), incy));
        let format = format_in!(csType);
        check_types(x.format, &[("yType", y.format, x.format), ("csType", format.real(),
            x.format.real()), ("executionType", format_in!(executionType),
            x.format.computed_in())])?;
        rotate(Blas::of(handle)?, n.into(), [x, y], number!(c, format.real()), number!(s, format))
    };
    [cublasSrotm_v2: f32, cublasDrotm_v2: f64] +_64 (
        handle: Handle, n: I, x: Address, incx: I, y: Address, incy: I, param: Place,
    ) => rotate_modified(
        Blas::of(handle)?, n.into(), [given!(x, T::FORMAT, incx), given!(y, T::FORMAT, incy)],
        number!(param, T::FORMAT),
    );
    [cublasSrotg_v2: f32, cublasDrotg_v2: f64, cublasCrotg_v2: C32, cublasZrotg_v2: C64](
        handle: Handle, a: Place, b: Place, c: Place, s: Place,
    ) => make(
        Blas::of(handle)?, [number!(a, T::FORMAT), number!(b, T::FORMAT),
        number!(c, T::FORMAT.real()), number!(s, T::FORMAT)],
    );
    [cublasSrotmg_v2: f32, cublasDrotmg_v2: f64](
        handle: Handle, d1: Place, d2: Place, x1: Place, y1: Place, param: Place,
    ) => make_modified(
        Blas::of(handle)?, [number!(d1, T::FORMAT), number!(d2, T::FORMAT), number!(x1, T::FORMAT),
        number!(y1, T::FORMAT), number!(param, T::FORMAT)],
    );
}
