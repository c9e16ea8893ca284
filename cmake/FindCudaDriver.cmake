# The CUDA driver API and NVRTC, as the targets CudaDriver::cuda and CudaDriver::nvrtc: from
# $CUDA_PATH or $CUDA_HOME, else /usr/local/cuda, else the system. FindCUDAToolkit would need
# cudart, which is not used here.

find_path(CudaDriver_INCLUDE_DIR nvrtc.h
          HINTS ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(EXISTS ${CudaDriver_INCLUDE_DIR}/cuda.h)
  cmake_path(GET CudaDriver_INCLUDE_DIR PARENT_PATH root)
  find_library(CudaDriver_NVRTC_LIBRARY nvrtc HINTS ${root} PATH_SUFFIXES lib64 lib)
  find_library(CudaDriver_LIBRARY cuda HINTS ${root} PATH_SUFFIXES lib64/stubs lib/stubs stubs)

  file(STRINGS ${CudaDriver_INCLUDE_DIR}/cuda.h line REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" number "${line}")
  math(EXPR major "${number} / 1000")
  math(EXPR minor "${number} % 1000 / 10")
  set(CudaDriver_VERSION ${major}.${minor})
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CudaDriver
  REQUIRED_VARS CudaDriver_NVRTC_LIBRARY CudaDriver_LIBRARY CudaDriver_INCLUDE_DIR
  VERSION_VAR CudaDriver_VERSION)

if(CudaDriver_FOUND AND NOT TARGET CudaDriver::cuda)
  add_library(CudaDriver::cuda INTERFACE IMPORTED GLOBAL)
  target_include_directories(CudaDriver::cuda INTERFACE ${CudaDriver_INCLUDE_DIR})
  # Linked by its path, the stub's folder would join the RPATH, and hide the real driver.
  cmake_path(GET CudaDriver_LIBRARY PARENT_PATH stubs)
  target_link_libraries(CudaDriver::cuda INTERFACE -L${stubs} -lcuda)

  add_library(CudaDriver::nvrtc INTERFACE IMPORTED GLOBAL)
  target_include_directories(CudaDriver::nvrtc INTERFACE ${CudaDriver_INCLUDE_DIR})
  target_link_libraries(CudaDriver::nvrtc INTERFACE ${CudaDriver_NVRTC_LIBRARY})
  # NVRTC opens its builtins by name, a search that sees the program's RPATH but not its RUNPATH.
  target_link_options(CudaDriver::nvrtc INTERFACE LINKER:--disable-new-dtags)
endif()
