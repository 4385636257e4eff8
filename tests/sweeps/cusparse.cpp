// cuSPARSE's generic routines in each format, and some of the older ones.
#include <cusparse.h>

#include <array>

#include "operands.h"

cusparseHandle_t sparse;

void start() {
  NEED(cusparseCreate(&sparse));
  NEED(cusparseSetStream(sparse, stream));
}

constexpr auto N = CUSPARSE_OPERATION_NON_TRANSPOSE;
constexpr auto kF32 = CUDA_R_32F;
constexpr auto kI32 = CUSPARSE_INDEX_32I;
constexpr auto kZero = CUSPARSE_INDEX_BASE_ZERO;
constexpr auto kColumns = CUSPARSE_ORDER_COL;

enum Format { kCsr, kCsc, kCoo, kBsr };

// Indices of either width, made before a trial's change picks one.
struct Indices {
  void* by_type[4];

  template <class... Values>
  Indices(Values... values) : by_type{nullptr, integers<short>(values...), integers(values...), integers<long>(values...)} {}
  void* of(cusparseIndexType_t type) const { return by_type[type >= 1 && type <= 3 ? type : 2]; }
};

// A lower triangle of 4 by 4, or of as many blocks of 2 by 2.
struct Triangle {
  Indices row_starts{0, 1, 3, 4, 6}, columns{0, 0, 1, 2, 1, 3}, rows{0, 1, 1, 2, 3, 3};
  Indices column_starts{0, 2, 4, 5, 6}, rows_by_column{0, 1, 1, 3, 2, 3};
  float* values = operand();
};

LAZY(Triangle*, triangle, static std::unique_ptr<Triangle> last; last.reset(it = new Triangle))

int side(Format format) { return format == kBsr ? 8 : 4; }

int create(cusparseSpMatDescr_t* it, Format format, cudaDataType type, cusparseIndexType_t starts = kI32, cusparseIndexType_t index = kI32) {
  const Triangle& t = *triangle();
  switch (format) {
    case kCsr: return cusparseCreateCsr(it, 4, 4, 6, t.row_starts.of(starts), t.columns.of(index), t.values, starts, index, kZero, type);
    case kCsc: return cusparseCreateCsc(it, 4, 4, 6, t.column_starts.of(starts), t.rows_by_column.of(index), t.values, starts, index, kZero, type);
    case kCoo: return cusparseCreateCoo(it, 4, 4, 6, t.rows.of(index), t.columns.of(index), t.values, index, kZero, type);
    default: return cusparseCreateBsr(it, 4, 4, 6, 2, 2, t.row_starts.of(starts), t.columns.of(index), t.values, starts, index, kZero, type, CUSPARSE_ORDER_ROW);
  }
}

constexpr cudaDataType kTypes[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF, CUDA_R_8I, CUDA_R_32I, CUDA_C_32F, CUDA_C_64F, CUDA_C_16F, CUDA_C_16BF};
const float kTwo[4] = {2};
size_t bytes;

// An operand that comes with the triangle, which a capture is too late to upload.
float* dense() { return triangle(), typed<float>(); }

int spmv(Format format, cusparseIndexType_t starts, cusparseIndexType_t index, cusparseOperation_t operation, cudaDataType a_type, cudaDataType x_type, cudaDataType y_type, cudaDataType compute, cusparseSpMVAlg_t algorithm, int longer, float* from, float* to) {
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t x, y;
  STEP(1, create(&a, format, a_type, starts, index));
  STEP(2, cusparseCreateDnVec(&x, side(format) + longer, from, x_type));
  STEP(2, cusparseCreateDnVec(&y, side(format), to, y_type));
  STEP(3, cusparseSpMV_bufferSize(sparse, operation, kTwo, a, x, kTwo, y, compute, algorithm, &bytes));
  return cusparseSpMV(sparse, operation, kTwo, a, x, kTwo, y, compute, algorithm, workspace());
}

