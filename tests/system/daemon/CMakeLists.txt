add_library(ckd_test_raw STATIC proc.c raw.c)
target_link_libraries(ckd_test_raw PUBLIC ckd_test_samples ckd_test_support PkgConfig::CMOCKA)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(test ${tests})
  cmake_path(GET test STEM name)
  ckd_test(${name} ckd_test_raw)
endforeach()
