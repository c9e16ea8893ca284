find_program(CKD_SIMT_CLANG NAMES clang++-19 clang++-20 clang++-18 clang++
             DOC "Compiles kernels for the emulated GPU")
if(NOT CKD_SIMT_CLANG OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_test(NAME simt COMMAND sh -c "echo 'The emulated GPU needs x86-64 and clang++'; exit 77")
  set_tests_properties(simt PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/Platform.cmake)
pkg_check_modules(SIMT_XXHASH REQUIRED IMPORTED_TARGET libxxhash)
if(CKD_SANITIZE)
  add_compile_definitions(SIMT_SANITIZE)
endif()

# These run for every lane of every matrix instruction, and touch no memory that a kernel names.
set(hot machine/barrier.c machine/fiber.c machine/machine.c machine/multiply.c machine/wgmma.c)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all;-Wno-psabi")
add_library(ckd_simt_machine OBJECT ${hot} machine/lane.c machine/layout.c machine/lds.c
                                    machine/feed.c machine/mbarrier.c machine/tma.c)

ckd_add_platform(simt
  INCLUDES runtime
  MODULE_SOURCES runtime/device.c runtime/memory.c runtime/module.c runtime/pose.c runtime/stream.c
                 runtime/tensor_map.c
  MODULE_LIBRARIES ckd_simt_machine Threads::Threads ${CMAKE_DL_LIBS}
  COMPILER_SOURCES runtime/compiler.c runtime/pose.c
  COMPILER_LIBRARIES PkgConfig::SIMT_XXHASH)

set(prelude machine/instructions.h prelude/amdgcn.h prelude/prelude.h prelude/ptx.h
            prelude/ptx_feed.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${prelude})
set(prelude_hash "")
foreach(header IN LISTS prelude)
  file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/${header} hash)
  string(APPEND prelude_hash ${hash})
endforeach()
set(objects ${CMAKE_CURRENT_BINARY_DIR}/objects)
file(MAKE_DIRECTORY ${objects})
target_compile_definitions(ckd-simt-compile PRIVATE SIMT_CLANG="${CKD_SIMT_CLANG}"
  SIMT_SOURCE_ROOT="${PROJECT_SOURCE_DIR}" SIMT_PRELUDE_HASH="${prelude_hash}"
  SIMT_OBJECTS="${objects}")

add_subdirectory(cases)