int spmm(Format format, cusparseIndexType_t starts, cusparseIndexType_t index, cusparseOperation_t first, cusparseOperation_t second, cusparseOrder_t b_order, cusparseOrder_t c_order, cudaDataType type, cudaDataType compute, cusparseSpMMAlg_t algorithm, int batches, float* from, float* to) {
  cusparseSpMatDescr_t a;
  cusparseDnMatDescr_t b, c;
  const int n = side(format);
  STEP(1, create(&a, format, type, starts, index));
  STEP(2, cusparseCreateDnMat(&b, n, n, 8, from, type, b_order));
  STEP(2, cusparseCreateDnMat(&c, n, n, 8, to, type, c_order));
  if (batches == 4) STEP(4, format == kCoo ? cusparseCooSetStridedBatch(a, 4, 0) : cusparseCsrSetStridedBatch(a, 4, 0, 0));
  STEP(4, cusparseDnMatSetStridedBatch(b, batches, 64) | cusparseDnMatSetStridedBatch(c, batches, 64));
  STEP(3, cusparseSpMM_bufferSize(sparse, first, second, kTwo, a, b, kTwo, c, compute, algorithm, &bytes));
  return cusparseSpMM(sparse, first, second, kTwo, a, b, kTwo, c, compute, algorithm, workspace());
}

// Asks for the sizes of a routine's buffer, with these types of its sparse matrix, its dense inputs,
// its dense result and its arithmetic.
int takes_types(int routine, Format format, cudaDataType of_sparse, cudaDataType of_input, cudaDataType of_result, cudaDataType compute, float* data) {
  cusparseSpMatDescr_t a, c;
  cusparseDnVecDescr_t x, y;
  cusparseDnMatDescr_t b, d;
  cusparseSpGEMMDescr_t state;
  const int n = side(format);
  STEP(1, create(&a, format, of_sparse) | create(&c, format, of_result));
  STEP(2, cusparseCreateDnVec(&x, n, data, of_input) | cusparseCreateDnVec(&y, n, data + 512, of_result));
  STEP(2, cusparseCreateDnMat(&b, n, n, 8, data, of_input, kColumns) | cusparseCreateDnMat(&d, n, n, 8, data + 512, of_result, kColumns));
  if (routine == 0) return cusparseSpMV_bufferSize(sparse, N, kTwo, a, x, kTwo, y, compute, CUSPARSE_SPMV_ALG_DEFAULT, &bytes);
  if (routine == 1) return cusparseSpMM_bufferSize(sparse, N, N, kTwo, a, b, kTwo, d, compute, CUSPARSE_SPMM_ALG_DEFAULT, &bytes);
  if (routine == 2) return cusparseSDDMM_bufferSize(sparse, N, N, kTwo, b, b, kTwo, c, compute, CUSPARSE_SDDMM_ALG_DEFAULT, &bytes);
  NEED(cusparseSpGEMM_createDescr(&state));
  return cusparseSpGEMM_workEstimation(sparse, N, N, kTwo, a, a, kTwo, c, compute, CUSPARSE_SPGEMM_DEFAULT, state, &bytes, nullptr);
}

// The same for every type of the result and of the arithmetic. Each that is taken sets a bit.
int taken_types(int routine, Format format, int of_sparse, int of_input, float* data, std::array<int, 10>* taken) {
  for (int result = 0; result < 10; ++result)
    for (int compute = 0; compute < 10; ++compute)
      (*taken)[result] |= !takes_types(routine, format, kTypes[of_sparse], kTypes[of_input], kTypes[result], kTypes[compute], data) << compute;
  return 0;
}

int sddmm(Format format, cusparseIndexType_t starts, cusparseIndexType_t index, cusparseOperation_t first, cusparseOperation_t second, cusparseOrder_t order, cudaDataType type, cudaDataType compute, cusparseSDDMMAlg_t algorithm, float* left, float* right) {
  cusparseSpMatDescr_t c;
  cusparseDnMatDescr_t a, b;
  const int n = side(format);
  STEP(1, create(&c, format, type, starts, index));
  STEP(2, cusparseCreateDnMat(&a, n, n, 8, left, type, order) | cusparseCreateDnMat(&b, n, n, 8, right, type, kColumns));
  STEP(3, cusparseSDDMM_bufferSize(sparse, first, second, kTwo, a, b, kTwo, c, compute, algorithm, &bytes));
  return cusparseSDDMM(sparse, first, second, kTwo, a, b, kTwo, c, compute, algorithm, workspace());
}

