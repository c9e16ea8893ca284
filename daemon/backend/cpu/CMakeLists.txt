pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)

add_library(ckd_cpu STATIC activation.c compute.c convert.c copy.c cpu.c epilogue.c gemm.c matrix.c)
# The ops of include/ckclient/ops: rows.h
target_sources(ckd_cpu PRIVATE ../loops.c ../rows.c gather.c map.c rows.c values.c)
set_source_files_properties(activation.c attention.c values.c PROPERTIES COMPILE_OPTIONS -fno-math-errno)
# image.h
target_sources(ckd_cpu PRIVATE conv.c pixel.c pool.c resize.c)
# attention.h
target_sources(ckd_cpu PRIVATE attention.c tokens.c)
# scan.h
target_sources(ckd_cpu PRIVATE fold.c histogram.c reduce.c scan.c select.c)
# order.h
target_sources(ckd_cpu PRIVATE order.c sort.c)
target_link_libraries(ckd_cpu PUBLIC ckd_proto PRIVATE ckd_spread PkgConfig::OPENBLAS m)
target_compile_definitions(ckd_cpu PRIVATE CKD_OPENBLAS_VERSION="${OPENBLAS_VERSION}")
# The conversions' branches become vector selects only where arithmetic may not trap.
target_compile_options(ckd_cpu PRIVATE -O3 -fno-trapping-math)
