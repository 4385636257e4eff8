//! A GPU offload runtime that checks every launch and runs with or without a GPU.
