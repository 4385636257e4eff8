// A tiled matrix product as tensor-core code writes it: `cp.async` in a pipeline, `wmma`,
// `ldmatrix` and `mma`. Then `mbarrier` between a producer and a consumer, and `redux`.
// compilers: nvcc
// nvcc-flags: -diag-suppress 128
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>

#include "check.h"

using namespace nvcuda;

constexpr int kSize = 64, kTile = 32;

// Four warps make a tile of C = 2 * A * transposed(B). The next tiles arrive during the product.
template <bool kUsesWmma>
__global__ void product(const half* a, const half* b, float* c) {
  __shared__ __align__(32) half tiles[2][2][kTile][kTile];
  const int lane = threadIdx.x % 32, top = threadIdx.x / 64 * 16, left = threadIdx.x / 32 % 2 * 16;
  const auto fetch = [&](int step) {
    const int row = threadIdx.x / 4, column = threadIdx.x % 4 * 8, k = step * kTile + column;
    auto& stage = tiles[step % 2];
    __pipeline_memcpy_async(&stage[0][row][column], &a[(blockIdx.y * kTile + row) * kSize + k], 16);
    __pipeline_memcpy_async(&stage[1][row][column], &b[(blockIdx.x * kTile + row) * kSize + k], 16);
  };
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0);
  fetch(0);
  __pipeline_commit();
  for (int step = 0; step < kSize / kTile; ++step) {
    if (step + 1 < kSize / kTile) fetch(step + 1);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    auto& stage = tiles[step % 2];
    for (int k = 0; k < kTile; k += 16) {
      if (kUsesWmma) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x;
        wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> y;
        wmma::load_matrix_sync(x, &stage[0][top][k], kTile);
        wmma::load_matrix_sync(y, &stage[1][left][k], kTile);
        wmma::mma_sync(sum, x, y, sum);
        continue;
      }
      unsigned r[2][4];
      for (int side = 0; side < 2; ++side) {
        const half* row = &stage[side][(side ? left : top) + lane % 16][k + lane / 16 * 8];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(r[side][0]), "=r"(r[side][1]), "=r"(r[side][2]), "=r"(r[side][3])
                     : "r"(unsigned(__cvta_generic_to_shared(row))));
      }
      for (int n = 0; n < 2; ++n) {
        float* d = sum.x + 4 * n;
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                     : "r"(r[0][0]), "r"(r[0][1]), "r"(r[0][2]), "r"(r[0][3]), "r"(r[1][n]),
                       "r"(r[1][n + 2]));
      }
    }
    __syncthreads();
  }
  for (float& element : sum.x) element *= 2;
  c += (blockIdx.y * kTile + top) * kSize + blockIdx.x * kTile + left;
  if (kUsesWmma) return wmma::store_matrix_sync(c, sum, kSize, wmma::mem_row_major);
  for (int i = 0; i < 8; ++i) {
    c[(lane / 4 + i / 2 % 2 * 8) * kSize + i / 4 * 8 + lane % 4 * 2 + i % 2] = sum.x[i];
  }
}

// Thread i copies i bytes, and the rest of its 16 become zeros.
__global__ void partial_copies(const unsigned char* from, uint4* to) {
  __shared__ uint4 staged[17];
  staged[threadIdx.x] = {~0u, ~0u, ~0u, ~0u};
  const unsigned place = __cvta_generic_to_shared(&staged[threadIdx.x]);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;"
               :: "r"(place), "l"(__cvta_generic_to_global(from)), "r"(threadIdx.x) : "memory");
  to[threadIdx.x] = staged[threadIdx.x];
}

__device__ void arrive_and_wait(__mbarrier_t* barrier) {
  const auto token = __mbarrier_arrive(barrier);
  while (!__mbarrier_test_wait(barrier, token)) {}
}

// The second warp hands the first a row in each round. The third leaves at once.
__global__ void hand_over(const int* rows, int count, int* sums) {
  __shared__ __mbarrier_t empty, full;
  __shared__ int row[32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (threadIdx.x == 0) __mbarrier_init(&empty, 96), __mbarrier_init(&full, 64);
  __syncthreads();
  if (warp == 2) return void(__mbarrier_arrive_and_drop(&empty));
  for (int round = 0; round < count; ++round) {
    if (warp == 1) {
      arrive_and_wait(&empty);
      __pipeline_memcpy_async(&row[lane], &rows[32 * round + lane], sizeof(int));
      __pipeline_arrive_on(&full);
      __mbarrier_arrive(&full);
    } else {
      __mbarrier_arrive(&empty);
      arrive_and_wait(&full);
      sums[round] = __reduce_add_sync(~0u, row[lane]) + __reduce_min_sync(~0u, row[lane]);
    }
  }
}

int main() {
  std::vector<half> a, b;
  std::vector<float> wanted(kSize * kSize);
  for (int i = 0; i < kSize * kSize; ++i) a.push_back(i * 7 % 11 - 5), b.push_back(i * 5 % 13 - 6);
  for (int i = 0; i < kSize * kSize; ++i) {
    for (int k = 0; k < kSize; ++k) {
      wanted[i] += 2 * float(a[i / kSize * kSize + k]) * float(b[i % kSize * kSize + k]);
    }
  }
  DeviceArray<half> x(a), y(b);
  for (auto kernel : {product<true>, product<false>}) {
    DeviceArray<float> c(kSize * kSize);
    kernel<<<dim3(kSize / kTile, kSize / kTile), 128>>>(x.ptr, y.ptr, c.ptr);
    EXPECT_EQ(c.read(), wanted);
  }

  std::vector<unsigned char> bytes, copies;
  for (int i = 0; i < 16; ++i) bytes.push_back(100 + i);
  for (int i = 0; i < 17 * 16; ++i) copies.push_back(i % 16 < i / 16 ? bytes[i % 16] : 0);
  DeviceArray<unsigned char> from(bytes), to(copies.size());
  partial_copies<<<1, 17>>>(from.ptr, reinterpret_cast<uint4*>(to.ptr));
  EXPECT_EQ(to.read(), copies);

  std::vector<int> numbers, totals;
  for (int i = 0; i < 5 * 32; ++i) numbers.push_back(i - 40);
  for (int i = 0; i < 5; ++i) totals.push_back(33 * (32 * i - 40) + 496);
  DeviceArray<int> rows(numbers), sums(5);
  hand_over<<<1, 96>>>(rows.ptr, 5, sums.ptr);
  EXPECT_EQ(sums.read(), totals);
  return finish();
}
