set(CKD_TEST_PYTHON "" CACHE FILEPATH "A Python that has tests/python/requirements.txt installed")
set(python ${CKD_TEST_PYTHON})
if(NOT python)
  set(python python3)
endif()

set(environment PYTHONDONTWRITEBYTECODE=1 CKD_TEST_BUILD=${PROJECT_BINARY_DIR})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
if(CKD_SANITIZE)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU) # Clang's programs hold a runtime of their own.
    return()
  endif()
  # ASan must be loaded first, and must find C++'s throw as it starts. Python leaks by design.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE asan
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND environment LD_PRELOAD=${asan}:libstdc++.so.6 ASAN_OPTIONS=detect_leaks=0
       PYTHONMALLOC=malloc)
  list(REMOVE_ITEM files test_install.py test_docs_examples.py test_ray.py test_web.py)
endif()

foreach(file ${files})
  string(REGEX REPLACE "^test_(.*)\\.py$" "python_\\1" name ${file})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${python} ${file}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS python TIMEOUT 600
                                          SKIP_RETURN_CODE 77)
endforeach()

# One process, since PyTorch takes long to import. Its binding has no C to sanitize.
if(NOT CKD_SANITIZE)
  add_test(NAME python_pytorch COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pytorch/run.sh ${python})
  set_tests_properties(python_pytorch PROPERTIES ENVIRONMENT "${environment}" LABELS python
                                                 TIMEOUT 1800 SKIP_RETURN_CODE 77)
endif()
