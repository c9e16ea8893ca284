# Writes OUTPUT: the headers of ROOT/prim with all that they include. Its names all lie in namespace
# ckd, and its macros all start with CKD_, so that none collides with a user's.
cmake_policy(VERSION 3.22)

function(append_header name)
  get_property(seen GLOBAL PROPERTY seen)
  if(name IN_LIST seen)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY seen ${name})
  file(READ ${ROOT}/${name} text)
  string(REGEX MATCHALL "#include \"[^\"]+\"" includes "${text}")
  foreach(line IN LISTS includes)
    string(REGEX REPLACE ".*\"(.+)\"" "\\1" included ${line})
    append_header(${included})
  endforeach()
  string(REGEX REPLACE "#include \"[^\"]+\"\n|#pragma once\n" "" text "${text}")
  string(REPLACE "ABI_" "CKD_ABI_" text "${text}")
  # A compiler's pass for the host parses device code too, and has no __CUDA_ARCH__.
  string(REPLACE "defined(__CUDA_ARCH__)" "defined(CKD_NVIDIA)" text "${text}")
  file(APPEND ${OUTPUT} "\n// ---- ${name} ----\n${text}")
endfunction()

file(WRITE ${OUTPUT} [[
// ckd's wave and block primitives, for HIP and CUDA kernels in C++17. Generated from kernels/.
#pragma once

#if defined(__CUDA_ARCH__) || (defined(__CUDACC__) && !defined(__HIP__))
#define CKD_NVIDIA
#endif

namespace ckd
{
]])
file(GLOB headers RELATIVE ${ROOT} ${ROOT}/prim/*.h)
foreach(header IN LISTS headers)
  append_header(${header})
endforeach()
file(APPEND ${OUTPUT} [[

#if defined(__HIP_DEVICE_COMPILE__) && defined(__AMDGCN_WAVEFRONT_SIZE)
static_assert(arch::wave_size == __AMDGCN_WAVEFRONT_SIZE, "only a GPU's default wave size works");
#endif
} // namespace ckd
]])
