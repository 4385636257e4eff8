// cuRAND's generators on the device.
#include <curand.h>

#include "operands.h"

void start() {}

curandGenerator_t generator(curandRngType_t type) {
  curandGenerator_t it;
  NEED(curandCreateGenerator(&it, type));
  NEED(curandSetStream(it, stream));
  NEED(curandGenerateSeeds(it));
  sweep::cleanups.push_back([=] { curandDestroyGenerator(it); });
  return it;
}

int in_order(curandGenerator_t it, int ordering, unsigned long long offset, float* to) {
  STEP(0, curandSetGeneratorOrdering(it, curandOrdering_t(ordering)));
  STEP(1, curandSetGeneratorOffset(it, offset));
  STEP(2, curandGenerateNormal(it, to, 6, 0, 1));
  return 0;
}

int first_use(curandRngType_t type, float* to) {
  curandGenerator_t it;
  STEP(0, curandCreateGenerator(&it, type));
  STEP(1, curandSetStream(it, stream));
  STEP(2, curandGenerateUniform(it, to, 6));
  return 0;
}

int use_again(curandGenerator_t it, int seeds, float* to) {
  if (seeds == 1) STEP(0, curandSetPseudoRandomGeneratorSeed(it, 7));
  if (seeds == 2) STEP(0, curandSetGeneratorOffset(it, 7));
  if (seeds == 3) STEP(0, curandGenerateSeeds(it));
  STEP(1, curandGenerateUniform(it, to, 6));
  return 0;
}

curandGenerator_t used(curandRngType_t type) {
  const auto it = generator(type);
  NEED(curandGenerateUniform(it, unwatched(), 6));
  return it;
}

void list_calls() {
  for (auto type : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_MRG32K3A, CURAND_RNG_PSEUDO_PHILOX4_32_10}) {
    sweep::variant = "type " + std::to_string(type) + " ";
    ONCE(first_use, type, operand());
    ONCE(use_again, used(type), 0, operand());
    ONCE(use_again, used(type), 1, operand());
    ONCE(use_again, used(type), 2, operand());
    ONCE(use_again, used(type), 3, operand());
    ONCE(curandGenerate, generator(type), operand(), 0);
    ONCE(curandGenerateLongLong, generator(type), operand(), 4);
    ONCE(curandGenerateUniform, generator(type), typed<float>() + 1, 5);
    ONCE(curandGenerateNormal, generator(type), typed<float>() + 1, 6, 0, 1);
    ONCE(curandGenerateNormalDouble, generator(type), typed<double>() + 1, 6, 0, 1);
    SWEEP_NEAR(curandGenerateNormal, generator(type), operand(), fixed(6), 0, 1);
    ONCE(curandGenerateNormal, generator(type), operand(), 5, 0, 1);
    SWEEP_NEAR(curandGenerateLogNormalDouble, generator(type), operand(), fixed(6), 0, 1);
    SWEEP_NEAR(curandSetQuasiRandomGeneratorDimensions, generator(type), 1);
    for (int ordering : {0, 100, 101, 102, 103, 104, 201}) {
      sweep::variant = "type " + std::to_string(type) + ", ordering " + std::to_string(ordering) + " ";
      PLAINLY(in_order, generator(type), ordering, 3, operand());
    }
  }
}
