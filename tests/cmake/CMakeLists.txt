# A project as a GPU user would write it: a static library, separable compilation and CTest.
cmake_minimum_required(VERSION 3.24)
project(tally LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
enable_testing()

add_library(tally STATIC tally.cu)
add_executable(separable separable.cu)
target_link_libraries(separable tally)
set_target_properties(tally separable PROPERTIES
  CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES "80-real;90-real")
add_test(NAME separable COMMAND separable)

add_library(plugin SHARED plugin.cu)
set_target_properties(plugin PROPERTIES CUDA_ARCHITECTURES native)

foreach(runtime cudart cudart_static)
  add_executable(host_${runtime} host.cpp)
  target_link_libraries(host_${runtime} CUDA::${runtime} ${CMAKE_DL_LIBS})
  add_test(NAME ${runtime} COMMAND host_${runtime} $<TARGET_FILE:plugin>)
endforeach()
