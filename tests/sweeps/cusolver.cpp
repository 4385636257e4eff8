// cuSOLVER's dense routines, in one real and one complex type.
#include <cusolverDn.h>

#include "operands.h"

cusolverDnHandle_t solver;
cusolverDnParams_t options;
syevjInfo_t eigen_options;
gesvdjInfo_t singular_options;

void start() {
  NEED(cusolverDnCreate(&solver));
  NEED(cusolverDnSetStream(solver, stream));
  NEED(cusolverDnCreateParams(&options));
  NEED(cusolverDnCreateSyevjInfo(&eigen_options));
  NEED(cusolverDnCreateGesvdjInfo(&singular_options));
}

constexpr auto N = CUBLAS_OP_N;
constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;
constexpr auto kLeft = CUBLAS_SIDE_LEFT;
constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR;
constexpr auto kF32 = CUDA_R_32F;
constexpr int kWork = 1 << 22;

#define CALL(name, ...) SWEEP_NEAR(name, solver, __VA_ARGS__)
#define BOTH(name, ...) CALL(cusolverDnS##name, __VA_ARGS__); CALL(cusolverDnZ##name, __VA_ARGS__)
#define v() operand()
// Vectors, whose signs are free.
#define u() operand{true}
#define f() typed<float>()
#define info() integers(7, 7, 7, 7)
#define work() workspace()

void* host_work() {
  static void* it = malloc(kWork * 2);
  return it;
}

