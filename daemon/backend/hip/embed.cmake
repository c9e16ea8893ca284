# Writes OUTPUT, a C file whose `source_files` holds every header under ROOT. Run-time compilers have
# no file system to search.
cmake_policy(VERSION 3.22)

file(GLOB_RECURSE names RELATIVE ${ROOT} ${ROOT}/*.h)
file(WRITE ${OUTPUT} "#include \"daemon/backend/hip/source.h\"\nconst source_file source_files[] = {\n")
foreach(name IN LISTS names)
  file(READ ${ROOT}/${name} text)
  string(REGEX REPLACE "([\\\\\"?])" "\\\\\\1" text "${text}")
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  file(APPEND ${OUTPUT} "{\"${name}\",\n\"${text}\"},\n")
endforeach()
file(APPEND ${OUTPUT} "{0}};\n")
