//! Compiles kernels with NVRTC and runs them through cudarc: streams, a graph and two devices.

use std::error::Error;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

const KERNELS: &str = r#"
extern "C" __global__ void scale(int* values, short factor, unsigned count) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= factor;
}

extern "C" __global__ void add_up(const int* values, unsigned count, unsigned long long* total) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = index < count ? values[index] : 0;
  for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}"#;
const COUNT: u32 = 5000;

fn main() -> Result<(), Box<dyn Error>> {
    let ptx = cudarc::nvrtc::compile_ptx(KERNELS)?;
    let (first, second) = (CudaContext::new(0)?, CudaContext::new(1)?);
    // SAFETY: each buffer is used by one stream at a time, and the host waits in between.
    unsafe { first.disable_event_tracking() };
    let scale = first.load_module(ptx.clone())?.load_function("scale")?;
    let add_up = second.load_module(ptx)?.load_function("add_up")?;
    let (stream, other) = (first.new_stream()?, second.default_stream());
    let shape = LaunchConfig::for_num_elems(COUNT);

    let start: Vec<i32> = (0..COUNT as i32).collect();
    let mut values = stream.clone_htod(&start)?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    // SAFETY: the arguments are the kernel's, and it stays inside the buffer.
    unsafe { stream.launch_builder(&scale).arg(&mut values).arg(&3i16).arg(&COUNT).launch(shape) }?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;
    graph.launch()?;
    graph.launch()?;
    let wanted: Vec<i32> = start.iter().map(|value| value * 9).collect();
    assert_eq!(stream.clone_dtoh(&values)?, wanted);
    stream.synchronize()?;

    let (moved, mut total) = (other.clone_dtod(&values)?, other.alloc_zeros::<u64>(1)?);
    // SAFETY: as above.
    unsafe { other.launch_builder(&add_up).arg(&moved).arg(&COUNT).arg(&mut total).launch(shape) }?;
    assert_eq!(other.clone_dtoh(&total)?, [wanted.iter().map(|&value| value as u64).sum()]);
    println!("PASS");
    Ok(())
}
