ckd_test(hip_cache ckd_hip ckd_test_support)
ckd_test(hip_plan ckd_kernels)
ckd_test(hip_schedules ckd_kernels)
ckd_test(hip_steps ckd_hip)
