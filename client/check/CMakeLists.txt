add_library(ckd_check STATIC dot.c estimate.c fill.c gemm.c matrix.c)
target_link_libraries(ckd_check PRIVATE ckd_spread m)
