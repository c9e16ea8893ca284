add_subdirectory(driver)

file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.h)
add_custom_command(
  OUTPUT source_files.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=source_files.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${kernel_headers})

pkg_check_modules(HIP_BACKEND REQUIRED IMPORTED_TARGET sqlite3 libxxhash)
file(GLOB sources CONFIGURE_DEPENDS *.c ops/*.c tuner/*.c)
add_library(ckd_hip STATIC ${sources} source_files.c)
target_link_libraries(ckd_hip PUBLIC ckd_bundle ckd_cpu ckd_fault ckd_limits ckd_log ckd_proto
                                     PkgConfig::HIP_BACKEND Threads::Threads m ${CMAKE_DL_LIBS})
target_include_directories(ckd_hip PRIVATE ${PROJECT_SOURCE_DIR}/kernels) # abi/ includes from there
