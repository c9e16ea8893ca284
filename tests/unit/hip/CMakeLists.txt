ckd_test(hip_cache ckd_hip ckd_test_support)
ckd_test(hip_plan ckd_hip)
ckd_test(hip_schedules ckd_hip)
ckd_test(hip_steps ckd_hip)
