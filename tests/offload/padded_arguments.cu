// There is padding after each short, and the size that clang passes includes the last of it.
#include "offload.h"

__global__ void combine(int* out, short factor, int* in, short offset) {
  *out = *in * factor + offset;
}

int main() {
  SharedInt out(0), in(1000);
  combine<<<1, 1>>>(out.ptr, -3, in.ptr, 17);
  return verdict(*out.ptr, -2983);
}
