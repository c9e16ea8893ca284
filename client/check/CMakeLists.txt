add_library(ckd_check STATIC fill.c gemm.c)
target_link_libraries(ckd_check PRIVATE m)
