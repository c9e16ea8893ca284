# The unit names the program by its full path, and `cmake --install --prefix` settles that late.
install(CODE "
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/ckd.service.in\"
                 \"${CMAKE_CURRENT_BINARY_DIR}/ckd.service\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ckd.service ckd.socket DESTINATION lib/systemd/system)
install(FILES ckd.sysusers DESTINATION lib/sysusers.d RENAME ckd.conf)

if(CKD_TESTS)
  enable_testing()
  add_test(NAME packaging
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/verify.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
  set_tests_properties(packaging PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 60)
endif()
