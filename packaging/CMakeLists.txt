# ---- systemd ----

install(FILES systemd/ckd.socket systemd/ckd-nvidia.service DESTINATION lib/systemd/system)
# The unit names the program by its full path, and `cmake --install --prefix` settles that late.
install(CODE "
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY \"\${prefix}\")
  set(unit \"\${prefix}/lib/systemd/system/ckd.service\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/ckd.service.in\" \"\$ENV{DESTDIR}\${unit}\"
                 @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${unit}\")")
install(FILES systemd/ckd.sysusers DESTINATION lib/sysusers.d RENAME ckd.conf)
# Not in /etc, where it would replace the operator's.
install(FILES ckd.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/ckd)

# ---- The manual ----

install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC PATTERN __pycache__ EXCLUDE)

find_program(HELP2MAN help2man)
if(HELP2MAN AND NOT CKD_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT ckctl.1 ckd.conf.5 ckd.8
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man.sh $<TARGET_FILE:ckd> $<TARGET_FILE:ckctl>
    DEPENDS man.sh ckd.conf ckd ckctl)
  add_custom_target(ckd_man ALL DEPENDS ckctl.1 ckd.conf.5 ckd.8)
  foreach(page ckctl.1 ckd.conf.5 ckd.8)
    string(REGEX MATCH ".$" section ${page})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}
            DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  endforeach()
else()
  message(STATUS "The man pages are not built: they need help2man, and a plain native build")
endif()

# ---- find_package(ckd), which gives ckd::client and ckd::prim ----

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ckd)
write_basic_package_version_file(ckd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT ckd NAMESPACE ckd:: FILE ckd-targets.cmake DESTINATION ${package_folder}
        COMPONENT headers)
install(FILES ckd-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ckd-config-version.cmake
        DESTINATION ${package_folder} COMPONENT headers)

if(PROJECT_IS_TOP_LEVEL)
  include(deb/packages.cmake)
endif()
