pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ckd_cpu STATIC ${sources} ../loops.c ../phases.c ../rows.c)
target_link_libraries(ckd_cpu PUBLIC ckd_proto PRIVATE ckd_spread PkgConfig::OPENBLAS m)
target_compile_definitions(ckd_cpu PRIVATE CKD_OPENBLAS_VERSION="${OPENBLAS_VERSION}")
# Branches become vector selects only where arithmetic may not trap, and libm's functions have
# vector forms only where they need not set errno. Unfused products give every width the same bits.
target_compile_options(ckd_cpu PRIVATE -O3 -fno-trapping-math -fno-math-errno -ffp-contract=off)
