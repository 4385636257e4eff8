// Bugs that a GPU never lets pass, so a plain run must not. `gpu_faults NAME` runs one, and
// `gpu_faults NAME fixed` its twin. It prints the status of the launch, then `right` or `wrong`.
// A case starts with its name, what it prints, what `gantry check` calls it, and what is explained.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr int kCount = 1024;
constexpr size_t kBytes = kCount * sizeof(int);

// `run` must copy `in` to `out`.
struct Case {
  const char* name;
  void (*run)(int* in, int* out, bool bug);
};
static std::vector<Case> cases;

#define CASE(name, ...)                                                 \
  static void name(int*, int*, bool);                                   \
  static const bool name##_is_listed = (cases.push_back({#name, name}), true); \
  static void name(int* in, int* out, bool bug)

__global__ void copy(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void copy_through(int* const* in, int* out) { out[threadIdx.x] = (*in)[threadIdx.x]; }

static int* on_host(const int* in) {
  void* host = std::aligned_alloc(4096, 2 * kBytes);
  cudaMemcpy(host, in, kBytes, cudaMemcpyDeviceToHost);
  return static_cast<int*>(host);
}

CASE(host_argument, "700", "host-pointer", "which is in plain host memory") {
  copy<<<1, kCount>>>(bug ? on_host(in) : in, out);
}

CASE(host_pointer_in_device_struct, "700", "host-pointer", "which is in plain host memory") {
  int **holder, *held = bug ? on_host(in) : in;
  cudaMalloc(&holder, sizeof held);
  cudaMemcpy(holder, &held, sizeof held, cudaMemcpyHostToDevice);
  copy_through<<<1, kCount>>>(holder, out);
}

CASE(past_registered_memory, "700", "out-of-bounds", "which is in plain host memory") {
  int* host = on_host(in);
  std::memmove(host + 1, host, kBytes);
  cudaHostRegister(host, bug ? kBytes : 2 * kBytes, cudaHostRegisterDefault);
  copy<<<1, kCount>>>(host + 1, out);
}

CASE(no_longer_registered, "700", "host-pointer", "which is in plain host memory") {
  int* host = on_host(in);
  cudaHostRegister(host, kBytes, cudaHostRegisterDefault);
  copy<<<1, kCount>>>(host, out);
  if (bug) cudaHostUnregister(host);
  copy<<<1, kCount>>>(host, out);
}

CASE(host_reads_device_memory, "", "device-pointer", "which is in the memory of device 0") {
  copy<<<1, kCount>>>(in, out);
  if (bug && *static_cast<volatile int*>(in) == 0) std::abort();
}

static void copy_on_second_device(const int* in, int* out) {
  int* own;
  cudaMalloc(&own, kBytes);
  copy<<<1, kCount>>>(in, own);
  cudaMemcpy(out, own, kBytes, cudaMemcpyDefault);
}

CASE(other_device, "700", "forbidden", "which is in the memory of device 0") {
  cudaSetDevice(1);
  cudaDeviceEnablePeerAccess(0, 0);
  copy_on_second_device(in, out);
  if (bug) cudaDeviceDisablePeerAccess(0);
  copy_on_second_device(in, out);
}

static void open_pool_to_second_device() {
  cudaMemPool_t pool;
  const cudaMemAccessDesc wish = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cudaMemPoolSetAccess(pool, &wish, 1);
}

CASE(pool_with_peer_access_only, "700", "forbidden", "which is in a memory pool of device 0") {
  int* pooled;
  cudaMallocAsync(&pooled, kBytes, nullptr);
  cudaMemcpy(pooled, in, kBytes, cudaMemcpyDefault);
  cudaDeviceSynchronize();
  cudaSetDevice(1);
  bug ? void(cudaDeviceEnablePeerAccess(0, 0)) : open_pool_to_second_device();
  copy_on_second_device(pooled, out);
}

CASE(pool_access_only, "700", "forbidden", "which is in the memory of device 0") {
  cudaSetDevice(1);
  bug ? open_pool_to_second_device() : void(cudaDeviceEnablePeerAccess(0, 0));
  copy_on_second_device(in, out);
}

CASE(graph_memory_without_access, "700", "forbidden", "which is in a memory pool of device 0") {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  const cudaMemAccessDesc wish = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
  cudaMemAllocNodeParams memory = {};
  memory.poolProps.allocType = cudaMemAllocationTypePinned;
  memory.poolProps.location = {cudaMemLocationTypeDevice, 0};
  memory.accessDescs = &wish, memory.accessDescCount = !bug, memory.bytesize = kBytes;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &memory);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, nullptr);
  cudaMemcpy(memory.dptr, in, kBytes, cudaMemcpyDefault);
  cudaDeviceSynchronize();
  cudaSetDevice(1);
  copy_on_second_device(static_cast<int*>(memory.dptr), out);
}

