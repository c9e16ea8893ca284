pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(ckd-bench deepbench.c duel.c first_call.c gemm.c main.c mps.c report.c round_trip.c
                         samples.c shapes.c sharing.c start_up.c subject.c summary.c team.c)
target_link_libraries(ckd-bench PRIVATE ckd_proto ckd_test_support PkgConfig::JANSSON m)

# A program that the harness starts.
function(ckd_bench_helper name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ckd_check Threads::Threads m ${arg_LIBRARIES})
  add_dependencies(ckd-bench ${name})
endfunction()

set(worker worker/device.c worker/host.c worker/judge.c worker/main.c worker/pool.c)
ckd_bench_helper(ckd-bench-first-result SOURCES first_result.c LIBRARIES ckclient)
ckd_bench_helper(ckd-bench-client SOURCES ${worker} worker/side_ckd.c
                 ${PROJECT_SOURCE_DIR}/proto/error.c LIBRARIES ckclient)

add_executable(ckd-bench-soak soak/kinds.c soak/main.c soak/mix.c ${PROJECT_SOURCE_DIR}/proto/error.c)
target_link_libraries(ckd-bench-soak PRIVATE ckclient ckd_test_proc ckd_test_support m)

set(cuda_roots ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda)
find_path(CUBLASLT_INCLUDE_DIR cublasLt.h HINTS ${cuda_roots} PATH_SUFFIXES include)
find_library(CUBLASLT_LIBRARY cublasLt HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib)
find_library(CUDART_LIBRARY cudart HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib)
if(CUBLASLT_INCLUDE_DIR AND CUBLASLT_LIBRARY AND CUDART_LIBRARY)
  ckd_bench_helper(ckd-bench-cublas SOURCES ${worker} worker/side_cublas.c samples.c
                   LIBRARIES ckd_proto ${CUBLASLT_LIBRARY} ${CUDART_LIBRARY})
  target_include_directories(ckd-bench-cublas SYSTEM PRIVATE ${CUBLASLT_INCLUDE_DIR})
else()
  message(STATUS "cuBLASLt was not found: the benchmarks will have no peers")
endif()
add_subdirectory(primitives)

add_test(NAME bench_smoke COMMAND ckd-bench --small --json smoke.json -- --backend cpu)
set_tests_properties(bench_smoke PROPERTIES TIMEOUT 300)
add_test(NAME bench_soak COMMAND ckd-bench-soak --requests 20000 --clients 8 -- --backend cpu)
set_tests_properties(bench_soak PROPERTIES TIMEOUT 300)
