# The package ckclient: in build/python, or in a wheel when pip drives the build.
if(SKBUILD)
  set(required REQUIRED)
endif()
find_package(Python 3.11 ${required} COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(STATUS "The Python package is not built: it needs Python 3.11 or later, with headers")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/ckclient)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ckclient
     ckclient/*.py ckclient/*.pyi ckclient/py.typed)
foreach(source ${sources})
  configure_file(ckclient/${source} ${package}/${source} COPYONLY)
endforeach()

# PyTorch finds its backends in packages' metadata. Under its real name, pip would take this copy
# for an installed one.
set(metadata ${PROJECT_BINARY_DIR}/python/ckclient_build-0.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: ckclient-build\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nckd = ckclient.torch:backend\n")

file(GLOB native CONFIGURE_DEPENDS native/*.c)
add_library(ckclient_python MODULE ${native})
target_compile_definitions(ckclient_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_link_libraries(ckclient_python PRIVATE ckclient_static Python::Module)
# Its copy of the library stays private, since the process may load libckclient.so as well.
target_link_options(ckclient_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(ckclient_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})
if(SKBUILD)
  install(TARGETS ckclient_python DESTINATION ckclient COMPONENT python)
  # The notice of the protobuf-c that it holds, where the system has one.
  install(FILES /usr/share/doc/libprotobuf-c-dev/copyright OPTIONAL RENAME protobuf-c
          DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT python)
endif()
