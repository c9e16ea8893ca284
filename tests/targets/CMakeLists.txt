if(NOT "$ENV{CKD_TEST_HIP_PREFIX}" STREQUAL "")
  set(CKD_TEST_HIP_PREFIX $ENV{CKD_TEST_HIP_PREFIX} CACHE PATH "hipRTC 6 or later, for tests" FORCE)
endif()

# ---- The driver modules, on their real runtimes ----

ckd_test_program(test_module test_module.c ${CMAKE_DL_LIBS})

function(module_test name platform)
  add_dependencies(test_module ckd-${platform})
  add_test(NAME ${name} COMMAND test_module $<TARGET_FILE:ckd-${platform}> ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120
    ENVIRONMENT "HIP_VISIBLE_DEVICES=-1;CUDA_VISIBLE_DEVICES=-1")
endfunction()

function(skipped_test name reason)
  add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${reason}'; exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

if(TARGET ckd-amd)
  module_test(module_amd amd HIP)
  if(NOT CKD_SANITIZE) # Sanitizers load the system's libstdc++, which may be too old for it.
    add_test(NAME module_amd_releases COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-rocm.sh
             $<TARGET_FILE:test_module> $<TARGET_FILE:ckd-amd> $<TARGET_FILE:ckd-amd-compile>
             "${CKD_TEST_HIP_PREFIX}")
    set_tests_properties(module_amd_releases PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
  endif()
else()
  skipped_test(module_amd "the AMD module is not built")
endif()
if(TARGET ckd-nvidia)
  module_test(module_nvidia nvidia CUDA)
  if(CudaDriver_LIBRARY MATCHES /stubs/)
    module_test(module_nvidia_stub nvidia CUDA ${CudaDriver_LIBRARY})
  endif()
else()
  skipped_test(module_nvidia "the NVIDIA module is not built")
endif()

# ---- The compile programs ----

function(compiler_test platform target)
  add_test(NAME compiler_${platform} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-compiler.sh
           ${PROJECT_BINARY_DIR}/lib/ckd/ckd-${platform}-compile ${target})
  # The vendors' compilers leave memory for the exit to free.
  set_tests_properties(compiler_${platform} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120
    ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
endfunction()

compiler_test(amd gfx90a)
compiler_test(nvidia sm_80)

# ---- Every default kernel, through the real compilers ----

if(CKD_SANITIZE) # The compilers are not ours to sanitize.
  return()
endif()

add_executable(write_kernels write_kernels.c)
target_link_libraries(write_kernels PRIVATE ckd_hip)
set_target_properties(write_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

if(CKD_TEST_HIP_PREFIX AND TARGET ckd-amd)
  set(gfx_compiler ${PROJECT_BINARY_DIR}/tests/hiprtc-compile)
  file(GENERATE OUTPUT ${gfx_compiler} CONTENT
       "#!/bin/sh\nROCM_PATH='${CKD_TEST_HIP_PREFIX}' exec '$<TARGET_FILE:ckd-amd-compile>' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
else()
  set(gfx_compiler ${CMAKE_CURRENT_SOURCE_DIR}/clang-compile.sh)
endif()
set(sm_compiler ${PROJECT_BINARY_DIR}/lib/ckd/ckd-nvidia-compile)

# The arguments after the target are those of check-kernels.sh.
function(target_test target)
  string(REGEX MATCH "^[a-z]+" family ${target})
  add_test(NAME target_${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-kernels.sh
           $<TARGET_FILE:write_kernels> ${${family}_compiler} ${target} ${ARGN})
  set_tests_properties(target_${target} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS targets)
endfunction()

set(fma "v_(pk_|dual_)?fma")
set(fma64 "v_fmac?_f64")
set(mad "v_(mad|mul)_[a-z0-9_]*i(16|24)|v_dot4")
set(mma "mma.sync.*f32.f16.f16" "mma.sync.*f32.bf16.bf16" fma.rn.f32)
set(mma64 "mma.sync.*f64.f64")
set(mma8 "mma.sync.*s32.s8.s8")
target_test(gfx908 64 v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x8bf16 v_mfma_f32_16x16x4f32
            ${fma64} v_mfma_i32_16x16x16i8)
target_test(gfx90a 64 v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x16bf16_1k v_mfma_f32_16x16x4f32
            v_mfma_f64_16x16x4f64 v_mfma_i32_16x16x16i8)
target_test(gfx942 64 v_mfma_f32_16x16x16_f16 v_mfma_f32_16x16x16_bf16 v_mfma_f32_16x16x4_f32
            v_mfma_f64_16x16x4_f64 v_mfma_i32_16x16x32_i8)
target_test(gfx1100 64 v_wmma_f32_16x16x16_f16 v_wmma_f32_16x16x16_bf16 ${fma} ${fma64}
            v_wmma_i32_16x16x16_iu8)
target_test(gfx1030 64 v_dot2c?_f32_f16 ${fma} ${fma} ${fma64} v_dot4c?_i32_i8)
target_test(sm_80 163 ${mma} ${mma64} ${mma8})
target_test(sm_86 99 ${mma} fma.rn.f64 ${mma8})
target_test(sm_89 99 ${mma} fma.rn.f64 ${mma8})
target_test(sm_90a 227 ${mma} ${mma64} ${mma8})

# These take the portable path.
target_test(gfx906 64 ${fma} ${fma} ${fma} ${fma64} ${mad})
target_test(gfx1201 64 ${fma} ${fma} ${fma} ${fma64} ${mad})
target_test(sm_75 64 fma.rn.f32 fma.rn.f32 fma.rn.f32 fma.rn.f64 mad.lo.s32)

# The other ops' kernels differ little within a family of GPUs, so a few targets stand for the rest.
set_tests_properties(target_sm_80 PROPERTIES ENVIRONMENT "ONLY=^(gemm|conv|copy|attention)")
foreach(target gfx908 gfx90a gfx1030 gfx906 gfx1201 sm_86 sm_89)
  set_tests_properties(target_${target} PROPERTIES ENVIRONMENT "ONLY=^(gemm|convert|copy)")
endforeach()
