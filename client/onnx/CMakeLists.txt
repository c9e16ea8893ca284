find_file(ONNX_PROTO onnx/onnx.proto DOC "ONNX's schema, of release 1.12 or later")
if(NOT ONNX_PROTO)
  message(FATAL_ERROR "onnx/onnx.proto is missing: install libonnx-dev, or set ONNX_PROTO")
endif()
get_filename_component(schemas ${ONNX_PROTO} DIRECTORY)
add_custom_command(
  OUTPUT onnx.pb-c.c onnx.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${schemas} ${ONNX_PROTO}
  DEPENDS ${ONNX_PROTO})

file(GLOB operators CONFIGURE_DEPENDS ops/*.c)
add_library(ckd_onnx OBJECT onnx.pb-c.c arithmetic.c emit.c file.c formula.c graph.c importer.c load.c
                            node.c operators.c ramp.c size.c skeleton.c tensor.c value.c views.c weights.c ${operators})
target_link_libraries(ckd_onnx PUBLIC ckd_proto)