__global__ void copy_vectors(const int* in, int* out, int skew) {
  const int4* from = reinterpret_cast<const int4*>(in + (threadIdx.x == 0 ? skew : 0));
  reinterpret_cast<int4*>(out)[threadIdx.x] = from[threadIdx.x];
}

CASE(misaligned_vector, "716", "misaligned", "which is no multiple of 16") {
  copy_vectors<<<1, kCount / 4>>>(in, out, bug);
}

__global__ void copy_by_way_of_shared(const int* in, int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x ^ 1] = in[threadIdx.x ^ 1];
  __syncthreads();
  out[threadIdx.x] = staged[threadIdx.x];
}

CASE(missing_dynamic_shared, "700", "out-of-bounds", "asked for no dynamic shared memory") {
  copy_by_way_of_shared<<<1, kCount, bug ? 0 : kBytes>>>(in, out);
}

__constant__ int constants[kCount];
__device__ int variables[kCount];

__device__ __noinline__ void add(int* sum, int term) { atomicAdd(sum, term); }
__device__ __noinline__ void put(int* place, int value) { *place = value; }

__global__ void copy_by_way_of_variable(const int* in, int* out, bool is_constant) {
  int* place = (is_constant ? constants : variables) + threadIdx.x;
  put(place, in[threadIdx.x]);
  out[threadIdx.x] = *place;
}

CASE(write_to_constant, "700", "forbidden", "which is in constant memory") {
  copy_by_way_of_variable<<<1, kCount>>>(in, out, bug);
}

__global__ void copy_by_adding(const int* in, int* out, bool is_local) {
  int own[2] = {};
  int* sum = is_local ? own + threadIdx.x % 2 : variables + threadIdx.x;
  add(sum, in[threadIdx.x]);
  out[threadIdx.x] = *sum;
}

CASE(atomic_on_local_memory, "717", "forbidden", "which is in local memory") {
  copy_by_adding<<<1, kCount>>>(in, out, bug);
}

// Only one thread strays, so it lands in the memory of others.
__global__ void copy_through_table(const int* in, int* out, int stray) {
  int table[64];
  for (int i = 0; i < 64; ++i) table[(i + in[0]) % 64] = in[threadIdx.x];
  out[threadIdx.x] = table[threadIdx.x == 0 ? stray : threadIdx.x % 64];
}

CASE(far_past_a_local_array, "700", "out-of-bounds", "far outside a thread's local memory") {
  copy_through_table<<<1, kCount>>>(in, out, bug ? 256 : 63);
}

// The pointer could be to either kind of memory, and with `kIsKept` it comes out of a table.
template <bool kIsKept>
__global__ void copy_through_pointer(const int* in, int* out, int stray) {
  int table[64];
  for (int i = 0; i < 64; ++i) table[i] = in[threadIdx.x];
  const int* volatile kept[2] = {in, table};
  const int* from = kIsKept ? kept[in[0] % 2] : in[0] % 2 ? table : in;
  out[threadIdx.x] = from[threadIdx.x == 0 ? stray : threadIdx.x % 64];
}

CASE(far_past_by_a_generic_pointer, "700", "out-of-bounds", "far outside a thread's local memory") {
  copy_through_pointer<false><<<1, kCount>>>(in, out, bug ? 256 : 63);
}

CASE(far_past_by_a_kept_pointer, "700", "out-of-bounds", "far outside a thread's local memory") {
  copy_through_pointer<true><<<1, kCount>>>(in, out, bug ? 256 : 63);
}

__device__ unsigned offset_of(const void* shared) { return __cvta_generic_to_shared(shared); }

