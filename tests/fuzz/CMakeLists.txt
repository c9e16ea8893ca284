add_custom_command(
  OUTPUT inputs.pb-c.c inputs.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${PROJECT_BINARY_DIR} -I${PROJECT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/inputs.proto
  DEPENDS inputs.proto ${PROJECT_SOURCE_DIR}/proto/ckd.proto)
add_library(ckd_test_inputs STATIC inputs.pb-c.c)
target_link_libraries(ckd_test_inputs PUBLIC ckd_proto)

add_library(ckd_test_stage STATIC stage.c)
target_link_libraries(ckd_test_stage PUBLIC ckd_core ckd_test_sketch)

add_library(ckd_test_strict_stage STATIC strict_stage.c)
target_link_libraries(ckd_test_strict_stage PUBLIC ckd_test_stage ckd_cpu)
target_link_options(ckd_test_strict_stage INTERFACE
                    LINKER:--wrap=pool_allocate,--wrap=pool_free,--wrap=run_check)

set(main ${PROJECT_SOURCE_DIR}/daemon/server/main.c)
add_library(ckd_test_inner_daemon STATIC inner_daemon.c ${main})
target_link_libraries(ckd_test_inner_daemon PUBLIC ckd_server ckd_test_support)
set_source_files_properties(${main} PROPERTIES
  COMPILE_OPTIONS "-Dmain=ckd_main;-include;tests/fuzz/inner_daemon.h")

if(CKD_SANITIZE STREQUAL "fuzzer")
  add_library(ckd_test_fuzz_main OBJECT libfuzzer.c mutate.c)
  target_link_options(ckd_test_fuzz_main INTERFACE -fsanitize=fuzzer)
  set_source_files_properties(mutate.c inputs.pb-c.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
else()
  add_library(ckd_test_fuzz_main OBJECT replay.c)
endif()
target_link_libraries(ckd_test_fuzz_main PUBLIC PkgConfig::PROTOBUF_C)

set(network ${CMAKE_CURRENT_BINARY_DIR}/network.onnx)
cmake_path(GET ONNX_PROTO PARENT_PATH schemas)
add_custom_command(
  OUTPUT ${network}
  COMMAND ${PROTOC_C} --encode=onnx.ModelProto -I${schemas} ${ONNX_PROTO}
          < ${CMAKE_CURRENT_SOURCE_DIR}/network.textproto > ${network}
  DEPENDS network.textproto)
add_custom_target(ckd_test_network DEPENDS ${network})

# A fuzzer; in other builds, a test that tries its seeds and the inputs that once found a fault.
add_custom_target(fuzzers)
function(ckd_fuzzer name)
  ckd_test_program(fuzz_${name} fuzz_${name}.c ckd_test_fuzz_main ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
  if(NOT CKD_SANITIZE STREQUAL "fuzzer")
    file(GLOB findings CONFIGURE_DEPENDS findings/${name}/*)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${findings})
    set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 300)
  endif()
endfunction()

ckd_fuzzer(frame ckd_test_inputs ckd_test_inner_daemon ckd_test_samples ckd_proto)
ckd_fuzzer(program ckd_test_inputs ckd_test_strict_stage ckd_proto)
ckd_fuzzer(ring ckd_test_inputs ckd_test_strict_stage ckd_test_samples ckd_proto)
ckd_fuzzer(onnx ckclient ckd_test_inner_daemon ckd_proto)
target_sources(fuzz_onnx PRIVATE $<FILTER:$<TARGET_OBJECTS:ckd_onnx>,INCLUDE,onnx\\.pb-c>)
target_compile_definitions(fuzz_onnx PRIVATE NETWORK_ONNX="${network}")
add_dependencies(fuzz_onnx ckd_onnx ckd_test_network)
ckd_fuzzer(files ckd_test_inputs ckd_test_samples ckd_core ckd_proto)
target_sources(fuzz_files PRIVATE ${PROJECT_SOURCE_DIR}/client/cli/npy.c)

ckd_test_program(random_runs random_runs.c ckd_test_stage rewrite_support ckd_backend ckd_proto)
add_test(NAME random_runs_cpu COMMAND random_runs cpu 500)
set_tests_properties(random_runs_cpu PROPERTIES TIMEOUT 300)
if(TARGET ckd-simt)
  add_dependencies(random_runs ckd-simt)
  add_test(NAME random_runs_simt COMMAND random_runs simt 6)
  set_tests_properties(random_runs_simt PROPERTIES TIMEOUT 900 LABELS simt)
endif()

ckd_test(no_memory ckclient_static ckd_test_inner_daemon ckd_proto)
target_sources(no_memory PRIVATE errands.c famine.c)
set_tests_properties(no_memory PROPERTIES TIMEOUT 1200)
add_dependencies(no_memory ckd_test_network)
target_compile_definitions(no_memory PRIVATE NETWORK_ONNX="${network}")
foreach(name malloc calloc realloc reallocarray aligned_alloc posix_memalign strdup memfd_create mmap)
  target_link_options(no_memory PRIVATE LINKER:--wrap=${name})
endforeach()
# The library and the daemon each have proto/'s public functions.
target_link_options(no_memory PRIVATE LINKER:--allow-multiple-definition)
