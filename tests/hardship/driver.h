// The little of the CUDA driver API that these programs use, so that they need only a C compiler.
#pragma once

#include <stdio.h>
#include <stdlib.h>

typedef void *Handle;
typedef unsigned long long Pointer;

int cuInit(unsigned);
int cuGetErrorName(int, const char **);
int cuDevicePrimaryCtxRetain(Handle *, int);
int cuCtxSetCurrent(Handle);
int cuCtxSynchronize(void);
int cuModuleLoadData(Handle *, const void *);
int cuModuleGetFunction(Handle *, Handle, const char *);
int cuModuleUnload(Handle);
int cuMemAlloc_v2(Pointer *, size_t);
int cuMemFree_v2(Pointer);
int cuMemsetD32Async(Pointer, unsigned, size_t, Handle);
int cuMemcpyDtoHAsync_v2(void *, Pointer, size_t, Handle);
int cuStreamCreate(Handle *, unsigned);
int cuStreamSynchronize(Handle);
int cuStreamDestroy_v2(Handle);
int cuEventCreate(Handle *, unsigned);
int cuEventRecord(Handle, Handle);
int cuEventDestroy_v2(Handle);
int cuStreamWaitEvent(Handle, Handle, unsigned);
int cuLaunchKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Handle, void **, void **);

// A call that fails ends the program with status 3. A wrong result ends it with 4.
#define OK(call) succeed(call, #call)
#define REQUIRE(fact) ((fact) ? (void)0 : (fputs(#fact " is false\n", stderr), exit(4)))

static void succeed(int status, const char *call) {
  const char *name = "?";
  if (status == 0) return;
  cuGetErrorName(status, &name);
  fprintf(stderr, "%s: %s\n", call, name);
  exit(3);
}

static Handle start(void) {
  Handle context;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
  return context;
}

enum { BLOCK = 64 };

// Loads a kernel that reverses each block's words, through shared memory, and adds `step` to them.
static Handle load_kernel(Handle *module, unsigned step) {
  char text[1024];
  snprintf(text, sizeof text,
           ".version 8.0\n.target sm_80\n.address_size 64\n"
           ".entry flip(.param .u64 words) {\n"
           ".reg .b32 t, i, v, s; .reg .b64 p; .shared .b32 tile[64];\n"
           "mov.u32 t, %%tid.x; mov.u32 i, %%ctaid.x; mad.lo.u32 i, i, 64, t;\n"
           "ld.param.u64 p, [words]; mad.wide.u32 p, i, 4, p; ld.global.u32 v, [p];\n"
           "mov.u32 s, tile; mad.lo.u32 i, t, 4, s; st.shared.u32 [i], v; bar.sync 0;\n"
           "mad.lo.s32 i, t, -4, s; ld.shared.u32 v, [i+252];\n"
           "add.u32 v, v, %u; st.global.u32 [p], v; ret; }\n",
           step);
  Handle kernel;
  OK(cuModuleLoadData(module, text));
  OK(cuModuleGetFunction(&kernel, *module, "flip"));
  return kernel;
}

static int launch(Handle kernel, unsigned blocks, Pointer words, Handle stream) {
  void *arguments[] = {&words};
  return cuLaunchKernel(kernel, blocks, 1, 1, BLOCK, 1, 1, 0, stream, arguments, NULL);
}

// Waits for the stream, and requires every word of up to 64 blocks to be `wanted`.
static void require_all(Pointer words, unsigned blocks, unsigned wanted, Handle stream) {
  unsigned got[64 * BLOCK] = {0};
  OK(cuMemcpyDtoHAsync_v2(got, words, blocks * BLOCK * sizeof *got, stream));
  OK(cuStreamSynchronize(stream));
  for (unsigned i = 0; i < blocks * BLOCK; i++) REQUIRE(got[i] == wanted);
}
