list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Platform)

# Sets `enabled` from an option that is AUTO (on if the package is found), ON or OFF.
function(ckd_optional_platform option package version enabled)
  set(${option} AUTO CACHE STRING "Build the driver module on ${package}: AUTO, ON or OFF")
  if(${option} STREQUAL "AUTO")
    find_package(${package} ${version} QUIET)
  elseif(${option})
    find_package(${package} ${version} QUIET REQUIRED)
  endif()
  if(${package}_FOUND)
    set(outcome "${package} ${${package}_VERSION} in ${${package}_INCLUDE_DIR}")
  elseif(${option})
    set(outcome "not built: found no ${package} ${version} or later")
  else()
    set(outcome "not built")
  endif()
  message(STATUS "${option}=${${option}}: ${outcome}")
  set(${enabled} ${${package}_FOUND} PARENT_SCOPE)
endfunction()

ckd_optional_platform(CKD_AMD HipRuntime 5.0 amd)
if(amd)
  ckd_add_platform(amd INSTALL
    MODULE_SOURCES amd/platform.c MODULE_LIBRARIES HipRuntime::hip
    COMPILER_SOURCES amd/compiler.c COMPILER_LIBRARIES HipRuntime::hip)
endif()

ckd_optional_platform(CKD_NVIDIA CudaDriver 12.0 nvidia)
if(nvidia)
  ckd_add_platform(nvidia INSTALL INCLUDES nvidia
    MODULE_SOURCES nvidia/platform.c nvidia/runtime.c MODULE_LIBRARIES CudaDriver::cuda
    COMPILER_SOURCES nvidia/compiler.c COMPILER_LIBRARIES CudaDriver::nvrtc)
endif()
