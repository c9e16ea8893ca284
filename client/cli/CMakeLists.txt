pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
find_library(CSV_LIBRARY csv REQUIRED)

# The library is linked in: doctor uses its choice of socket, and must work where it is missing.
add_executable(ckctl choices.c cli.c doctor.c form.c form_options.c gemm.c kernel.c machine.c main.c
                     own_daemon.c ranking.c self_test.c shapes.c status.c trial.c tune.c verify.c)
target_sources(ckctl PRIVATE attention.c conv.c timing.c trial_op.c npy.c plan.c published.c
                             model.c publish.c run.c run_tensors.c self_test_ops.c)
target_link_libraries(ckctl PRIVATE ckd_client ckd_onnx ckd_proto ckd_check PkgConfig::JANSSON
                                    ${CSV_LIBRARY} m)
install(TARGETS ckctl)
