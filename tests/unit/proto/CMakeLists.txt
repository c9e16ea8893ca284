foreach(part frame program ring tensor)
  ckd_test(proto_${part} ckd_proto)
endforeach()
