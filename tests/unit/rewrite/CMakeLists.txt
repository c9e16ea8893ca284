add_library(ckd_test_sketch STATIC random_op.c random_program.c sketch.c spelled.c)
target_link_libraries(ckd_test_sketch PUBLIC ckd_proto m)

add_library(rewrite_support STATIC interpret.c)
target_link_libraries(rewrite_support PUBLIC ckd_test_sketch ckd_core ckd_cpu PkgConfig::CMOCKA)

foreach(part attention fusion limits random simplify)
  ckd_test(rewrite_${part} rewrite_support)
endforeach()
