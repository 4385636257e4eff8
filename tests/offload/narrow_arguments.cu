// The list starts and ends with a parameter that is narrower than its alignment.
#include "offload.h"

__global__ void combine(short high, int* out, char low) { *out = high * 256 + low; }

int main() {
  SharedInt out(0);
  combine<<<1, 1>>>(-300, out.ptr, 99);
  return verdict(*out.ptr, -300 * 256 + 99);
}
