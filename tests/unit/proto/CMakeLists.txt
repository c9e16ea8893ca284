foreach(part frame number program ring tensor)
  ckd_test(proto_${part} ckd_proto)
endforeach()
