add_subdirectory(driver)

file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.h)
add_custom_command(
  OUTPUT source_library.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=source_library.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${kernel_headers})

# Kernel choice and source generation, which need no GPU.
add_library(ckd_kernels STATIC choice.c cost.c gemm_call.c gemm_plan.c source.c source_library.c spec.c target.c)
target_link_libraries(ckd_kernels PUBLIC ckd_proto m)

pkg_check_modules(HIP_BACKEND REQUIRED IMPORTED_TARGET sqlite3 libxxhash)
add_library(ckd_hip STATIC cache.c check.c copy.c device.c gemm_run.c hip.c library.c
                           platform.c queue.c steps.c)
target_sources(ckd_hip PRIVATE generate.c tuner/contest.c tuner/job.c tuner/label.c tuner/ledger.c
                               tuner/rehearsal.c tuner/sketch.c tuner/tuner.c)
target_link_libraries(ckd_hip PUBLIC ckd_bundle ckd_kernels ckd_cpu ckd_log ckd_proto PkgConfig::HIP_BACKEND
                                     Threads::Threads ${CMAKE_DL_LIBS})
