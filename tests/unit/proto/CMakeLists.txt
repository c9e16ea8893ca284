foreach(part frame number program ring tensor yield)
  ckd_test(proto_${part} ckd_proto)
endforeach()
ckd_test(proto_spread ckd_spread Threads::Threads)
