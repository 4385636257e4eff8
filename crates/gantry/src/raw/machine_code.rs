//! NVIDIA's libraries whose kernels cannot run on the CPU.

/// How their files' names start after `lib`, and what they are called.
const LIBRARIES: [(&str, &str); 13] = [
    ("cublas", "cuBLAS"),
    ("cudnn", "cuDNN"),
    ("cudss", "cuDSS"),
    ("cufft", "cuFFT"),
    ("curand", "cuRAND"),
    ("cusolver", "cuSOLVER"),
    ("cusparse", "cuSPARSE"),
    ("cutensor", "cuTENSOR"),
    ("nccl", "NCCL"),
    ("npp", "NPP"),
    ("nvinfer", "TensorRT"),
    ("nvjpeg", "nvJPEG"),
    ("nvshmem", "NVSHMEM"),
];

/// The name of the library in a file such as `libcublasLt.so.13`, if it needs a GPU.
pub fn machine_code_library(file_name: &str) -> Option<&'static str> {
    let stem = file_name.strip_prefix("lib")?;
    LIBRARIES.iter().find(|(start, _)| stem.starts_with(start)).map(|&(_, name)| name)
}
