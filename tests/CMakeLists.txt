pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# A cmocka program, in build/tests, that links the libraries after its source.
function(ckd_test_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA m ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# The same, from <name>.c, as one ctest case.
function(ckd_test name)
  ckd_test_program(${name} ${name}.c ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(support)
add_subdirectory(unit/proto)
add_subdirectory(unit/client)
add_subdirectory(unit/daemon)
add_subdirectory(unit/hip)
add_subdirectory(simt)
add_subdirectory(targets)
add_subdirectory(tuner)
add_subdirectory(system/client)
add_subdirectory(system/daemon)
add_subdirectory(conformance)
add_subdirectory(bench)
add_subdirectory(python)
