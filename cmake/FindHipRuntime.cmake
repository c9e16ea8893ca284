# AMD's HIP headers, as the target HipRuntime::headers: from $ROCM_PATH, else /opt/rocm, else the
# system. ROCm's own CMake package would need its C++ compiler. Nothing links the libraries. The
# target's property PRIVATE_FOLDER names their folder, if the daemon would not look there.

find_path(HipRuntime_INCLUDE_DIR hip/hip_runtime_api.h
          HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(HipRuntime_INCLUDE_DIR)
  cmake_path(GET HipRuntime_INCLUDE_DIR PARENT_PATH root)
  find_library(HipRuntime_LIBRARY amdhip64 HINTS ${root} PATH_SUFFIXES lib lib64 NO_DEFAULT_PATH)
  if(HipRuntime_LIBRARY AND NOT root MATCHES "^/(usr|opt/rocm)$")
    cmake_path(GET HipRuntime_LIBRARY PARENT_PATH HipRuntime_PRIVATE_FOLDER)
  endif()

  file(STRINGS ${HipRuntime_INCLUDE_DIR}/hip/hip_version.h parts
       REGEX "^#define HIP_VERSION_(MAJOR|MINOR|PATCH) ")
  list(TRANSFORM parts REPLACE ".* " "")
  list(JOIN parts . HipRuntime_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(HipRuntime
  REQUIRED_VARS HipRuntime_INCLUDE_DIR VERSION_VAR HipRuntime_VERSION)

if(HipRuntime_FOUND AND NOT TARGET HipRuntime::headers)
  add_library(HipRuntime::headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(HipRuntime::headers INTERFACE ${HipRuntime_INCLUDE_DIR})
  target_compile_definitions(HipRuntime::headers INTERFACE __HIP_PLATFORM_AMD__)
  set_target_properties(HipRuntime::headers PROPERTIES PRIVATE_FOLDER "${HipRuntime_PRIVATE_FOLDER}")
endif()