int spsv(Format format, cusparseIndexType_t starts, cusparseIndexType_t index, cusparseOperation_t operation, cudaDataType type, cusparseSpSVAlg_t algorithm, cusparseFillMode_t fill, int analyses, float* from, float* to) {
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t x, y;
  cusparseSpSVDescr_t state;
  STEP(1, create(&a, format, type, starts, index));
  STEP(2, cusparseCreateDnVec(&x, side(format), from, type) | cusparseCreateDnVec(&y, side(format), to, type));
  STEP(4, cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
  NEED(cusparseSpSV_createDescr(&state));
  STEP(3, cusparseSpSV_bufferSize(sparse, operation, kTwo, a, x, y, type, algorithm, state, &bytes));
  if (analyses) STEP(5, cusparseSpSV_analysis(sparse, operation, kTwo, a, x, y, type, algorithm, state, workspace()));
  return cusparseSpSV_solve(sparse, operation, kTwo, a, x, y, type, algorithm, state);
}

int spsm(Format format, cusparseIndexType_t starts, cusparseIndexType_t index, cusparseOperation_t first, cusparseOperation_t second, cusparseOrder_t order, cudaDataType type, cusparseSpSMAlg_t algorithm, float* from, float* to) {
  cusparseSpMatDescr_t a;
  cusparseDnMatDescr_t b, c;
  cusparseSpSMDescr_t state;
  const int n = side(format);
  STEP(1, create(&a, format, type, starts, index));
  STEP(2, cusparseCreateDnMat(&b, n, n, 8, from, type, order) | cusparseCreateDnMat(&c, n, n, 8, to, type, kColumns));
  NEED(cusparseSpSM_createDescr(&state));
  STEP(3, cusparseSpSM_bufferSize(sparse, first, second, kTwo, a, b, c, type, algorithm, state, &bytes));
  STEP(5, cusparseSpSM_analysis(sparse, first, second, kTwo, a, b, c, type, algorithm, state, workspace()));
  return cusparseSpSM_solve(sparse, first, second, kTwo, a, b, c, type, algorithm, state);
}

int spgemm(Format format, cusparseIndexType_t index, cusparseOperation_t first, cusparseOperation_t second, cudaDataType type, cudaDataType compute, cusparseSpGEMMAlg_t algorithm, float beta, int* starts, int* columns, float* values) {
  cusparseSpMatDescr_t a, c;
  cusparseSpGEMMDescr_t state;
  const float betas[4] = {beta};
  char* const work = workspace();
  STEP(1, create(&a, format, type, index, index));
  STEP(2, cusparseCreateCsr(&c, side(format), side(format), 0, starts, nullptr, nullptr, index, index, kZero, type));
  NEED(cusparseSpGEMM_createDescr(&state));
  for (char* buffer : {(char*)nullptr, work})
    STEP(3, cusparseSpGEMM_workEstimation(sparse, first, second, kTwo, a, a, betas, c, compute, algorithm, state, &bytes, buffer));
  for (char* buffer : {(char*)nullptr, work + (64 << 20)})
    STEP(5, cusparseSpGEMM_compute(sparse, first, second, kTwo, a, a, betas, c, compute, algorithm, state, &bytes, buffer));
  STEP(6, cusparseCsrSetPointers(c, starts, columns, values));
  return cusparseSpGEMM_copy(sparse, first, second, kTwo, a, a, betas, c, compute, algorithm, state);
}

int to_dense(Format format, cusparseIndexType_t starts, cusparseIndexType_t index, cusparseOrder_t order, cudaDataType from_type, cudaDataType to_type, int wider, float*, float* to) {
  cusparseSpMatDescr_t a;
  cusparseDnMatDescr_t b;
  STEP(1, create(&a, format, from_type, starts, index));
  STEP(2, cusparseCreateDnMat(&b, side(format), side(format) + wider, 16, to, to_type, order));
  STEP(3, cusparseSparseToDense_bufferSize(sparse, a, b, CUSPARSE_SPARSETODENSE_ALG_DEFAULT, &bytes));
  return cusparseSparseToDense(sparse, a, b, CUSPARSE_SPARSETODENSE_ALG_DEFAULT, workspace());
}

int count_dense(Format format, cusparseIndexType_t starts, cusparseIndexType_t index, cusparseOrder_t order, cudaDataType type, float* from, float*) {
  cusparseSpMatDescr_t b;
  cusparseDnMatDescr_t a;
  STEP(1, create(&b, format, type, starts, index));
  STEP(2, cusparseCreateDnMat(&a, side(format), side(format), 8, from, type, order));
  STEP(3, cusparseDenseToSparse_bufferSize(sparse, a, b, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, &bytes));
  return cusparseDenseToSparse_analysis(sparse, a, b, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, workspace());
}

int gather(int size, cusparseIndexType_t index, cudaDataType sparse_type, cudaDataType dense_type, float* from, float* to) {
  cusparseSpVecDescr_t x;
  cusparseDnVecDescr_t y;
  STEP(1, cusparseCreateSpVec(&x, 8, 2, triangle()->row_starts.of(index), to, index, kZero, sparse_type));
  STEP(2, cusparseCreateDnVec(&y, size, from, dense_type));
  return cusparseGather(sparse, y, x);
}

LAZY(cusparseMatDescr_t, general, NEED(cusparseCreateMatDescr(&it)))

void list_calls() {
  for (Format format : {kCsr, kCsc, kCoo, kBsr}) {
    sweep::variant = "format " + std::to_string(format) + " ";
    // One change makes no pair of wide indices.
    PLAINLY(spmv, format, CUSPARSE_INDEX_64I, CUSPARSE_INDEX_64I, N, kF32, kF32, kF32, kF32, CUSPARSE_SPMV_ALG_DEFAULT, 0, dense(), dense());
    SWEEP_NEAR(spmv, fixed(format), kI32, kI32, N, kF32, kF32, kF32, kF32, CUSPARSE_SPMV_ALG_DEFAULT, 0, dense(), dense());
    SWEEP_NEAR(spmm, fixed(format), kI32, kI32, N, N, kColumns, kColumns, kF32, kF32, CUSPARSE_SPMM_ALG_DEFAULT, 1, dense(), dense());
    SWEEP_NEAR(spmm, fixed(format), kI32, kI32, CUSPARSE_OPERATION_TRANSPOSE, N, CUSPARSE_ORDER_ROW, CUSPARSE_ORDER_ROW, kF32, kF32, CUSPARSE_SPMM_ALG_DEFAULT, 1, dense(), dense());
    SWEEP_NEAR(sddmm, fixed(format), kI32, kI32, N, N, kColumns, kF32, kF32, CUSPARSE_SDDMM_ALG_DEFAULT, dense(), dense());
    SWEEP_NEAR(spsv, fixed(format), kI32, kI32, N, kF32, CUSPARSE_SPSV_ALG_DEFAULT, CUSPARSE_FILL_MODE_LOWER, 1, dense(), dense());
    SWEEP_NEAR(spsm, fixed(format), kI32, kI32, N, N, kColumns, kF32, CUSPARSE_SPSM_ALG_DEFAULT, dense(), dense());
    SWEEP_NEAR(spgemm, fixed(format), kI32, N, N, kF32, kF32, CUSPARSE_SPGEMM_DEFAULT, 0, integers(), integers(), dense());
    SWEEP_NEAR(to_dense, fixed(format), kI32, kI32, kColumns, kF32, kF32, 0, dense(), dense());
    SWEEP_NEAR(count_dense, fixed(format), kI32, kI32, kColumns, kF32, dense(), dense());
  }
  for (int routine = 0; routine < 4; ++routine) {
    for (int input = 0; input < 10; ++input) {
      for (int matrix = routine < 2 ? 0 : input; matrix < (routine < 2 ? 10 : input + 1); ++matrix) {
        sweep::variant = "routine " + std::to_string(routine) + ", types " + std::to_string(matrix) + " and " + std::to_string(input) + " ";
        PLAINLY(taken_types, routine, kCsr, matrix, input, dense(), out());
        if (matrix == input && routine < 2) PLAINLY(taken_types, routine, kCoo, matrix, input, dense(), out());
        if (matrix == input && routine < 3) PLAINLY(taken_types, routine, kBsr, matrix, input, dense(), out());
      }
    }
  }
  for (auto [format, algorithm] : {std::pair{kCsr, 4}, {kCsr, 6}, {kCsr, 12}, {kCsc, 12}, {kCoo, 1}, {kCoo, 2}, {kCoo, 3}, {kCoo, 5}, {kBsr, 14}}) {
    for (int way = 0; way < 16; ++way) {
      sweep::variant = "format " + std::to_string(format) + ", algorithm " + std::to_string(algorithm) + ", way " + std::to_string(way) + " ";
      const Format storage = format;
      const auto chosen = cusparseSpMMAlg_t(algorithm);
      PLAINLY(spmm, storage, kI32, kI32, cusparseOperation_t(way & 1), N, cusparseOrder_t(1 + way / 2 % 2), cusparseOrder_t(1 + way / 4 % 2), kF32, kF32, chosen, way < 8 ? 1 : 4, dense(), dense());
    }
  }
  sweep::variant = "";
  SWEEP_NEAR(gather, 8, kI32, kF32, kF32, dense(), dense());
  SWEEP_NEAR(cusparseCreateCsr, any(), 4, 4, 6, integers(), integers(), typed<float>(), kI32, kI32, kZero, kF32);
  SWEEP_NEAR(cusparseCreateCsr, any(), 4, 4, 0, nullptr, nullptr, nullptr, kI32, kI32, kZero, kF32);
  SWEEP_NEAR(cusparseCreateCoo, any(), 4, 4, 6, integers(), integers(), typed<float>(), kI32, kZero, kF32);
  SWEEP_NEAR(cusparseCreateBsr, any(), 4, 4, 6, 2, 2, integers(), integers(), typed<float>(), kI32, kI32, kZero, kF32, kColumns);
  SWEEP_NEAR(cusparseCreateDnMat, any(), 4, 3, 4, typed<float>(), kF32, kColumns);
  SWEEP_NEAR(cusparseCreateDnMat, any(), 0, 3, 1, nullptr, kF32, kColumns);
  SWEEP_NEAR(cusparseCreateDnVec, any(), 4, typed<float>(), kF32);
  SWEEP_NEAR(cusparseCreateDnVec, any(), 0, nullptr, kF32);
  SWEEP_NEAR(cusparseCreateSpVec, any(), 4, 3, integers(), typed<float>(), kI32, kZero, kF32);
  SWEEP_NEAR(cusparseSetMatType, general(), CUSPARSE_MATRIX_TYPE_GENERAL);
  SWEEP_NEAR(cusparseXcoo2csr, sparse, integers(0, 0, 0), 3, 4, integers(7, 7), fixed(kZero));
  SWEEP_NEAR(cusparseXcsr2coo, sparse, integers(0, 1, 3, 3, 3, 3, 3, 3, 3), fixed(3), 4, integers(7, 7), fixed(kZero));
  SWEEP_NEAR(cusparseXcoosortByRow, sparse, fixed(4), 4, 3, integers(2, 0, 1), integers(), integers(0, 1, 2), workspace());
  SWEEP_NEAR(cusparseCsr2cscEx2, sparse, fixed(4), fixed(4), fixed(6), typed<float>(), integers(0, 1, 3, 4, 6), integers(0, 0, 1, 2, 1, 3), typed<float>(), integers(), integers(), kF32, CUSPARSE_ACTION_NUMERIC, fixed(kZero), CUSPARSE_CSR2CSC_ALG1, workspace());
  SWEEP_NEAR(cusparseSbsrmv, sparse, CUSPARSE_DIRECTION_ROW, N, fixed(4), fixed(4), fixed(6), scalar(), general(), operand(), integers(0, 1, 3, 4, 6), integers(0, 0, 1, 2, 1, 3), 2, operand(), scalar(), operand());
  SWEEP_NEAR(cusparseSbsrmm, sparse, CUSPARSE_DIRECTION_ROW, N, N, fixed(4), 3, fixed(4), fixed(6), scalar(), general(), operand(), integers(0, 1, 3, 4, 6), integers(0, 0, 1, 2, 1, 3), 2, operand(), 8, scalar(), operand(), 8);
}
