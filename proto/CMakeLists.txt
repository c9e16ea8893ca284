pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(
  OUTPUT ckd.pb-c.c ckd.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR} ckd.proto
  DEPENDS ckd.proto)

add_library(ckd_proto OBJECT ckd.pb-c.c error.c frame.c memfd.c ring.c strided.c type.c ir/copy.c
                             ir/einsum.c ir/encode.c ir/gemm.c ir/op.c ir/parse.c ir/product.c
                             ir/shapes.c ir/sizes.c ir/subscripts.c ir/tensor.c)
# The rules of the ops in include/ckclient/ops: shape.h
target_sources(ckd_proto PRIVATE ir/concat.c ir/views.c)
# rows.h
target_sources(ckd_proto PRIVATE ir/expression.c ir/gather.c ir/map.c ir/pad.c ir/rows.c)
# image.h
target_sources(ckd_proto PRIVATE ir/conv.c ir/image.c ir/pool.c ir/resize.c)
# attention.h
target_sources(ckd_proto PRIVATE ir/append.c ir/attention.c ir/rope.c)
# scan.h
target_sources(ckd_proto PRIVATE ir/fold.c ir/histogram.c ir/reduce.c ir/scan.c ir/select.c)
# order.h
target_sources(ckd_proto PRIVATE ir/merge.c ir/order.c ir/search.c ir/sort.c ir/top_k.c)
target_link_libraries(ckd_proto PUBLIC PkgConfig::PROTOBUF_C)

# Apart from the rest, because the client library starts no thread.
add_library(ckd_spread STATIC spread.c)
target_link_libraries(ckd_spread PRIVATE Threads::Threads)

add_library(ckd_text STATIC text.c)
