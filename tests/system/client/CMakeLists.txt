enable_language(CXX)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

foreach(part ckctl data errors groups host processes recovery scheduling)
  ckd_test(client_${part} ckclient ckd_check ckd_test_support Threads::Threads)
endforeach()
target_link_libraries(client_ckctl PRIVATE PkgConfig::JANSSON)
add_dependencies(client_ckctl ckctl)
ckd_test(client_kills ckd_client ckd_proto ckd_check ckd_test_support)
ckd_test(client_forms ckd_client ckd_proto ckd_check ckd_test_support)
ckd_test(client_uploads ckd_client ckd_proto ckd_check ckd_test_samples ckd_test_support)

set(CKD_BLAS_TESTERS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas
    CACHE PATH "The folder of Netlib's xblat3s and xblat3d")
ckd_test_program(blas_netlib blas_netlib.c ckclient ckd_check ckd_test_support)
add_dependencies(blas_netlib ckblas)
foreach(precision s d)
  add_test(NAME blas_${precision}gemm
           COMMAND blas_netlib ${precision} ${CKD_BLAS_TESTERS} $<TARGET_FILE:ckblas>)
  set_tests_properties(blas_${precision}gemm PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

ckd_test_program(client_cxx client_cxx.cpp ckclient_static ckd_test_support)
set_target_properties(client_cxx PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
target_compile_options(client_cxx PRIVATE -Wpedantic -Wold-style-cast)
add_test(NAME client_cxx COMMAND client_cxx)

add_test(NAME client_symbols
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
                 -DINCLUDE=${PROJECT_SOURCE_DIR}/include
                 -DSHARED=$<TARGET_FILE:ckclient> -DSTATIC=$<TARGET_FILE:ckclient_static>
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/symbols.cmake)
