# ---- `ckctl kernel`, through the real compilers ----

if(NOT CKD_SANITIZE) # The compilers are not ours to sanitize.
  function(source_test target compiler)
    add_test(NAME kernel_source_${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-source.sh
             $<TARGET_FILE:ckctl> ${compiler} ${target})
    set_tests_properties(kernel_source_${target} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endfunction()
  source_test(gfx942 ${PROJECT_SOURCE_DIR}/tests/targets/clang-compile.sh)
  source_test(sm_90a ${PROJECT_BINARY_DIR}/lib/ckd/ckd-nvidia-compile)
endif()

# ---- On the emulated GPU ----

if(NOT TARGET ckd_simt_rig)
  return() # The case `simt` reports the skip.
endif()
foreach(name contest source tuning)
  ckd_test_program(test_tuner_${name} test_${name}.c ckd_simt_rig)
  add_test(NAME tuner_${name} COMMAND test_tuner_${name})
  set_tests_properties(tuner_${name} PROPERTIES TIMEOUT 600 LABELS simt)
endforeach()
target_link_libraries(test_tuner_contest PRIVATE ckd_backend)
target_link_libraries(test_tuner_source PRIVATE ckd_hip)
add_dependencies(test_tuner_tuning ckctl)
