// The runtime's devices, streams, events, functions and launches.
#include "runtime_objects.h"

void start() { sweep::make_memories(); }

void call_back(cudaStream_t, cudaError_t, void*) {}

// A launch attribute's value, as the words that it starts with.
struct Words {
  int first[4];
};

cudaLaunchAttributeValue value_of(Words words) {
  cudaLaunchAttributeValue it = {};
  memcpy(&it, &words, sizeof words);
  return it;
}

cudaLaunchConfig_t* configuration(int id, Words words) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeID(id)};
  attribute.val = value_of(words);
  return in(cudaLaunchConfig_t{dim3(4), dim3(32), 0, stream, in(attribute), 1});
}

int launch_with(int id, Words words) { return cudaLaunchKernelExC(configuration(id, words), kernel(), arguments()); }

int set_on_stream(int id, Words words, cudaLaunchAttributeValue* after) {
  const auto value = value_of(words);
  const int code = cudaStreamSetAttribute(new_stream(), cudaLaunchAttributeID(id), &value);
  return code ? code : cudaStreamGetAttribute(new_stream(), cudaLaunchAttributeID(id), after);
}

int set_window(cudaAccessPolicyWindow window) {
  cudaLaunchAttributeValue value = {};
  value.accessPolicyWindow = window;
  return cudaStreamSetAttribute(new_stream(), cudaLaunchAttributeAccessPolicyWindow, &value);
}

int create_stream(unsigned flags, int priority, unsigned* flags_after, int* priority_after) {
  cudaStream_t it;
  if (const int code = cudaStreamCreateWithPriority(&it, flags, priority)) return code;
  return cudaStreamGetFlags(it, flags_after) | cudaStreamGetPriority(it, priority_after) | cudaStreamDestroy(it);
}

int set_limit(cudaLimit limit, size_t value, size_t* after) {
  size_t before;
  if (const int code = cudaDeviceGetLimit(&before, limit)) return code;
  if (const int code = cudaDeviceSetLimit(limit, value)) return code;
  return cudaDeviceGetLimit(after, limit) | cudaDeviceSetLimit(limit, before);
}

LAZY(cudaKernel_t, loaded_kernel, {
  cudaLibrary_t library;
  const char* text = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u32 p) { ret; }";
  NEED(cudaLibraryLoadData(&library, text, nullptr, nullptr, 0, nullptr, nullptr, 0));
  NEED(cudaLibraryGetKernel(&it, library, "k"));
  AFTERWARDS(cudaLibraryUnload(library));
})

int set_and_launch(int attribute, int value) {
  const int code = cudaFuncSetAttribute(loaded_kernel(), cudaFuncAttribute(attribute), value);
  return code ? code : 10000 * cudaLaunchKernel(loaded_kernel(), dim3(4), dim3(32), arguments(), 0, stream);
}

