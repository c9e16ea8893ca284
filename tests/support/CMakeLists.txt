add_library(ckd_test_support STATIC daemon.c)
if(TARGET ckd)
  add_dependencies(ckd_test_support ckd)
endif()

add_library(ckd_test_samples STATIC samples.c)
target_link_libraries(ckd_test_samples PUBLIC ckd_proto)
