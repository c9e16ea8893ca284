add_library(ckd_test_raw STATIC proc.c raw.c)
target_link_libraries(ckd_test_raw PUBLIC ckd_test_samples ckd_test_support PkgConfig::CMOCKA)

ckd_test(test_daemon_lifecycle ckd_test_raw)
ckd_test(test_daemon_refusals ckd_test_raw)
ckd_test(test_daemon_sharing ckd_test_raw)
