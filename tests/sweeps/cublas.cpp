// cuBLAS, in one real and one complex type.
#include <cublas_v2.h>

#include "operands.h"

cublasHandle_t blas;

void start() {
  NEED(cublasCreate(&blas));
  NEED(cublasSetStream(blas, stream));
}

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;
constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;
constexpr auto kLeft = CUBLAS_SIDE_LEFT;
constexpr auto kDiagonal = CUBLAS_DIAG_NON_UNIT;
constexpr auto kF32 = CUDA_R_32F;

#define CALL(name, ...) SWEEP_NEAR(name, blas, __VA_ARGS__)
#define BOTH(name, ...) CALL(cublasS##name, __VA_ARGS__); CALL(cublasZ##name, __VA_ARGS__)
#define v() operand()
#define s() scalar()

int gemm_ex(cublasOperation_t first, int m, int k, void* a, cudaDataType a_type, int lda, void* b, cudaDataType b_type, void* c, cudaDataType c_type, int ldc, cublasComputeType_t compute, int algorithm) {
  const double zero[2] = {};
  return cublasGemmEx(blas, first, N, m, 4, k, zero, a, a_type, lda, b, b_type, 16, zero, c, c_type, ldc, compute, cublasGemmAlgo_t(algorithm));
}

template <auto set, auto get, class Value>
int set_and_get(Value value, Value* after) {
  Value before;
  NEED(get(blas, &before));
  STEP(0, set(blas, value));
  return get(blas, after) | set(blas, before);
}

constexpr auto math_mode = set_and_get<cublasSetMathMode, cublasGetMathMode, cublasMath_t>;
constexpr auto pointer_mode = set_and_get<cublasSetPointerMode, cublasGetPointerMode, cublasPointerMode_t>;
constexpr auto atomics_mode = set_and_get<cublasSetAtomicsMode, cublasGetAtomicsMode, cublasAtomicsMode_t>;
constexpr auto processors = set_and_get<cublasSetSmCountTarget, cublasGetSmCountTarget, int>;

int set_workspace(int offset, size_t bytes) {
  STEP(0, cublasSetWorkspace(blas, static_cast<char*>(workspace::get()) + offset, bytes));
  return cublasSetStream(blas, stream);
}

