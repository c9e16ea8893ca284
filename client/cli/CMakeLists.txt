pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
find_library(CSV_LIBRARY csv REQUIRED)

# The library is linked in: doctor uses its choice of socket, and must work where it is missing.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ckctl ${sources})
target_link_libraries(ckctl PRIVATE ckd_client ckd_onnx ckd_proto ckd_check ckd_text
                                    PkgConfig::JANSSON ${CSV_LIBRARY} m)
install(TARGETS ckctl)
