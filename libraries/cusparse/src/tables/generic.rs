//! Handles, and the generic API.

use std::ffi::c_char;

use gantry_library::{Binding, Stream, refuse, unsupported};

use super::*;
use crate::convert::Pair;
use crate::dense::{self, Dense, IN_COLUMNS, IN_ROWS, VECTORS};
use crate::handle::{Context, Operation};
use crate::merge::{Gemm, PRODUCTS};
use crate::multiply::Sample;
use crate::rules::{self, Routine};
use crate::sparse::{self, Indices, Sparse, Storage};
use crate::status;
use crate::vector::{SPARSE_VECTORS, Vector, Vectors};

const VERSION: [i32; 3] = [12, 6, 3];

type Operands = Result<((Sparse, i32), [Dense; 2])>;

fn with_vectors(operation: i32, [a, x, y]: [Handle; 3]) -> Operands {
    Ok((
        (Sparse::of("matA", a)?, operation),
        [Dense::of_vector("vecX", x)?, Dense::of_vector("vecY", y)?],
    ))
}

fn with_matrices(operations: [i32; 2], [a, b, c]: [Handle; 3]) -> Operands {
    let b = Dense::of_matrix("matB", b)?.after(operations[1])?;
    Ok(((Sparse::of("matA", a)?, operations[0]), [b, Dense::of_matrix("matC", c)?]))
}

/// `how` is the type to compute in, and the algorithm.
fn computed_in(routine: Routine, a: Sparse, [b, c]: [Dense; 2], how: [i32; 2]) -> Result<Format> {
    routine.check_algorithm(how[1], a.storage)?;
    routine.computed_in(how[0], a.storage, [a.format, b.layout.format, c.layout.format])
}

fn product(routine: Routine, operands: Operands, how: [i32; 2]) -> Result<Product> {
    let (a, dense) = operands?;
    check_conjugates(a, dense[0])?;
    if a.1 != 0 && matches!(a.0.storage, Storage::Bsr(..)) {
        unsupported!("a matrix of blocks cannot be transposed");
    }
    if dense[0].is_conjugate && dense[0].layout.size[1] == 1 {
        unsupported!("`matB` cannot be conjugated when it is a single row");
    }
    Product::new(a, dense, computed_in(routine, a.0, dense, how)?)
}

fn system(operands: Operands, how: [i32; 2]) -> Result<System> {
    let (a, dense) = operands?;
    check_conjugates(a, dense[0])?;
    a.0.must_be(&[Storage::Csr, Storage::Coo], "CSR or COO")?;
    if dense[0].is_conjugate {
        unsupported!("the right-hand sides cannot be conjugated");
    }
    System::new(a, dense, computed_in(Routine::Solve, a.0, dense, how)?)
}

fn check_conjugates((a, operation): (Sparse, i32), b: Dense) -> Result {
    if (Operation::numbered(operation)?.conjugates || b.is_conjugate) && !a.format.is_complex() {
        refuse!("a real matrix cannot be conjugated: use `CUSPARSE_OPERATION_TRANSPOSE`");
    }
    Ok(())
}

fn blocks(sides: [i64; 2], order: i32) -> Result<Storage> {
    if sides.iter().any(|it| !(1..1 << 16).contains(it)) || !matches!(order, IN_COLUMNS | IN_ROWS) {
        refuse!("there are no blocks of {sides:?} in the order {order}");
    }
    if sides[0] != sides[1] {
        refuse!("blocks must be square, and not {sides:?}");
    }
    Ok(Storage::Bsr(sides.map(|it| it as usize), order == IN_ROWS))
}

