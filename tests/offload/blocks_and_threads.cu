// The shape arrives as (7, 0, 0) and (6, 0, 0), where a zero means one.
#include "offload.h"

__global__ void count(int* total) { __atomic_fetch_add(total, 1, __ATOMIC_RELAXED); }

int main() {
  SharedInt total(0);
  count<<<7, 6>>>(total.ptr);
  return verdict(*total.ptr, 7 * 6);
}
