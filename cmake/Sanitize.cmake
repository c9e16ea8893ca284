# CKD_SANITIZE is OFF, or one of:
#
#   ON       AddressSanitizer and UndefinedBehaviorSanitizer
#   fuzzer   the same, with the coverage that libFuzzer needs; for clang
#   thread   ThreadSanitizer; for clang too
set(CKD_SANITIZE OFF CACHE STRING "OFF, ON (address and undefined behaviour), fuzzer or thread")
set_property(CACHE CKD_SANITIZE PROPERTY STRINGS OFF ON fuzzer thread)
if(NOT CKD_SANITIZE)
  return()
endif()

if(CKD_SANITIZE STREQUAL "thread")
  set(sanitizers thread)
  # The loader would call the clones' instrumented resolvers before the sanitizer has started.
  add_compile_options("-Dtarget_clones(...)=")
elseif(CKD_SANITIZE STREQUAL "fuzzer")
  set(sanitizers address,undefined,fuzzer-no-link)
elseif(CKD_SANITIZE MATCHES "^(ON|on|TRUE|true|YES|yes|1)$")
  set(sanitizers address,undefined)
else()
  message(FATAL_ERROR "CKD_SANITIZE is ${CKD_SANITIZE}, but must be OFF, ON, fuzzer or thread")
endif()
add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_link_options(-fsanitize=${sanitizers})
