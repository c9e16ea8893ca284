add_library(rewrite_support STATIC interpret.c sketch.c spelled.c)
target_link_libraries(rewrite_support PUBLIC ckd_core ckd_cpu PkgConfig::CMOCKA)

foreach(part attention fusion limits random simplify)
  ckd_test(rewrite_${part} rewrite_support)
endforeach()
