//! The functions from before the generic API.

use gantry_dense::{C32, C64, Scalar};
use gantry_library::refuse;

use super::*;
use crate::legacy::{self, DESCRIPTIONS, Property, blocks, columns, described, plain, vector};
use crate::sparse::Sparse;
use crate::{merge, rules, solve};

const NO_VALUES: Address = Address(0);
/// For a function that touches only indices.
const ANY: Format = Format::F32;

/// The modes are the size and the direction of a block.
fn bsr<T: Scalar>(
    description: Handle,
    modes: [i32; 2],
    sizes: [i32; 3],
    at: [Address; 3],
) -> Result<Sparse> {
    described(("A", description), (blocks(modes[0], modes[1])?, T::FORMAT), sizes, at)
}

fn untransposed(a: Sparse, operation: i32) -> Result<(Sparse, i32)> {
    match operation {
        _ if a.size() == a.lines && a.stored > 0 => {
            refuse!("a product needs blocks of more than one element")
        }
        0 => Ok((a, 0)),
        _ => gantry_library::unsupported!("a product does not transpose a BSR matrix"),
    }
}

exports! {
    CUSPARSE, "cusparse";
    cusparseCreateMatDescr(descr: Out<Handle>) => descr.set("descrA", DESCRIPTIONS.add(Mutex::default()));
    cusparseDestroyMatDescr(descr: Handle) => DESCRIPTIONS.remove(descr).map(drop);
    cusparseSetMatType(descr: Handle, value: i32) => legacy::set(descr, Property::Type, value);
    cusparseGetMatType(descr: Handle) -> i32 => legacy::get(descr, Property::Type);
    cusparseSetMatFillMode(descr: Handle, value: i32) => legacy::set(descr, Property::FillMode, value);
    cusparseGetMatFillMode(descr: Handle) -> i32 => legacy::get(descr, Property::FillMode);
    cusparseSetMatDiagType(descr: Handle, value: i32) => legacy::set(descr, Property::DiagType, value);
    cusparseGetMatDiagType(descr: Handle) -> i32 => legacy::get(descr, Property::DiagType);
    cusparseSetMatIndexBase(descr: Handle, value: i32) => legacy::set(descr, Property::IndexBase, value);
    cusparseGetMatIndexBase(descr: Handle) -> i32 => legacy::get(descr, Property::IndexBase);

    cusparseCreateIdentityPermutation(handle: Handle, n: i32, p: Address) => convert::identity(handle, n, p);
    cusparseXcoo2csr(handle: Handle, cooRowInd: Address, nnz: i32, m: i32, RowPtr: Address, base: i32)
        => convert::rows(handle, [cooRowInd, RowPtr], [nnz, m, base], true);
    cusparseXcsr2coo(handle: Handle, RowPtr: Address, nnz: i32, m: i32, cooRowInd: Address, base: i32)
        => convert::rows(handle, [cooRowInd, RowPtr], [nnz, m, base], false);
    [cusparseXcoosort_bufferSizeExt: (), cusparseXcsrsort_bufferSizeExt: (), cusparseXcscsort_bufferSizeExt: ()] (
        handle: Handle, _m: i32, _n: i32, _nnz: i32, _cooRowsA: Address, _cooColsA: Address, bytes: Out<usize>,
    ) => buffer(handle, bytes);
    cusparseXcoosortByRow(handle: Handle, m: i32, n: i32, nnz: i32, cooRowsA: Address, cooColsA: Address, P: Address)
        => convert::sort(handle, plain(Coo, ANY, [m, n, nnz], [cooRowsA, cooColsA, NO_VALUES], 0)?, 0, P);
    cusparseXcoosortByColumn(handle: Handle, m: i32, n: i32, nnz: i32, cooRowsA: Address, cooColsA: Address, P: Address)
        => convert::sort(handle, plain(Coo, ANY, [m, n, nnz], [cooRowsA, cooColsA, NO_VALUES], 0)?, 1, P);
    cusparseXcsrsort(
        handle: Handle, m: i32, n: i32, nnz: i32, descrA: Handle, csrRowPtrA: Address, csrColIndA: Address, P: Address,
    ) => {
        let a = described(("A", descrA), (Csr, ANY), [m, n, nnz], [csrRowPtrA, csrColIndA, NO_VALUES])?;
        convert::sort(handle, a, 0, P)
    };
    cusparseXcscsort(
        handle: Handle, m: i32, n: i32, nnz: i32, descrA: Handle, cscColPtrA: Address, cscRowIndA: Address, P: Address,
    ) => {
        let a = described(("A", descrA), (Csc, ANY), [m, n, nnz], [cscColPtrA, cscRowIndA, NO_VALUES])?;
        convert::sort(handle, a, 1, P)
    };
    cusparseCsr2cscEx2_bufferSize(
        handle: Handle, _m: i32, _n: i32, _nnz: i32, _csrVal: Address, _csrRowPtr: Address, _csrColInd: Address,
        _cscVal: Address, _cscColPtr: Address, _cscRowInd: Address, _valType: i32, _copyValues: i32, _base: i32,
        _alg: i32, bytes: Out<usize>,
    ) => buffer(handle, bytes);
    cusparseCsr2cscEx2(
        handle: Handle, m: i32, n: i32, nnz: i32, csrVal: Address, csrRowPtr: Address, csrColInd: Address,
        cscVal: Address, cscColPtr: Address, cscRowInd: Address, valType: i32, copyValues: i32, base: i32, alg: i32,
    ) => {
        let format = rules::stored("valType", valType)?;
        if alg != 1 || format == Format::I32 {
            refuse!("`alg` must be `CUSPARSE_CSR2CSC_ALG1`, and `valType` no 32-bit integer");
        }
        let csr = plain(Csr, format, [m, n, nnz], [csrRowPtr, csrColInd, csrVal], base)?;
        let csc = plain(Csc, format, [m, n, nnz], [cscColPtr, cscRowInd, cscVal], base)?;
        convert::to_columns(handle, [csr, csc], flag("copyValues", copyValues)?)
    };

    [
        cusparseScsrgeam2_bufferSizeExt: f32, cusparseDcsrgeam2_bufferSizeExt: f64,
        cusparseCcsrgeam2_bufferSizeExt: C32, cusparseZcsrgeam2_bufferSizeExt: C64,
    ] (
        handle: Handle, _m: i32, _n: i32, _alpha: Factor, _descrA: Handle, _nnzA: i32, _ValA: Address,
        _RowPtrA: Address, _ColIndA: Address, _beta: Factor, _descrB: Handle, _nnzB: i32, _ValB: Address,
        _RowPtrB: Address, _ColIndB: Address, _descrC: Handle, _ValC: Address, _RowPtrC: Address, _ColIndC: Address,
        bytes: Out<usize>,
    ) => buffer(handle, bytes);
    cusparseXcsrgeam2Nnz(
        handle: Handle, m: i32, n: i32, descrA: Handle, nnzA: i32, RowPtrA: Address, ColIndA: Address, descrB: Handle,
        nnzB: i32, RowPtrB: Address, ColIndB: Address, descrC: Handle, RowPtrC: Address, total: Out<i32>,
    ) => {
        let a = described(("A", descrA), (Csr, ANY), [m, n, nnzA], [RowPtrA, ColIndA, NO_VALUES])?;
        let b = described(("B", descrB), (Csr, ANY), [m, n, nnzB], [RowPtrB, ColIndB, NO_VALUES])?;
        let c = described(("C", descrC), (Csr, ANY), [m, n, 0], [RowPtrC, Address(0), NO_VALUES])?;
        merge::count_sum(handle, [a, b, c], total)
    };
    [cusparseScsrgeam2: f32, cusparseDcsrgeam2: f64, cusparseCcsrgeam2: C32, cusparseZcsrgeam2: C64] (
        handle: Handle, m: i32, n: i32, alpha: Factor, descrA: Handle, nnzA: i32, ValA: Address, RowPtrA: Address,
        ColIndA: Address, beta: Factor, descrB: Handle, nnzB: i32, ValB: Address, RowPtrB: Address, ColIndB: Address,
        descrC: Handle, ValC: Address, RowPtrC: Address, ColIndC: Address,
    ) => {
        let a = described(("A", descrA), (Csr, T::FORMAT), [m, n, nnzA], [RowPtrA, ColIndA, ValA])?;
        let b = described(("B", descrB), (Csr, T::FORMAT), [m, n, nnzB], [RowPtrB, ColIndB, ValB])?;
        let c = described(("C", descrC), (Csr, T::FORMAT), [m, n, 0], [RowPtrC, ColIndC, ValC])?;
        merge::add(handle, [a, b, c], [alpha, beta])
    };

    [cusparseSbsrmv: f32, cusparseDbsrmv: f64, cusparseCbsrmv: C32, cusparseZbsrmv: C64] (
        handle: Handle, dirA: i32, transA: i32, mb: i32, nb: i32, nnzb: i32, alpha: Factor, descrA: Handle,
        Val: Address, RowPtr: Address, ColInd: Address, block: i32, x: Address, beta: Factor, y: Address,
    ) => {
        let a = bsr::<T>(descrA, [block, dirA], [mb, nb, nnzb], [RowPtr, ColInd, Val])?;
        let dense = [vector("x", T::FORMAT, a.size()[1], x)?, vector("y", T::FORMAT, a.size()[0], y)?];
        Product::new(untransposed(a, transA)?, dense, T::FORMAT)?.submit(handle, [alpha, beta])
    };
    [cusparseSbsrmm: f32, cusparseDbsrmm: f64, cusparseCbsrmm: C32, cusparseZbsrmm: C64] (
        handle: Handle, dirA: i32, transA: i32, transB: i32, mb: i32, n: i32, kb: i32, nnzb: i32, alpha: Factor,
        descrA: Handle, Val: Address, RowPtr: Address, ColInd: Address, block: i32, B: Address, ldb: i32, beta: Factor,
        C: Address, ldc: i32,
    ) => {
        let a = bsr::<T>(descrA, [block, dirA], [mb, kb, nnzb], [RowPtr, ColInd, Val])?;
        if transB == 2 {
            refuse!("`bsrmm` cannot conjugate `B`");
        }
        let b = columns("B", T::FORMAT, [a.size()[1], size("n", n)?], (B, ldb), transB)?;
        let c = columns("C", T::FORMAT, [a.size()[0], size("n", n)?], (C, ldc), 0)?;
        Product::new(untransposed(a, transA)?, [b, c], T::FORMAT)?.submit(handle, [alpha, beta])
    };
    [
        cusparseSbsrsv2_bufferSize: f32, cusparseDbsrsv2_bufferSize: f64, cusparseCbsrsv2_bufferSize: C32,
        cusparseZbsrsv2_bufferSize: C64,
    ] (
        handle: Handle, _dirA: i32, _transA: i32, _mb: i32, _nnzb: i32, _descrA: Handle, _Val: Address,
        _RowPtr: Address, _ColInd: Address, _block: i32, _info: Handle, bytes: Out<i32>,
    ) => buffer(handle, bytes);
    [
        cusparseSbsrsv2_analysis: f32, cusparseDbsrsv2_analysis: f64, cusparseCbsrsv2_analysis: C32,
        cusparseZbsrsv2_analysis: C64,
    ] (
        _handle: Handle, dirA: i32, _transA: i32, mb: i32, nnzb: i32, descrA: Handle, Val: Address, RowPtr: Address,
        ColInd: Address, block: i32, info: Handle,
    ) => {
        let a = bsr::<T>(descrA, [block, dirA], [mb, mb, nnzb], [RowPtr, ColInd, Val])?;
        ANALYSES.with(info, |it| *it = Some(a))
    };
    [
        cusparseSbsrsm2_bufferSize: f32, cusparseDbsrsm2_bufferSize: f64, cusparseCbsrsm2_bufferSize: C32,
        cusparseZbsrsm2_bufferSize: C64,
    ] (
        handle: Handle, _dirA: i32, _transA: i32, _transXY: i32, _mb: i32, _n: i32, _nnzb: i32, _descrA: Handle,
        _Val: Address, _RowPtr: Address, _ColInd: Address, _block: i32, _info: Handle, bytes: Out<i32>,
    ) => buffer(handle, bytes);
    [
        cusparseSbsrsm2_analysis: f32, cusparseDbsrsm2_analysis: f64, cusparseCbsrsm2_analysis: C32,
        cusparseZbsrsm2_analysis: C64,
    ] (
        _handle: Handle, dirA: i32, _transA: i32, _transXY: i32, mb: i32, _n: i32, nnzb: i32, descrA: Handle,
        Val: Address, RowPtr: Address, ColInd: Address, block: i32, info: Handle,
    ) => {
        let a = bsr::<T>(descrA, [block, dirA], [mb, mb, nnzb], [RowPtr, ColInd, Val])?;
        ANALYSES.with(info, |it| *it = Some(a))
    };
    [cusparseSbsrsv2_solve: f32, cusparseDbsrsv2_solve: f64, cusparseCbsrsv2_solve: C32, cusparseZbsrsv2_solve: C64] (
        handle: Handle, dirA: i32, transA: i32, mb: i32, nnzb: i32, alpha: Factor, descrA: Handle, Val: Address,
        RowPtr: Address, ColInd: Address, block: i32, info: Handle, f: Address, x: Address,
    ) => {
        let a = bsr::<T>(descrA, [block, dirA], [mb, mb, nnzb], [RowPtr, ColInd, Val])?;
        let dense = [vector("f", T::FORMAT, a.size()[1], f)?, vector("x", T::FORMAT, a.size()[0], x)?];
        System::new((a, transA), dense, T::FORMAT)?.submit(handle, alpha, info)
    };
    [cusparseSbsrsm2_solve: f32, cusparseDbsrsm2_solve: f64, cusparseCbsrsm2_solve: C32, cusparseZbsrsm2_solve: C64] (
        handle: Handle, dirA: i32, transA: i32, transXY: i32, mb: i32, n: i32, nnzb: i32, alpha: Factor, descrA: Handle,
        Val: Address, RowPtr: Address, ColInd: Address, block: i32, info: Handle, B: Address, ldb: i32, X: Address,
        ldx: i32,
    ) => {
        let a = bsr::<T>(descrA, [block, dirA], [mb, mb, nnzb], [RowPtr, ColInd, Val])?;
        let sides = [a.size()[0], size("n", n)?];
        let b = columns("B", T::FORMAT, sides, (B, ldb), transXY)?;
        let x = columns("X", T::FORMAT, sides, (X, ldx), transXY.min(1))?;
        System::new((a, transA), [b, x], T::FORMAT)?.submit(handle, alpha, info)
    };
    [cusparseXbsrsv2_zeroPivot: (), cusparseXbsrsm2_zeroPivot: ()] (handle: Handle, info: Handle, position: Out<i32>)
        => solve::zero_pivot(handle, info, position);
}
