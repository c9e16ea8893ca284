# A project of its own, which uses an installed ckd:
#     cmake -S docs/examples/prim -B /tmp/prim && cmake --build /tmp/prim && /tmp/prim/running_sums
cmake_minimum_required(VERSION 3.22)
project(prim_example LANGUAGES C)
find_package(ckd 0.1 REQUIRED)

add_executable(gemm ../gemm.c)
target_link_libraries(gemm PRIVATE ckd::client)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_executable(running_sums main.cu)
  target_compile_features(running_sums PRIVATE cuda_std_17)
  target_link_libraries(running_sums PRIVATE ckd::prim)
endif()