void list_calls() {
  BOTH(getrf, 5, 4, v(), 8, work(), integers(), info());
  CALL(cusolverDnSgetrf, 5, 5, v(), 8, work(), nullptr, info());
  CALL(cusolverDnSgetrf_bufferSize, 5, 4, v(), 5, any());
  BOTH(getrs, N, 5, 3, v(), 8, integers(1, 2, 3, 4, 5, 6, 7, 8, 9, 10), v(), 5, info());
  BOTH(potrf, kLower, 5, v(), 8, work(), kWork, info());
  CALL(cusolverDnSpotrf_bufferSize, kLower, 5, v(), 5, any());
  BOTH(potrs, kLower, 5, 3, v(), 8, v(), 5, info());
  BOTH(potri, kLower, 5, v(), 8, work(), kWork, info());
  CALL(cusolverDnSpotrfBatched, kLower, 5, batch(), 8, info(), 2);
  CALL(cusolverDnSpotrsBatched, kLower, 5, 1, batch(), 8, batch(), 5, info(), 2);
  BOTH(geqrf, 5, 4, v(), 8, v(), work(), kWork, info());
  CALL(cusolverDnSgeqrf_bufferSize, 5, 4, v(), 5, any());
  CALL(cusolverDnSorgqr, 5, 4, 3, v(), 8, v(), work(), kWork, info());
  CALL(cusolverDnSorgqr_bufferSize, 5, 4, 3, v(), 5, v(), any());
  CALL(cusolverDnSormqr, kLeft, N, 5, 4, 3, v(), 8, v(), v(), 5, work(), kWork, info());
  CALL(cusolverDnZunmqr, kLeft, N, 5, 4, 3, v(), 8, v(), v(), 5, work(), kWork, info());
  BOTH(sytrf, kLower, 5, v(), 8, integers(), work(), kWork, info());
  CALL(cusolverDnSsytrf_bufferSize, 5, v(), 5, any());
  CALL(cusolverDnSsyevd, kVectors, kLower, 5, u(), 8, v(), work(), kWork, info());
  CALL(cusolverDnZheevd, kVectors, kLower, 5, unwatched(), 8, v(), work(), kWork, info());
  CALL(cusolverDnSsyevd_bufferSize, kVectors, kLower, 5, v(), 5, v(), any());
  CALL(cusolverDnSsyevj, kVectors, kLower, 5, u(), 8, v(), work(), kWork, info(), eigen_options);
  CALL(cusolverDnSsyevjBatched, kVectors, kLower, 5, u(), 8, v(), work(), kWork, info(), eigen_options, 2);
  CALL(cusolverDnSgesvd, fixed('A'), fixed('A'), 5, 4, unwatched(), 8, v(), u(), 5, u(), 4, work(), kWork, work(), info());
  CALL(cusolverDnSgesvd_bufferSize, 5, 4, any());
  for (char left : {'A', 'S', 'O', 'N', 'a', 'V'}) {
    for (char right : {'A', 'S', 'O', 'N'}) {
      sweep::variant = {left, right, ' '};
      ONCE(cusolverDnSgesvd, solver, left, right, 5, 4, unwatched(), 8, v(), u(), 5, u(), 4, work(), kWork, nullptr, info());
      ONCE(cusolverDnSgesvd, solver, left, right, 5, 4, unwatched(), 8, v(), u(), 1, u(), 1, work(), kWork, nullptr, info());
    }
  }
  sweep::variant = "";
  CALL(cusolverDnSgesvdj, kVectors, 1, 5, 4, unwatched(), 8, v(), u(), 5, u(), 4, work(), kWork, info(), singular_options);
  CALL(cusolverDnSgesvdj, CUSOLVER_EIG_MODE_NOVECTOR, 1, 5, 4, unwatched(), 8, v(), u(), 5, u(), 4, work(), kWork, info(), singular_options);
  CALL(cusolverDnSgesvdjBatched, kVectors, 5, 4, unwatched(), 8, v(), u(), 5, u(), 4, work(), kWork, info(), singular_options, 2);
  CALL(cusolverDnSgesvdjBatched_bufferSize, kVectors, 32, 32, v(), 64, v(), v(), 64, v(), 64, any(), singular_options, 2);
  CALL(cusolverDnSgesvdaStridedBatched, kVectors, 4, 5, 4, v(), 8, fixed(64), v(), fixed(8), u(), 5, fixed(64), u(), 4, fixed(64), work(), kWork, info(), nullptr, 2);

  CALL(cusolverDnXgetrf, options, 5, 4, kF32, f(), 8, integers<int64_t>(), kF32, work(), kWork, host_work(), kWork, info());
  CALL(cusolverDnXgetrs, options, N, 5, 3, kF32, f(), 8, integers<int64_t>(1, 2, 3, 4, 5, 6, 7, 8, 9, 10), kF32, f(), 5, info());
  CALL(cusolverDnXpotrf, options, kLower, 5, kF32, f(), 8, kF32, work(), kWork, host_work(), kWork, info());
  CALL(cusolverDnXpotrs, options, kLower, 5, 3, kF32, f(), 8, kF32, f(), 5, info());
  CALL(cusolverDnXgeqrf, options, 5, 4, kF32, f(), 8, kF32, f(), kF32, work(), kWork, host_work(), kWork, info());
  CALL(cusolverDnXsyevd, options, kVectors, kLower, 5, kF32, typed<float>(true), 8, kF32, f(), kF32, work(), kWork, host_work(), kWork, info());
  CALL(cusolverDnXsyevBatched, options, kVectors, kLower, 5, kF32, typed<float>(true), 8, kF32, f(), kF32, work(), kWork, host_work(), kWork, info(), 2);
  CALL(cusolverDnXgesvd, options, fixed('S'), fixed('S'), 5, 4, kF32, (float*)unwatched(), 8, kF32, f(), kF32, typed<float>(true), 5, kF32, typed<float>(true), 4, kF32, work(), kWork, host_work(), kWork, info());
  CALL(cusolverDnXsytrs, kLower, 5, 3, kF32, f(), 8, integers<int64_t>(1, 2, 3, 4, 5, 6, 7, 8, 9, 10), kF32, f(), 5, work(), kWork, host_work(), kWork, info());
  CALL(cusolverDnXgeev, options, CUSOLVER_EIG_MODE_NOVECTOR, kVectors, 5, kF32, (float*)unwatched(), 8, kF32, f(), kF32, f(), 5, kF32, (float*)unwatched(), 5, kF32, work(), kWork, host_work(), kWork, info());
  CALL(cusolverDnSpotri_bufferSize, kLower, 5, v(), 5, any());
  CALL(cusolverDnSormqr_bufferSize, kLeft, N, 5, 4, 3, v(), 5, v(), v(), 5, any());
  CALL(cusolverDnSsyevj_bufferSize, kVectors, kLower, 5, v(), 5, v(), any(), eigen_options);
  CALL(cusolverDnSsyevjBatched_bufferSize, kVectors, kLower, 5, v(), 5, v(), any(), eigen_options, 2);
  CALL(cusolverDnSgesvdj_bufferSize, kVectors, 1, 5, 4, v(), 5, v(), v(), 5, v(), 4, any(), singular_options);
  SWEEP_NEAR(cusolverDnXsyevjSetMaxSweeps, eigen_options, 100);
  SWEEP_NEAR(cusolverDnXsyevjSetTolerance, eigen_options, 1e-7);
}