exports! {
    CUSPARSE, "cusparse";
    cusparseGetVersion(_handle: Handle, version: Out<i32>)
        => version.set("version", VERSION[0] * 1000 + VERSION[1] * 100 + VERSION[2]);
    cusparseGetProperty(property: i32, value: Out<i32>) => match VERSION.get(property as usize) {
        Some(&part) => value.set("value", part),
        None => refuse!("there is no property {property}"),
    };
    cusparseGetErrorName(code: i32) -> *const c_char => status::name(code).as_ptr();
    cusparseGetErrorString(code: i32) -> *const c_char => status::meaning(code).as_ptr();
    cusparseCreate(handle: Out<Handle>) => {
        let context = Context { binding: Binding::new()?, numbers_are_on_device: false };
        handle.set("handle", HANDLES.add(Mutex::new(context)))
    };
    cusparseDestroy(handle: Handle) => HANDLES.remove(handle).map(drop);
    cusparseSetStream(handle: Handle, stream: Stream) => HANDLES.with(handle, |it| it.binding.stream = stream);
    cusparseGetStream(handle: Handle, stream: Out<Stream>)
        => stream.set("streamId", HANDLES.with(handle, |it| it.binding.stream)?);
    cusparseSetPointerMode(handle: Handle, mode: i32)
        => flag("mode", mode).and_then(|mode| HANDLES.with(handle, |it| it.numbers_are_on_device = mode));
    cusparseGetPointerMode(handle: Handle, mode: Out<i32>)
        => mode.set("mode", HANDLES.with(handle, |it| it.numbers_are_on_device.into())?);

    [cusparseCreateDnVec: (), cusparseCreateConstDnVec: ()] (
        vector: Out<Handle>, size: i64, values: Address, format: i32,
    ) => Dense::vector(size, values, rules::stored("valueType", format)?)?.create(&VECTORS, vector);
    cusparseDestroyDnVec(vector: Handle) => VECTORS.remove(vector).map(drop);
    cusparseDnVecSetValues(vector: Handle, values: Address) => VECTORS.with(vector, |it| it.layout.address = values);
    [cusparseDnVecGetValues: (), cusparseConstDnVecGetValues: ()] (vector: Handle, values: Out<Address>)
        => values.set("values", VECTORS.with(vector, |it| it.layout.address)?);
    [cusparseCreateDnMat: (), cusparseCreateConstDnMat: ()] (
        matrix: Out<Handle>, rows: i64, cols: i64, ld: i64, values: Address, format: i32, order: i32,
    ) => {
        let format = rules::stored("valueType", format)?;
        Dense::matrix([rows, cols], (values, ld), format, order)?.create(&dense::MATRICES, matrix)
    };
    cusparseDestroyDnMat(matrix: Handle) => dense::MATRICES.remove(matrix).map(drop);
    cusparseDnMatSetValues(matrix: Handle, values: Address)
        => dense::MATRICES.with(matrix, |it| it.layout.address = values);
    [cusparseDnMatGetValues: (), cusparseConstDnMatGetValues: ()] (matrix: Handle, values: Out<Address>)
        => values.set("values", dense::MATRICES.with(matrix, |it| it.layout.address)?);
    cusparseDnMatSetStridedBatch(matrix: Handle, count: i32, batchStride: i64)
        => dense::set_batch(matrix, count, batchStride);

    [cusparseCreateCsr: (), cusparseCreateConstCsr: ()] (
        matrix: Out<Handle>, rows: i64, cols: i64, nnz: i64, offsets: Address, indices: Address, values: Address,
        offsetsType: i32, indicesType: i32, base: i32, format: i32,
    ) => {
        let modes = [offsetsType, indicesType, base, format];
        Sparse::create(Csr, matrix, [rows, cols, nnz], [offsets, indices, values], modes)
    };
    cusparseCsrSetPointers(matrix: Handle, offsets: Address, indices: Address, values: Address)
        => sparse::set_pointers(matrix, Csr, [offsets, indices, values]);
    [cusparseCreateCsc: (), cusparseCreateConstCsc: ()] (
        matrix: Out<Handle>, rows: i64, cols: i64, nnz: i64, offsets: Address, indices: Address, values: Address,
        offsetsType: i32, indicesType: i32, base: i32, format: i32,
    ) => {
        let modes = [offsetsType, indicesType, base, format];
        Sparse::create(Csc, matrix, [rows, cols, nnz], [offsets, indices, values], modes)
    };
    cusparseCscSetPointers(matrix: Handle, offsets: Address, indices: Address, values: Address)
        => sparse::set_pointers(matrix, Csc, [offsets, indices, values]);
    [cusparseCreateBsr: (), cusparseCreateConstBsr: ()] (
        matrix: Out<Handle>, brows: i64, bcols: i64, bnnz: i64, height: i64, width: i64, offsets: Address,
        indices: Address, values: Address, offsetsType: i32, indicesType: i32, base: i32, format: i32, order: i32,
    ) => {
        let (storage, modes) = (blocks([height, width], order)?, [offsetsType, indicesType, base, format]);
        Sparse::create(storage, matrix, [brows, bcols, bnnz], [offsets, indices, values], modes)
    };
    [cusparseCreateCoo: (), cusparseCreateConstCoo: ()] (
        matrix: Out<Handle>, rows: i64, cols: i64, nnz: i64, rowInd: Address, colInd: Address, values: Address,
        kind: i32, base: i32, format: i32,
    ) => Sparse::create(Coo, matrix, [rows, cols, nnz], [rowInd, colInd, values], [kind, kind, base, format]);
    cusparseCooSetPointers(matrix: Handle, rowInd: Address, colInd: Address, values: Address)
        => sparse::set_pointers(matrix, Coo, [rowInd, colInd, values]);
    cusparseCsrSetStridedBatch(matrix: Handle, count: i32, offsetsBatchStride: i64, columnsValuesBatchStride: i64)
        => sparse::set_batch(matrix, Csr, count, [offsetsBatchStride, columnsValuesBatchStride]);
    cusparseCooSetStridedBatch(matrix: Handle, count: i32, batchStride: i64)
        => sparse::set_batch(matrix, Coo, count, [batchStride; 2]);
    cusparseDestroySpMat(matrix: Handle) => sparse::MATRICES.remove(matrix).map(drop);
    cusparseSpMatSetValues(matrix: Handle, values: Address) => sparse::MATRICES.with(matrix, |it| it.values = values);
    [cusparseSpMatGetValues: (), cusparseConstSpMatGetValues: ()] (matrix: Handle, values: Out<Address>)
        => values.set("values", sparse::MATRICES.with(matrix, |it| it.values)?);
    cusparseSpMatSetAttribute(matrix: Handle, attribute: i32, data: In<i32>, dataSize: usize)
        => sparse::set_attribute(matrix, attribute, data, dataSize);
    cusparseSpMatGetSize(matrix: Handle, rows: Out<usize>, cols: Out<usize>, nnz: Out<usize>) => {
        let a = Sparse::of("A", matrix)?;
        rows.set("rows", a.lines[0])?;
        cols.set("cols", a.lines[1])?;
        nnz.set("nnz", a.stored)
    };

    cusparseSpMV_bufferSize(
        handle: Handle, opA: i32, _alpha: Factor, matA: Handle, vecX: Handle, _beta: Factor, vecY: Handle, compute: i32,
        alg: i32, bytes: Out<usize>,
    ) => product(Routine::SpMV, with_vectors(opA, [matA, vecX, vecY]), [compute, alg])
        .and_then(|_| buffer(handle, bytes));
    cusparseSpMV_preprocess(
        _handle: Handle, opA: i32, _alpha: Factor, matA: Handle, vecX: Handle, _beta: Factor, vecY: Handle,
        compute: i32, alg: i32,
    ) => product(Routine::SpMV, with_vectors(opA, [matA, vecX, vecY]), [compute, alg]).map(drop);
    cusparseSpMV(
        handle: Handle, opA: i32, alpha: Factor, matA: Handle, vecX: Handle, beta: Factor, vecY: Handle, compute: i32,
        alg: i32,
    ) => product(Routine::SpMV, with_vectors(opA, [matA, vecX, vecY]), [compute, alg])?.submit(handle, [alpha, beta]);

    cusparseSpMM_bufferSize(
        handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, _beta: Factor, matC: Handle,
        compute: i32, alg: i32, bytes: Out<usize>,
    ) => product(Routine::SpMM, with_matrices([opA, opB], [matA, matB, matC]), [compute, alg])
        .and_then(|_| buffer(handle, bytes));
    cusparseSpMM_preprocess(
        _handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, _beta: Factor, matC: Handle,
        compute: i32, alg: i32,
    ) => product(Routine::SpMM, with_matrices([opA, opB], [matA, matB, matC]), [compute, alg]).map(drop);
    cusparseSpMM(
        handle: Handle, opA: i32, opB: i32, alpha: Factor, matA: Handle, matB: Handle, beta: Factor, matC: Handle,
        compute: i32, alg: i32,
    ) => product(Routine::SpMM, with_matrices([opA, opB], [matA, matB, matC]), [compute, alg])?
        .submit(handle, [alpha, beta]);

    cusparseSDDMM_bufferSize(
        handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, _beta: Factor, matC: Handle,
        compute: i32, alg: i32, bytes: Out<usize>,
    ) => Sample::new([opA, opB], [matA, matB, matC], [compute, alg]).and_then(|_| buffer(handle, bytes));
    cusparseSDDMM_preprocess(
        _handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, _beta: Factor, matC: Handle,
        compute: i32, alg: i32,
    ) => Sample::new([opA, opB], [matA, matB, matC], [compute, alg]).map(drop);
    cusparseSDDMM(
        handle: Handle, opA: i32, opB: i32, alpha: Factor, matA: Handle, matB: Handle, beta: Factor, matC: Handle,
        compute: i32, alg: i32,
    ) => Sample::new([opA, opB], [matA, matB, matC], [compute, alg])?.submit(handle, [alpha, beta]);

    [
        cusparseSpSV_createDescr: (), cusparseSpSM_createDescr: (), cusparseCreateBsrsv2Info: (),
        cusparseCreateBsrsm2Info: (),
    ] (descr: Out<Handle>) => descr.set("descr", ANALYSES.add(Mutex::new(None)));
    [
        cusparseSpSV_destroyDescr: (), cusparseSpSM_destroyDescr: (), cusparseDestroyBsrsv2Info: (),
        cusparseDestroyBsrsm2Info: (),
    ] (descr: Handle) => ANALYSES.remove(descr).map(drop);
    cusparseSpSV_bufferSize(
        handle: Handle, opA: i32, _alpha: Factor, matA: Handle, vecX: Handle, vecY: Handle, compute: i32, alg: i32,
        _analysis: Handle, bytes: Out<usize>,
    ) => system(with_vectors(opA, [matA, vecX, vecY]), [compute, alg]).and_then(|_| buffer(handle, bytes));
    cusparseSpSV_analysis(
        _handle: Handle, opA: i32, _alpha: Factor, matA: Handle, vecX: Handle, vecY: Handle, compute: i32, alg: i32,
        analysis: Handle,
    ) => system(with_vectors(opA, [matA, vecX, vecY]), [compute, alg])?.analyse(analysis);
    cusparseSpSV_solve(
        handle: Handle, opA: i32, alpha: Factor, matA: Handle, vecX: Handle, vecY: Handle, compute: i32, alg: i32,
        analysis: Handle,
    ) => system(with_vectors(opA, [matA, vecX, vecY]), [compute, alg])?.submit(handle, alpha, analysis);
    cusparseSpSM_bufferSize(
        handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, matC: Handle, compute: i32,
        alg: i32, _analysis: Handle, bytes: Out<usize>,
    ) => system(with_matrices([opA, opB], [matA, matB, matC]), [compute, alg]).and_then(|_| buffer(handle, bytes));
    cusparseSpSM_analysis(
        _handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, matC: Handle, compute: i32,
        alg: i32, analysis: Handle,
    ) => system(with_matrices([opA, opB], [matA, matB, matC]), [compute, alg])?.analyse(analysis);
    cusparseSpSM_solve(
        handle: Handle, opA: i32, opB: i32, alpha: Factor, matA: Handle, matB: Handle, matC: Handle, compute: i32,
        alg: i32, analysis: Handle,
    ) => system(with_matrices([opA, opB], [matA, matB, matC]), [compute, alg])?.submit(handle, alpha, analysis);

    cusparseSpGEMM_createDescr(descr: Out<Handle>) => descr.set("descr", PRODUCTS.add(Mutex::new(false)));
    cusparseSpGEMM_destroyDescr(descr: Handle) => PRODUCTS.remove(descr).map(drop);
    cusparseSpGEMM_workEstimation(
        handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, _beta: Factor, matC: Handle,
        compute: i32, alg: i32, _descriptor: Handle, bytes: Out<usize>,
    ) => Gemm::new([opA, opB], [matA, matB, matC], [compute, alg]).and_then(|_| buffer(handle, bytes));
    cusparseSpGEMM_compute(
        handle: Handle, opA: i32, opB: i32, _alpha: Factor, matA: Handle, matB: Handle, _beta: Factor, matC: Handle,
        compute: i32, alg: i32, descriptor: Handle, bytes: Out<usize>, given: Address,
    ) => {
        let gemm = Gemm::new([opA, opB], [matA, matB, matC], [compute, alg])?;
        if given.is_null() { buffer(handle, bytes) } else { gemm.count(handle, matC, descriptor) }
    };
    cusparseSpGEMM_copy(
        handle: Handle, opA: i32, opB: i32, alpha: Factor, matA: Handle, matB: Handle, beta: Factor, matC: Handle,
        compute: i32, alg: i32, descriptor: Handle,
    ) => Gemm::new([opA, opB], [matA, matB, matC], [compute, alg])?.submit(handle, [alpha, beta], descriptor);

    [cusparseCreateSpVec: (), cusparseCreateConstSpVec: ()] (
        vector: Out<Handle>, size: i64, nnz: i64, indices: Address, values: Address, kind: i32, base: i32, format: i32,
    ) => {
        let values = (values, rules::stored("valueType", format)?);
        Vector::create(vector, [size, nnz], Indices::new(indices, kind, base)?, values)
    };
    cusparseDestroySpVec(vector: Handle) => SPARSE_VECTORS.remove(vector).map(drop);
    cusparseGather(handle: Handle, vecY: Handle, vecX: Handle) => Vectors::new(handle, vecX, vecY)?.gather();
    cusparseScatter(handle: Handle, vecX: Handle, vecY: Handle) => Vectors::new(handle, vecX, vecY)?.scatter();
    cusparseAxpby(handle: Handle, alpha: Factor, vecX: Handle, beta: Factor, vecY: Handle)
        => Vectors::new(handle, vecX, vecY)?.add([alpha, beta]);

    cusparseSparseToDense_bufferSize(handle: Handle, matA: Handle, matB: Handle, _alg: i32, bytes: Out<usize>)
        => Pair::new(matA, matB).and_then(|_| buffer(handle, bytes));
    cusparseSparseToDense(handle: Handle, matA: Handle, matB: Handle) => Pair::new(matA, matB)?.spread(handle);
    cusparseDenseToSparse_bufferSize(handle: Handle, matA: Handle, matB: Handle, _alg: i32, bytes: Out<usize>)
        => Pair::new(matB, matA).and_then(|_| buffer(handle, bytes));
    cusparseDenseToSparse_analysis(handle: Handle, matA: Handle, matB: Handle)
        => Pair::new(matB, matA)?.count(handle, matB);
    cusparseDenseToSparse_convert(handle: Handle, matA: Handle, matB: Handle) => Pair::new(matB, matA)?.gather(handle);
}