__global__ void copy_matrices(const int* in, int* out, int pitch) {
  __shared__ __align__(16) int rows[32 * 36];
  const int t = threadIdx.x;
  for (int row = 0; row < 32; ++row) rows[row * pitch + t] = in[row * 32 + t];
  __syncwarp();
  for (int column = 0; column < 32; column += 4) {
    int tiles[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
                 : "r"(offset_of(rows + t * pitch + column))
                 : "memory");
    for (int tile = 0; tile < 4; ++tile) out[(8 * tile + t / 4) * 32 + column + t % 4] = tiles[tile];
  }
}

CASE(ldmatrix_misaligned, "716", "misaligned", "a matrix whose rows are misaligned") {
  copy_matrices<<<1, 32>>>(in, out, bug ? 34 : 36);
}

__global__ void copy_after_a_barrier(const int* in, int* out, int skew) {
  __shared__ uint64_t barriers[2];
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(offset_of(barriers) + skew) : "memory");
  }
  out[threadIdx.x] = in[threadIdx.x];
}

CASE(mbarrier_misaligned, "716", "misaligned", "which is no multiple of 8") {
  copy_after_a_barrier<<<1, kCount>>>(in, out, bug ? 4 : 8);
}

enum class Slip { kNone, kNoWait, kNoCommit, kLateWait, kWaitCount, kLastGroup };

// Two stages of 256 words, of which each thread reads what others have copied.
template <Slip slip>
__global__ void copy_in_a_pipeline(const int* in, int* out) {
  __shared__ __align__(16) int stages[2][256];
  const int t = threadIdx.x;
  for (int step = -1; step < 4; ++step) {
    if (step < 3) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                   :: "r"(offset_of(stages[(step + 1) % 2] + 4 * t)),
                      "l"(__cvta_generic_to_global(in + (step + 1) * 256 + 4 * t)) : "memory");
    }
    if (slip != Slip::kNoCommit && (step < 3 || slip != Slip::kLastGroup)) {
      asm volatile("cp.async.commit_group;" ::: "memory");
    }
    if (step < 0) continue;
    if (slip == Slip::kLateWait) __syncthreads();
    if (slip == Slip::kWaitCount) {
      asm volatile("cp.async.wait_group 2;" ::: "memory");
    } else if (slip != Slip::kNoWait) {
      asm volatile("cp.async.wait_group 1;" ::: "memory");
    }
    if (slip != Slip::kLateWait) __syncthreads();
    for (int i = 255 - t; i >= 0; i -= 64) out[step * 256 + i] = stages[step % 2][i];
    __syncthreads();
  }
}

template <Slip slip>
static void pipeline(const int* in, int* out, bool bug) {
  (bug ? copy_in_a_pipeline<slip> : copy_in_a_pipeline<Slip::kNone>)<<<1, 64>>>(in, out);
}

CASE(copy_without_wait, "0 wrong", "", "") { pipeline<Slip::kNoWait>(in, out, bug); }
CASE(copy_without_commit, "0 wrong", "", "") { pipeline<Slip::kNoCommit>(in, out, bug); }
CASE(wait_after_barrier, "0 wrong", "in-flight", "") { pipeline<Slip::kLateWait>(in, out, bug); }
CASE(wait_for_too_few, "0 wrong", "", "") { pipeline<Slip::kWaitCount>(in, out, bug); }
CASE(last_group_in_flight, "0 wrong", "", "") { pipeline<Slip::kLastGroup>(in, out, bug); }

int main(int argc, char** argv) {
  std::vector<int> wanted(kCount), found(kCount);
  for (int i = 0; i < kCount; ++i) wanted[i] = i * 37 % 1009 + 1;
  int *in, *out;
  cudaMalloc(&in, kBytes);
  cudaMalloc(&out, kBytes);
  cudaMemcpy(in, wanted.data(), kBytes, cudaMemcpyHostToDevice);
  cudaMemset(out, 0, kBytes);
  for (const Case& known : cases) {
    if (std::strcmp(argv[1], known.name) == 0) known.run(in, out, argc == 2);
  }
  if (const cudaError_t status = cudaDeviceSynchronize()) return std::printf("%d\n", status), 1;
  cudaMemcpy(found.data(), out, kBytes, cudaMemcpyDeviceToHost);
  std::puts(found == wanted ? "0 right" : "0 wrong");
  return found != wanted;
}
