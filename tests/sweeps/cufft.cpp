// cuFFT: each plan that is made is also executed.
#include <cufftXt.h>

#include "operands.h"

void start() {}

int execute(cufftHandle plan, cufftType type, void* from, void* to, int direction) {
  switch (type) {
    case CUFFT_C2C: return cufftExecC2C(plan, (cufftComplex*)from, (cufftComplex*)to, direction);
    case CUFFT_R2C: return cufftExecR2C(plan, (float*)from, (cufftComplex*)to);
    case CUFFT_C2R: return cufftExecC2R(plan, (cufftComplex*)from, (float*)to);
    default: return cufftExecZ2Z(plan, (cufftDoubleComplex*)from, (cufftDoubleComplex*)to, direction);
  }
}

int finish(cufftHandle plan, cufftType type, float* from, float* to, int direction = CUFFT_FORWARD) {
  sweep::cleanups.push_back([=] { cufftDestroy(plan); });
  STEP(1, cufftSetStream(plan, stream));
  STEP(2, execute(plan, type, from, to, direction));
  return 0;
}

int line(int n, cufftType type, int count, float* from, float* to, int direction) {
  cufftHandle plan;
  STEP(0, cufftPlan1d(&plan, n, type, count));
  return finish(plan, type, from, to, direction);
}

int volume(int x, int y, int z, cufftType type, float* from, float* to) {
  cufftHandle plan;
  STEP(0, cufftPlan3d(&plan, x, y, z, type));
  return finish(plan, type, from, to);
}

int many(int rank, int* n, int* from_sides, int from_stride, int from_distance, int* to_sides, int to_stride, int to_distance, cufftType type, int count, float* from, float* to) {
  cufftHandle plan;
  STEP(0, cufftPlanMany(&plan, rank, n, from_sides, from_stride, from_distance, to_sides, to_stride, to_distance, type, count));
  return finish(plan, type, from, to ? to : from);
}

int extended(long long n, long long stride, cudaDataType from, cudaDataType to, cudaDataType compute) {
  cufftHandle plan;
  size_t bytes;
  NEED(cufftCreate(&plan));
  const int code = cufftXtMakePlanMany(plan, 1, &n, &n, stride, 64, from, &n, 1, 64, to, 2, &bytes, compute);
  return cufftDestroy(plan), code;
}

LAZY(cufftHandle, plan, NEED(cufftPlan1d(&it, 8, CUFFT_C2C, 1)); NEED(cufftSetStream(it, stream)); sweep::cleanups.push_back([] { cufftDestroy(it); }))

int without_work_area(int n, float* data) {
  cufftHandle it;
  size_t bytes;
  NEED(cufftCreate(&it));
  NEED(cufftSetAutoAllocation(it, 0));
  STEP(0, cufftMakePlan1d(it, n, CUFFT_C2C, 1, &bytes));
  return finish(it, CUFFT_C2C, data, data);
}

void list_calls() {
  SWEEP_NEAR(line, 8, CUFFT_C2C, 2, operand(), operand(), CUFFT_FORWARD);
  for (cufftType type : {CUFFT_C2C, CUFFT_R2C, CUFFT_C2R}) {
    sweep::variant = "type " + std::to_string(type) + " ";
    SWEEP_NEAR(line, 6, fixed(type), 2, operand(), operand(), fixed(CUFFT_INVERSE));
    SWEEP_NEAR(volume, 2, 3, 6, fixed(type), unwatched(), operand());
    SWEEP_NEAR(many, 1, in(6), in(6), 2, 32, in(6), 2, 32, fixed(type), 2, operand(), operand());
    SWEEP_NEAR(many, 2, in(4, 6), in(4, 8), 1, 64, in(4, 8), 1, 64, fixed(type), 2, unwatched(), operand());
    SWEEP_NEAR(many, 2, in(4, 6), nullptr, 1, 64, nullptr, 1, 64, fixed(type), 2, type == CUFFT_C2R ? (float*)unwatched() : operand(), nullptr);
    ONCE(many, 1, in(6), in(6), 2, 32, nullptr, 2, 32, type, 2, operand(), operand());
    ONCE(many, 1, in(6), nullptr, 2, 32, in(6), 2, 32, type, 2, operand(), operand());
  }
  sweep::variant = "";
  SWEEP_NEAR(extended, 8, 1, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F);
  SWEEP_NEAR(extended, 8, 1, CUDA_C_16F, CUDA_C_16F, CUDA_C_16F);
  SWEEP_NEAR(extended, 8, 1, CUDA_R_16F, CUDA_C_16F, CUDA_C_16F);
  SWEEP_NEAR(extended, 8, 1, CUDA_C_16BF, CUDA_R_16BF, CUDA_C_16BF);
  SWEEP_NEAR(without_work_area, 131, operand());
  SWEEP_NEAR(cufftExecC2C, fixed(plan()), operand(), operand(), CUFFT_FORWARD);
  ONCE(cufftExecR2C, plan(), operand(), operand());
  ONCE(cufftExecZ2Z, plan(), operand(), operand(), CUFFT_FORWARD);
  ONCE(cufftMakePlan1d, plan(), 8, CUFFT_C2C, 1, any());
  ONCE(cufftCreate, any());
  ONCE(cufftDestroy, plan());
  ONCE(cufftGetSize, plan(), any());
  ONCE(cufftSetWorkArea, plan(), nullptr);
  SWEEP_NEAR(cufftEstimate2d, 4, 4, CUFFT_C2C, any());
}
