add_library(ckd_test_support STATIC daemon.c)
if(TARGET ckd)
  add_dependencies(ckd_test_support ckd)
endif()
