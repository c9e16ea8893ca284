# AMD's HIP runtime and hipRTC, as the target HipRuntime::hip: from $ROCM_PATH, else /opt/rocm, else
# the system. ROCm's own CMake package would need its C++ compiler.

find_path(HipRuntime_INCLUDE_DIR hip/hip_runtime_api.h
          HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(HipRuntime_INCLUDE_DIR)
  # The libraries must be of the headers' release: hipDeviceProp_t differs between releases.
  cmake_path(GET HipRuntime_INCLUDE_DIR PARENT_PATH root)
  set(beside_headers HINTS ${root} PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE}
      NO_DEFAULT_PATH)
  find_library(HipRuntime_LIBRARY amdhip64 ${beside_headers})
  find_library(HipRuntime_RTC_LIBRARY hiprtc ${beside_headers})

  file(STRINGS ${HipRuntime_INCLUDE_DIR}/hip/hip_version.h parts
       REGEX "^#define HIP_VERSION_(MAJOR|MINOR|PATCH) ")
  list(TRANSFORM parts REPLACE ".* " "")
  list(JOIN parts . HipRuntime_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(HipRuntime
  REQUIRED_VARS HipRuntime_LIBRARY HipRuntime_INCLUDE_DIR VERSION_VAR HipRuntime_VERSION)

if(HipRuntime_FOUND AND NOT TARGET HipRuntime::hip)
  add_library(HipRuntime::hip INTERFACE IMPORTED GLOBAL)
  target_include_directories(HipRuntime::hip INTERFACE ${HipRuntime_INCLUDE_DIR})
  target_compile_definitions(HipRuntime::hip INTERFACE __HIP_PLATFORM_AMD__)
  if(HipRuntime_RTC_LIBRARY) # Early releases of ROCm 5 have it inside the runtime.
    target_link_libraries(HipRuntime::hip INTERFACE ${HipRuntime_RTC_LIBRARY})
  endif()
  target_link_libraries(HipRuntime::hip INTERFACE ${HipRuntime_LIBRARY})
endif()
