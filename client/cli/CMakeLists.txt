pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# The library is linked in: doctor uses its choice of socket, and must work where it is missing.
add_executable(ckctl cli.c doctor.c gemm.c machine.c main.c self_test.c status.c trial.c)
target_link_libraries(ckctl PRIVATE ckd_client ckd_proto ckd_check PkgConfig::JANSSON m)
install(TARGETS ckctl)
