#include "offload.h"

__global__ void store(int* out) { *out = 42; }

int main() {
  SharedInt out(7);
  store<<<1, 1>>>(out.ptr);
  return verdict(*out.ptr, 42);
}
