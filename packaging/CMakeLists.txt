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

# find_package(ckd), which gives ckd::client and ckd::prim.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ckd)
write_basic_package_version_file(ckd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT ckd NAMESPACE ckd:: FILE ckd-targets.cmake DESTINATION ${package_folder}
        COMPONENT package)
install(FILES ckd-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ckd-config-version.cmake
        DESTINATION ${package_folder} COMPONENT package)
