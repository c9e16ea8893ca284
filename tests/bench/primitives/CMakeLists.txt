# CUB takes long to compile, so this is built only when it is asked for.
find_program(CKD_NVCC nvcc HINTS ${cuda_roots} PATH_SUFFIXES bin)
if(NOT CKD_NVCC OR NOT CUDART_LIBRARY)
  return()
endif()
set(CKD_CUB_ARCH sm_90 CACHE STRING "The GPU that the benchmarks' CUB is compiled for")
cmake_path(GET CKD_NVCC PARENT_PATH nvcc_folder)

add_custom_command(
  OUTPUT cub.o
  COMMAND ${CKD_NVCC} -O3 -std=c++17 -arch=${CKD_CUB_ARCH} -Xcompiler -fPIC -I${PROJECT_SOURCE_DIR}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/cub.cu -o cub.o
  DEPENDS cub.cu cub.h)
add_executable(ckd-bench-primitives EXCLUDE_FROM_ALL main.c race.c ../samples.c cub.o)
target_include_directories(ckd-bench-primitives SYSTEM PRIVATE ${nvcc_folder}/../include)
target_link_libraries(ckd-bench-primitives PRIVATE ckclient ckd_proto ckd_spread ckd_test_support
                                                   ${CUDART_LIBRARY} stdc++ m)
