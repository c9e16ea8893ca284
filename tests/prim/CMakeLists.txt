if(NOT CKD_SANITIZE) # An outside program cannot link the sanitized library.
  foreach(way cmake hip)
    add_test(NAME prim_package_${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-package.sh
             ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${way})
    set_tests_properties(prim_package_${way} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endforeach()
endif()

if(NOT TARGET ckd_simt_machine)
  return() # The case `simt` reports the skip.
endif()
ckd_test_program(test_prim test_prim.c ckd_simt_machine ${CMAKE_DL_LIBS})
set_target_properties(test_prim PROPERTIES ENABLE_EXPORTS ON) # the instructions, to the kernels
target_compile_definitions(test_prim PRIVATE KERNEL_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
set(sources ${PROJECT_BINARY_DIR}/include/ckd/prim.h ${CMAKE_CURRENT_SOURCE_DIR}/primitives.hip)
foreach(target sm_90a gfx942 gfx1100)
  add_custom_command(
    OUTPUT ${target}.so
    COMMAND cat ${sources} | $<TARGET_FILE:ckd-simt-compile> ${target} > ${target}.so
    DEPENDS ckd-simt-compile ckd_prim_header ${sources})
  target_sources(test_prim PRIVATE ${target}.so)
endforeach()
add_test(NAME prim COMMAND test_prim)
set_tests_properties(prim PROPERTIES TIMEOUT 300 LABELS simt)
