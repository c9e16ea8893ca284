add_executable(write_ops write_ops.c op_probe.c)
target_link_libraries(write_ops PRIVATE ckclient ckd_hip ckd_test_support)
set_target_properties(write_ops PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME docs_ops_is_current COMMAND bash -o pipefail -c [["$0" | diff -u "$1" -]]
         $<TARGET_FILE:write_ops> ${PROJECT_SOURCE_DIR}/docs/ops.md)
set_tests_properties(docs_ops_is_current PROPERTIES TIMEOUT 300)
