// With -foffload-via-llvm, clang packs `pair` at offset 4, while the PTX declares it at 8.
#include "../offload/offload.h"

struct alignas(8) Pair {
  int tens, ones;
};

__global__ void combine(int hundreds, Pair pair, int* out) {
  *out = 100 * hundreds + 10 * pair.tens + pair.ones;
}

int main() {
  SharedInt out(0);
  combine<<<1, 1>>>(1, {2, 3}, out.ptr);
  return verdict(*out.ptr, 123);
}
