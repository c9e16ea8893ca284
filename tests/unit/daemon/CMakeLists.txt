add_library(ckd_test_rig STATIC fake_device.c model.c rig.c)
target_link_libraries(ckd_test_rig PUBLIC ckd_core ckd_test_samples PkgConfig::CMOCKA m)

ckd_test(test_daemon_backlog ckd_test_rig)
ckd_test(test_daemon_load ckd_test_rig)
ckd_test(test_daemon_lower ckd_test_rig)
ckd_test(test_daemon_memory ckd_test_rig)
ckd_test(test_daemon_plan ckd_test_rig)
ckd_test(test_daemon_sched ckd_test_rig)
