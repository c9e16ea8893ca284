ckd_test_program(conformance main.c ckclient ckd_check ckd_cpu ckd_test_support)
target_sources(
  conformance
  PRIVATE batches.c copies.c einsum.c gemm_case.c gemm_forms.c gemm_numbers.c gemm_operands.c
          gemm_runs.c gemm_scales.c gemm_schedules.c gemm_shapes.c known_answers.c programs.c
          specimen.c suite.c xgemm.c)
target_sources(conformance PRIVATE crowd.c op_case.c op_data.c shape_ops.c)
# The ops of include/ckclient/ops: rows.h
target_sources(conformance PRIVATE huge_rows.c map_ops.c row_ops.c)
# image.h
target_sources(conformance PRIVATE conv.c filters.c)
# attention.h
target_sources(conformance PRIVATE attention.c tokens.c)
# scan.h
target_sources(conformance PRIVATE reductions.c scan_cases.c scans.c)
# order.h
target_sources(conformance PRIVATE merge.c order_case.c sort.c top_k.c)
set_target_properties(conformance PROPERTIES OUTPUT_NAME conformance_suite) # beside its folder
# A table's row gives only the fields that differ from the plain case.
target_compile_options(conformance PRIVATE -Wno-missing-field-initializers)

add_test(NAME conformance_cpu COMMAND conformance -- --backend cpu)
add_test(NAME conformance_gpu COMMAND conformance --needs-gpu --scale large -- --backend hip)
set_tests_properties(conformance_cpu conformance_gpu PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)

# Runs the examples, which register their own cases.
ckd_test_program(run_example run_example.c ckd_test_support)
