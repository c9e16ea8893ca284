ckd_test(client_oracle ckd_check)
ckd_test(client_oracle_modes ckd_check)
ckd_test(client_shapes ckd_client ckd_proto)

add_library(client_mock STATIC mock.c)
target_link_libraries(client_mock PRIVATE ckd_proto)
foreach(part objects tickets)
  ckd_test(client_${part} client_mock ckd_client ckd_proto)
endforeach()
