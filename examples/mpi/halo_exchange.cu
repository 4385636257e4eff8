// Heat spreads over a plate whose rows are shared out between MPI ranks, each with its own device.
//
//   gantry run -- nvcc -ccbin mpicxx halo_exchange.cu -o halo
//   GANTRY_CPU_DEVICES=2 gantry run -- mpirun -np 2 ./halo
//
// compilers: mpicxx
#include <mpi.h>

#include <cstdio>
#include <utility>
#include <vector>

constexpr int kWidth = 128, kRows = 48, kSteps = 25;  // kRows is each rank's share.

static void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// The plate wraps around in both directions. Integers make the result exact.
__host__ __device__ int spread(const int* above, const int* row, const int* below, int x) {
  return (above[x] + below[x] + row[(x + 1) % kWidth] + row[(x + kWidth - 1) % kWidth]) / 4;
}

// Rows 0 and kRows + 1 are halos: copies of the neighbours' nearest rows.
__global__ void step(const int* before, int* after) {
  const int* row = before + (blockIdx.x + 1) * kWidth;
  after[row - before + threadIdx.x] = spread(row - kWidth, row, row + kWidth, threadIdx.x);
}

// Sends one row to rank `to`, and fills another from rank `from`. Going through the host suits any
// MPI, whether or not it knows about CUDA.
static void shift(const int* outgoing, int to, int* halo, int from) {
  int row[kWidth];
  require(cudaMemcpy(row, outgoing, sizeof row, cudaMemcpyDeviceToHost));
  MPI_Sendrecv_replace(row, kWidth, MPI_INT, to, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  require(cudaMemcpy(halo, row, sizeof row, cudaMemcpyHostToDevice));
}

static std::vector<int> on_the_host(std::vector<int> plate) {
  const int rows = plate.size() / kWidth;
  std::vector<int> next(plate.size());
  const auto row = [&](int y) { return &plate[(y + rows) % rows * kWidth]; };
  for (int round = 0; round < kSteps; ++round, plate.swap(next)) {
    for (int i = 0; i < rows * kWidth; ++i) {
      next[i] = spread(row(i / kWidth - 1), row(i / kWidth), row(i / kWidth + 1), i % kWidth);
    }
  }
  return plate;
}

int main(int argc, char** argv) {
  int rank, ranks, devices, device;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  require(cudaGetDeviceCount(&devices));
  require(cudaSetDevice(rank % devices));
  require(cudaGetDevice(&device));
  std::printf("rank %d of %d uses device %d\n", rank, ranks, device);

  constexpr int kShare = kRows * kWidth;
  std::vector<int> plate(ranks * kShare), share(kShare);
  for (size_t i = 0; i < plate.size(); ++i) plate[i] = i * 2654435761u % 1'000'000;
  int *now, *next;
  require(cudaMalloc(&now, (kShare + 2 * kWidth) * sizeof(int)));
  require(cudaMalloc(&next, (kShare + 2 * kWidth) * sizeof(int)));
  require(cudaMemcpy(now + kWidth, &plate[rank * kShare], kShare * sizeof(int), cudaMemcpyDefault));

  const int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
  for (int round = 0; round < kSteps; ++round, std::swap(now, next)) {
    shift(now + kWidth, up, now + (kRows + 1) * kWidth, down);
    shift(now + kRows * kWidth, down, now, up);
    step<<<kRows, kWidth>>>(now, next);
    require(cudaGetLastError());
  }

  std::vector<int> result(plate.size());
  require(cudaMemcpy(share.data(), now + kWidth, kShare * sizeof(int), cudaMemcpyDefault));
  MPI_Gather(share.data(), kShare, MPI_INT, result.data(), kShare, MPI_INT, 0, MPI_COMM_WORLD);
  const bool wrong = rank == 0 && result != on_the_host(plate);
  if (rank == 0) std::puts(wrong ? "FAIL" : "PASS");
  MPI_Finalize();
  return wrong;
}
