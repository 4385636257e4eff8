// The kernel is launched here and defined in another file.
#include "../offload.h"

__global__ void square(int* value);

int main() {
  SharedInt value(12);
  square<<<1, 1>>>(value.ptr);
  return verdict(*value.ptr, 144);
}