void list_calls() {
  SWEEP(cudaDeviceGetAttribute, out(), fixed(cudaDevAttrWarpSize), 0);
  SWEEP(cudaGetDeviceProperties, any(), 0);
  SWEEP(cudaGetDeviceCount, out());
  SWEEP(cudaGetDevice, out());
  SWEEP(cudaSetDevice, 0);
  SWEEP(cudaGetDeviceFlags, out());
  SWEEP(cudaDeviceCanAccessPeer, out(), 0, 0);
  SWEEP(cudaDeviceEnablePeerAccess, 0, 0);
  SWEEP(cudaDeviceDisablePeerAccess, 0);
  SWEEP(cudaDeviceGetP2PAttribute, out(), cudaDevP2PAttrAccessSupported, 0, 0);
  SWEEP(cudaDeviceGetPCIBusId, any(), 13, 0);
  SWEEP(cudaDeviceGetStreamPriorityRange, out(), out());
  SWEEP(cudaDeviceGetLimit, any(), cudaLimitStackSize);
  SWEEP(cudaDeviceGetCacheConfig, out());
  SWEEP(cudaRuntimeGetVersion, out());
  SWEEP(cudaGetDriverEntryPointByVersion, "cuInit", any(), 12000, 0, out());

  SWEEP(create_stream, 1, -1, fixed(out()), fixed(out()));
  SWEEP(cudaStreamDestroy, new_stream());
  ONCE(cudaStreamDestroy, cudaStreamPerThread);
  ONCE(cudaStreamDestroy, cudaStreamLegacy);
  SWEEP(cudaStreamQuery, stream);
  SWEEP(cudaStreamSynchronize, stream);
  SWEEP(cudaStreamSynchronize, new_stream());
  SWEEP(cudaStreamGetFlags, stream, out());
  SWEEP(cudaStreamGetPriority, stream, out());
  SWEEP(cudaStreamGetDevice, stream, out());
  SWEEP(cudaStreamGetId, stream, any());
  SWEEP(cudaStreamCopyAttributes, stream, new_stream());
  SWEEP(cudaStreamWaitEvent, stream, recorded(), 0);
  SWEEP(cudaStreamWaitEvent, stream, event(), 0);
  SWEEP(cudaStreamAddCallback, stream, call_back, nullptr, 0);
  SWEEP(cudaLaunchHostFunc, stream, do_nothing, nullptr);
  SWEEP(cudaStreamIsCapturing, stream, out());
  SWEEP(cudaStreamGetCaptureInfo, stream, out(), any(), any(), any(), any(), any());
  SWEEP(cudaStreamEndCapture, new_stream(), any());
  SWEEP(cudaStreamUpdateCaptureDependencies, stream, nullptr, nullptr, 0, 0);
  SWEEP(set_window, (cudaAccessPolicyWindow{device(), 4096, 0.5, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming}));

  SWEEP(cudaEventCreateWithFlags, any(), 6);
  SWEEP(cudaEventRecordWithFlags, event(), stream, 0);
  SWEEP(cudaEventQuery, event());
  SWEEP(cudaEventQuery, recorded());
  SWEEP(cudaEventSynchronize, recorded());
  SWEEP(cudaEventElapsedTime, any(), recorded(), recorded());
  ONCE(cudaEventElapsedTime, any(), recorded(), event());
  ONCE(cudaEventElapsedTime, any(), untimed(), recorded());
  SWEEP(cudaEventDestroy, event());
  SWEEP(cudaIpcGetEventHandle, any(), untimed());

  SWEEP(cudaFuncGetAttributes, any(), kernel());
  SWEEP(cudaFuncGetName, any(), kernel());
  SWEEP(cudaFuncGetParamInfo, kernel(), 0, out(), out());
  SWEEP(cudaFuncSetCacheConfig, loaded_kernel(), cudaFuncCachePreferL1);
  SWEEP(cudaGetKernel, any(), kernel());
  SWEEP(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, out(), kernel(), 256, 24576, 0);
  SWEEP(cudaOccupancyAvailableDynamicSMemPerBlock, any(), kernel(), 6, 256);
  SWEEP(cudaOccupancyMaxActiveClusters, out(), kernel(), fixed(configuration(4, {2, 1, 1})));
  SWEEP(cudaOccupancyMaxPotentialClusterSize, out(), kernel(), fixed(configuration(4, {2, 1, 1})));
  SWEEP(cudaLaunchKernel, kernel(), dim3(2), dim3(32), arguments(), 0, stream);
  SWEEP(cudaLaunchCooperativeKernel, kernel(), dim3(2), dim3(32), arguments(), 0, stream);
  for (int id = 0; id < 18; ++id) {
    sweep::variant = "attribute " + std::to_string(id) + " ";
    SWEEP(set_and_launch, fixed(id), 1);
    // The others hold pointers.
    if (id == 1 || id == 7 || id == 12 || id == 13) continue;
    const Words words = id == 4 || id == 11 ? Words{2, 1, 1} : Words{1};
    SWEEP(launch_with, fixed(id), words);
    SWEEP(set_on_stream, fixed(id), words, fixed(any()));
  }
  for (int limit = 0; limit < 8; ++limit) {
    sweep::variant = "limit " + std::to_string(limit) + " ";
    // A large stack or many pending launches take most of the card's memory.
    if (limit % 4) SWEEP(set_limit, fixed(cudaLimit(limit)), 64, fixed(any()));
    else SWEEP_NEAR(set_limit, fixed(cudaLimit(limit)), 2048, fixed(any()));
  }
  sweep::variant = "";
  SWEEP(cudaDeviceSetCacheConfig, cudaFuncCachePreferNone);
  SWEEP(cudaSetDeviceFlags, 0);
  SWEEP(cudaInitDevice, 0, 0, 0);
}
