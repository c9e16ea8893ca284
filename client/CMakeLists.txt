add_subdirectory(onnx)
add_subdirectory(lib)
add_subdirectory(python)
if(SKBUILD) # pip builds the Python package alone.
  return()
endif()
add_subdirectory(check)
add_subdirectory(cli)
add_subdirectory(blas)
