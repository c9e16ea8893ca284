# Writes OUTPUT, a C file whose `source_library` is the headers of ROOT/ops with all that they
# include. Run-time compilers have no file system to search, and one text is easy to hash.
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
  string(REGEX REPLACE "#include \"[^\"]+\"|#pragma once" "" text "${text}")
  file(APPEND ${OUTPUT}.txt "#line 1 \"kernels/${name}\"\n${text}")
endfunction()

file(WRITE ${OUTPUT}.txt "")
file(GLOB ops RELATIVE ${ROOT} ${ROOT}/ops/*.h)
foreach(op IN LISTS ops)
  append_header(${op})
endforeach()

file(READ ${OUTPUT}.txt bytes HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
file(WRITE ${OUTPUT} "const char source_library[] = {${bytes}0};\n")
