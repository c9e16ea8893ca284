include_guard(GLOBAL)

# The program `target`, in lib/ckd: compile.c, with a platform's headers, sources and libraries.
function(ckd_add_compiler target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "INCLUDES;SOURCES;LIBRARIES")
  add_executable(${target} ${PROJECT_SOURCE_DIR}/daemon/backend/hip/driver/compile.c ${arg_SOURCES})
  target_include_directories(${target} BEFORE PRIVATE ${arg_INCLUDES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ckd)
endfunction()

# A platform: lib/ckd/ckd-<name>.so from driver.c, and lib/ckd/ckd-<name>-compile from compile.c.
# Their targets are ckd-<name>, which builds both, and ckd-<name>-compile.
#
#   INCLUDES                                   hold hip/hip_runtime_api.h and hip/hiprtc.h
#   MODULE_SOURCES, MODULE_LIBRARIES           implement the former, and platform.h
#   COMPILER_SOURCES, COMPILER_LIBRARIES       implement the latter, and compiler.h
#   INSTALL                                    installs the pair
function(ckd_add_platform name)
  cmake_parse_arguments(PARSE_ARGV 1 arg INSTALL ""
    "INCLUDES;MODULE_SOURCES;MODULE_LIBRARIES;COMPILER_SOURCES;COMPILER_LIBRARIES")
  set(module ckd-${name})
  ckd_add_compiler(${module}-compile INCLUDES ${arg_INCLUDES} SOURCES ${arg_COMPILER_SOURCES}
                   LIBRARIES ${arg_COMPILER_LIBRARIES})

  add_library(${module} MODULE ${PROJECT_SOURCE_DIR}/daemon/backend/hip/driver/driver.c
              ${PROJECT_SOURCE_DIR}/proto/error.c ${arg_MODULE_SOURCES})
  target_include_directories(${module} BEFORE PRIVATE ${arg_INCLUDES})
  target_link_libraries(${module} PRIVATE ${arg_MODULE_LIBRARIES})
  if(NOT CKD_SANITIZE) # Clang leaves the sanitizers' symbols to the executable.
    target_link_options(${module} PRIVATE LINKER:-z,defs)
  endif()
  set_target_properties(${module} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ckd)
  add_dependencies(${module} ${module}-compile)

  if(arg_INSTALL)
    set_target_properties(${module} ${module}-compile PROPERTIES
      INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS ${module} ${module}-compile DESTINATION lib/ckd)
  endif()
endfunction()
