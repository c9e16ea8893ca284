# An example in build/examples, and a ctest case that it prints each text after its name, if any.
function(ckd_example name)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE ckclient)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  if(CKD_TESTS AND ARGC GREATER 1)
    add_test(NAME example_${name} COMMAND run_example $<TARGET_FILE:example_${name}> ${ARGN})
    set_tests_properties(example_${name} PROPERTIES TIMEOUT 300)
  endif()
endfunction()

ckd_example(gemm "4 5" "10 11")
ckd_example(program "0 xor 0 = 0" "0 xor 1 = 1" "1 xor 0 = 1" "1 xor 1 = 0")
ckd_example(demo "Running on the" "mean batch size" "agree with the network in fp64")
target_sources(example_demo PRIVATE demo_network.c)
target_link_libraries(example_demo PRIVATE ckd_check m)
ckd_example(cameras) # it needs a model, so tests/python/test_cameras.py runs it
