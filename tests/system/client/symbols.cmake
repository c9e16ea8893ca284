# Both libraries define exactly the header's functions, and the shared one needs only libc and
# protobuf-c (and a sanitizer's runtime, in such a build).
file(GLOB_RECURSE headers ${INCLUDE}/*.h)
foreach(header IN LISTS headers)
  file(STRINGS ${header} lines REGEX "^CK_API ")
  list(APPEND declared ${lines})
endforeach()
string(REGEX MATCHALL "ck_[a-z_]+\\(" declared "${declared}")
list(TRANSFORM declared REPLACE "\\(" "")
list(SORT declared)

foreach(arguments "--dynamic;${SHARED}" "--extern-only;${STATIC}")
  execute_process(COMMAND ${NM} --defined-only ${arguments} OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " [A-Za-z] [^\n]+" defined "${listing}")
  list(FILTER defined EXCLUDE REGEX "^ A CKCLIENT_") # the symbols' versions
  list(TRANSFORM defined REPLACE "^ . |@@CKCLIENT_.*" "")
  list(SORT defined)
  if(NOT declared OR NOT defined STREQUAL declared)
    message(FATAL_ERROR "nm ${arguments} gives\n${defined}\nbut the header declares\n${declared}")
  endif()
endforeach()

execute_process(COMMAND ${READELF} --dynamic ${SHARED} OUTPUT_VARIABLE listing
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\\[[^]]+\\.so[.0-9]*\\]" names "${listing}")
list(FILTER names EXCLUDE REGEX "libc\\.so|ld-linux|libpthread|libasan|libubsan")
list(SORT names)
if(NOT names STREQUAL "[libckclient.so.0];[libprotobuf-c.so.1]")
  message(FATAL_ERROR "unexpected soname or dependencies: ${names}")
endif()
