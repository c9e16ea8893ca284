add_library(ckd_test_proc STATIC proc.c)
add_library(ckd_test_raw STATIC raw.c)
target_link_libraries(ckd_test_raw PUBLIC ckd_test_proc ckd_test_samples ckd_test_support
                                          PkgConfig::CMOCKA)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(test ${tests})
  cmake_path(GET test STEM name)
  ckd_test(${name} ckd_test_raw)
endforeach()

target_link_libraries(test_daemon_limits_page PRIVATE ckd_limits)
target_compile_definitions(test_daemon_limits_page PRIVATE PAGE="${PROJECT_SOURCE_DIR}/docs/limits.md")
