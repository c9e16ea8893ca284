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
  add_library(ckd_rocm STATIC amd/rocm.c)
  target_link_libraries(ckd_rocm PUBLIC HipRuntime::headers PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  get_target_property(folder HipRuntime::headers PRIVATE_FOLDER)
  target_compile_definitions(ckd_rocm PRIVATE CKD_ROCM_FOLDER="${folder}")
  ckd_add_platform(amd INSTALL INCLUDES amd
    MODULE_SOURCES amd/platform.c MODULE_LIBRARIES ckd_rocm
    COMPILER_SOURCES amd/compiler.c COMPILER_LIBRARIES ckd_rocm)
endif()

ckd_optional_platform(CKD_NVIDIA CudaDriver 12.0 nvidia)
if(nvidia)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME nvidia)
  ckd_add_platform(nvidia INSTALL INCLUDES nvidia
    MODULE_SOURCES nvidia/platform.c nvidia/runtime.c MODULE_LIBRARIES CudaDriver::cuda
    COMPILER_SOURCES nvidia/compiler.c COMPILER_LIBRARIES CudaDriver::nvrtc)
endif()
