function(simt_test name)
  ckd_test_program(test_simt_${name} test_${name}.c ${ARGN})
  add_test(NAME simt_${name} COMMAND test_simt_${name})
  set_tests_properties(simt_${name} PROPERTIES TIMEOUT 300 LABELS simt)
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

add_library(ckd_simt_rig STATIC rig.c)
target_link_libraries(ckd_simt_rig PUBLIC ckclient ckd_check ckd_test_support PkgConfig::CMOCKA)
add_dependencies(ckd_simt_rig ckd-simt)
foreach(name compiles devices faults sharing)
  simt_test(${name} ckd_simt_rig)
endforeach()

# The conformance suite on a pose, where a kernel with `kernel` in its name must run.
function(simt_conformance target kernel)
  add_test(NAME simt_conformance_${target}
           COMMAND conformance --scale small --expect-kernel ${kernel} --env CKD_PLATFORM=simt
                   --env CKD_SIMT_TARGET=${target} ${ARGN} -- --backend hip)
  set_tests_properties(simt_conformance_${target} PROPERTIES TIMEOUT 900 LABELS simt)
endfunction()

simt_conformance(sm_90a hopper)
simt_conformance(gfx942 _mfma_)
if(CKD_SANITIZE) # Those two cover both pipelines and both sizes of wave.
  return()
endif()
simt_conformance(gfx1100 _wmma_)

# These differ from the poses above only in their matrix instructions and tiles.
set(products --except rows_* --except prim_* --except order_*)
simt_conformance(sm_80 _mma_ ${products})
simt_conformance(gfx908 _mfma_ ${products})
simt_conformance(gfx90a _mfma_ ${products})
simt_conformance(gfx1030 _dot_ ${products})
simt_conformance(gfx906 _fma_ ${products} --expect-warning "portable path")