void list_calls() {
  BOTH(axpy, 5, s(), v(), 2, v(), 2);
  BOTH(copy, 5, v(), 2, v(), 2);
  BOTH(swap, 5, v(), 2, v(), 2);
  BOTH(scal, 5, s(), v(), 2);
  BOTH(rot, 5, v(), 2, v(), 2, s(), s());
  CALL(cublasSdot, 5, v(), 2, v(), 2, s());
  CALL(cublasZdotc, 5, v(), 2, v(), 2, s());
  CALL(cublasSasum, 5, v(), 2, s());
  CALL(cublasDznrm2, 5, v(), 2, s());
  CALL(cublasIsamax, 5, v(), 2, s());
  CALL(cublasIzamin, 5, v(), 2, s());
  CALL(cublasSrotm, 5, v(), 2, v(), 2, in(-1.f, 2, 3, 4, 5));
  BOTH(rotg, s(), scalar{3}, s(), s());
  CALL(cublasSrotmg, s(), scalar{3}, s(), s(), s());
  CALL(cublasAxpyEx, 5, typed_scalar<float>(), kF32, typed<float>(), kF32, 2, typed<float>(), kF32, 2, kF32);
  CALL(cublasDotEx, 5, typed<float>(), kF32, 2, typed<float>(), kF32, 2, typed_scalar<float>(), kF32, kF32);
  CALL(cublasScalEx, 5, typed_scalar<float>(), kF32, typed<float>(), kF32, 2, kF32);
  CALL(cublasNrm2Ex, 5, typed<float>(), kF32, 2, typed_scalar<float>(), kF32, kF32);
  CALL(cublasAsumEx, 5, typed<float>(), kF32, 2, typed_scalar<float>(), kF32, kF32);
  CALL(cublasCopyEx, 5, typed<float>(), kF32, 2, typed<float>(), kF32, 2);
  CALL(cublasSwapEx, 5, typed<float>(), kF32, 2, typed<float>(), kF32, 2);
  CALL(cublasIamaxEx, 5, typed<float>(), kF32, 2, s());

  for (int x : {0, 2, 4, 14}) {
    for (int number : {0, 2, 4, 14}) {
      for (int execution : {0, 2, 4}) {
        sweep::variant = std::to_string(x) + " and " + std::to_string(number) + " in " + std::to_string(execution) + " ";
        const auto of_x = cudaDataType(x), of_number = cudaDataType(number), within = cudaDataType(execution);
        PLAINLY(cublasScalEx, blas, 5, (float*)any(), of_number, workspace(), of_x, 1, within);
        PLAINLY(cublasNrm2Ex, blas, 5, workspace(), of_x, 1, (float*)any(), of_number, within);
        PLAINLY(cublasAsumEx, blas, 5, workspace(), of_x, 1, (float*)any(), of_number, within);
      }
    }
  }
  sweep::variant = "";

  BOTH(gemv, N, 5, 3, s(), v(), 8, v(), 2, s(), v(), 2);
  CALL(cublasSgemv, T, 5, 3, scalar{0}, v(), 5, v(), 2, scalar{0}, v(), 2);
  BOTH(gbmv, N, 5, 4, 1, 2, s(), v(), 4, v(), 2, s(), v(), 2);
  BOTH(symv, kLower, 5, s(), v(), 5, v(), 2, s(), v(), 2);
  BOTH(trmv, kLower, N, kDiagonal, 5, v(), 5, v(), 2);
  BOTH(trsv, kLower, N, kDiagonal, 5, v(), 8, v(), 2);
  CALL(cublasStbmv, kLower, N, kDiagonal, 5, 2, v(), 3, v(), 2);
  CALL(cublasStbsv, kLower, N, kDiagonal, 5, 2, v(), 3, v(), 2);
  CALL(cublasStpmv, kLower, N, kDiagonal, 5, v(), v(), 2);
  CALL(cublasZtpsv, kLower, N, kDiagonal, 5, v(), v(), 2);
  CALL(cublasZhemv, kLower, 5, s(), v(), 5, v(), 2, s(), v(), 2);
  CALL(cublasZhbmv, kLower, 5, 2, s(), v(), 3, v(), 2, s(), v(), 2);
  CALL(cublasSspmv, kLower, 5, s(), v(), v(), 2, s(), v(), 2);
  CALL(cublasSger, 5, 3, s(), v(), 2, v(), 2, v(), 5);
  CALL(cublasZgerc, 5, 3, s(), v(), 2, v(), 2, v(), 5);
  BOTH(syr, kLower, 5, s(), v(), 2, v(), 5);
  CALL(cublasZher2, kLower, 5, s(), v(), 2, v(), 2, v(), 5);
  CALL(cublasSspr2, kLower, 5, s(), v(), 2, v(), 2, v());
  CALL(cublasSgemvBatched, N, 5, 3, s(), batch(), 8, batch(), 2, s(), batch(), 2, 2);
  CALL(cublasSgemvStridedBatched, N, 5, 3, s(), v(), 8, 64, v(), 2, 16, s(), v(), 2, fixed(16), 2);

  BOTH(gemm, N, N, 5, 3, 4, s(), v(), 5, v(), 4, s(), v(), 5);
  CALL(cublasSgemm, T, T, 0, 3, 4, s(), v(), 4, v(), 3, s(), v(), 1);
  CALL(cublasSgemm, N, N, 5, 3, 0, s(), v(), 5, v(), 1, s(), v(), 5);
  CALL(cublasZgemm3m, C, N, 5, 3, 4, s(), v(), 5, v(), 4, s(), v(), 5);
  CALL(cublasHgemm, N, N, 5, 3, 4, s(), v(), 5, v(), 4, s(), v(), 5);
  CALL(cublasSgemmBatched, N, N, 5, 3, 4, s(), batch(), 5, batch(), 4, s(), batch(), 5, 2);
  CALL(cublasSgemmStridedBatched, N, N, 5, 3, 4, s(), v(), 5, 64, v(), 4, 64, s(), v(), 5, 64, 2);
  CALL(cublasSgemmEx, N, N, 4, 4, 4, s(), typed<float>(), kF32, 8, typed<float>(), kF32, 8, s(), typed<float>(), kF32, 8);
  CALL(cublasSgemmGroupedBatched, in(N), in(N), in(5), in(3), in(4), s(), batch(), in(5), batch(), in(4), s(), batch(), in(5), fixed(1), in(2));
  SWEEP_NEAR(gemm_ex, N, 8, 8, typed<float>(), kF32, 16, typed<float>(), kF32, typed<float>(), kF32, 16, CUBLAS_COMPUTE_32F, 23);
  for (int compute : {64, 65, 68, 69, 70, 71, 72, 73, 74, 75, 77, 78, 79}) {
    for (int from : {0, 1, 2, 3, 4, 5, 6, 7, 8, 14, 28}) {
      for (int to : {0, 1, 2, 3, 4, 5, 10, 14}) {
        sweep::variant = std::to_string(compute) + " of " + std::to_string(from) + " to " + std::to_string(to) + " ";
        PLAINLY(gemm_ex, T, 16, 16, workspace(), cudaDataType(from), 16, workspace(), cudaDataType(from), (char*)workspace::get() + 65536, cudaDataType(to), 16, cublasComputeType_t(compute), -1);
      }
    }
  }
  sweep::variant = "";
  BOTH(symm, kLeft, kLower, 5, 3, s(), v(), 5, v(), 5, s(), v(), 5);
  CALL(cublasZhemm, kLeft, kLower, 5, 3, s(), v(), 5, v(), 5, s(), v(), 5);
  BOTH(syrk, kLower, N, 5, 3, s(), v(), 5, s(), v(), 5);
  CALL(cublasZherk, kLower, N, 5, 3, s(), v(), 5, s(), v(), 5);
  BOTH(syr2k, kLower, N, 5, 3, s(), v(), 5, v(), 5, s(), v(), 5);
  BOTH(syrkx, kLower, N, 5, 3, s(), v(), 5, v(), 5, s(), v(), 5);
  CALL(cublasZher2k, kLower, N, 5, 3, s(), v(), 5, v(), 5, s(), v(), 5);
  CALL(cublasZherkx, kLower, N, 5, 3, s(), v(), 5, v(), 5, s(), v(), 5);
  BOTH(trmm, kLeft, kLower, N, kDiagonal, 5, 3, s(), v(), 5, v(), 5, v(), 5);
  BOTH(trsm, kLeft, kLower, N, kDiagonal, 5, 3, s(), v(), 8, v(), 5);
  CALL(cublasStrsmBatched, kLeft, kLower, N, kDiagonal, 5, 3, s(), batch(), 8, batch(), 5, 2);
  BOTH(geam, N, T, 5, 3, s(), v(), 5, s(), v(), 3, v(), 5);
  BOTH(dgmm, kLeft, 5, 3, v(), 5, v(), 2, v(), 5);
  CALL(cublasStpttr, kLower, 5, v(), v(), 5);
  CALL(cublasStrttp, kLower, 5, v(), 5, v());

  BOTH(getrfBatched, 5, batch(), 8, integers(), integers(7, 7), 2);
  CALL(cublasSgetrfBatched, 5, batch(), 8, nullptr, integers(7, 7), 2);
  CALL(cublasSgetrsBatched, N, 2, 3, batch(), 8, integers(1, 1, 1, 1, 1, 1, 1, 1), batch(), 5, s(), 1);
  CALL(cublasSgetriBatched, 5, batch(), 8, nullptr, batch(), 5, integers(7, 7), 2);
  CALL(cublasSmatinvBatched, 5, batch(), 8, batch(), 5, integers(7, 7), 2);
  CALL(cublasSmatinvBatched, 32, batch(), 32, batch(), 32, integers(7, 7), fixed(0));
  BOTH(geqrfBatched, 5, 3, batch(), 8, batch(), s(), 2);
  CALL(cublasSgelsBatched, N, 5, 3, 2, batch(), 8, batch(), 5, s(), integers(7, 7), 2);

  SWEEP_NEAR(cublasSetVector, 5, 4, typed_scalar<float>(), 2, typed<float>(), 2);
  SWEEP_NEAR(cublasGetVectorAsync, 5, 4, typed<float>(), 2, typed_scalar<float>(), 2, stream);
  SWEEP_NEAR(cublasSetMatrixAsync, 5, 3, 4, typed_scalar<float>(), 5, typed<float>(), 5, stream);
  SWEEP_NEAR(cublasGetMatrix, 5, 3, 4, typed<float>(), 5, typed_scalar<float>(), 5);
  SWEEP_NEAR(math_mode, CUBLAS_DEFAULT_MATH, out());
  SWEEP_NEAR(pointer_mode, CUBLAS_POINTER_MODE_HOST, out());
  SWEEP_NEAR(atomics_mode, CUBLAS_ATOMICS_ALLOWED, out());
  SWEEP(processors, 64, fixed(out()));
  SWEEP(set_workspace, 256, 1 << 20);
}
