function(simt_test name)
  ckd_test_program(test_simt_${name} test_${name}.c ${ARGN})
  add_test(NAME simt_${name} COMMAND test_simt_${name})
  set_tests_properties(simt_${name} PROPERTIES TIMEOUT 600 LABELS simt)
endfunction()

simt_test(machine ckd_simt_machine)

set(kernel ${CMAKE_CURRENT_BINARY_DIR}/store_vector.so)
add_custom_command(
  OUTPUT ${kernel}
  COMMAND ckd-simt-compile sm_90a < ${CMAKE_CURRENT_SOURCE_DIR}/store_vector.hip > ${kernel}
  DEPENDS ckd-simt-compile store_vector.hip)
simt_test(runtime ${CMAKE_DL_LIBS})
target_sources(test_simt_runtime PRIVATE ${kernel})
target_compile_definitions(test_simt_runtime PRIVATE KERNEL_PATH="${kernel}"
                                                     MODULE_PATH="$<TARGET_FILE:ckd-simt>")
add_dependencies(test_simt_runtime ckd-simt)
