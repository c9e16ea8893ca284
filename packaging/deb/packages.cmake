# `cpack` makes a .deb of each component.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The ckd authors" CACHE STRING "The Maintainer of the Debian packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU kernel daemon")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/stage.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_COMPONENTS_ALL daemon library headers)

set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME ckd)
set(CPACK_DEBIAN_DAEMON_PACKAGE_SECTION science)
set(CPACK_DEBIAN_DAEMON_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "init-system-helpers (>= 1.52), systemd | systemd-standalone-sysusers")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SUGGESTS "ckd-nvidia, hip-runtime-amd | libamdhip64-6")
list(APPEND CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION
"ckd owns a machine's GPUs, and serves matrix products, convolution, attention
and whole networks to many processes. This package has the daemon, its systemd
units and ckctl.")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libckclient0)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_CONTROL_EXTRA
    ${CMAKE_CURRENT_LIST_DIR}/triggers ${CMAKE_CURRENT_BINARY_DIR}/shlibs)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/shlibs "libckclient 0 libckclient0 (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION
"This package has the library through which programs use ckd. It needs no GPU
software.")

set(CPACK_DEBIAN_HEADERS_PACKAGE_NAME libckclient-dev)
set(CPACK_DEBIAN_HEADERS_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_HEADERS_PACKAGE_DEPENDS "libckclient0 (= ${PROJECT_VERSION}), libprotobuf-c-dev")
set(CPACK_DEBIAN_HEADERS_DESCRIPTION
"This package has the headers, static library, CMake package and pkg-config file
for building programs that use ckd.")

# Apart, because dpkg-shlibdeps would make it depend on one way of installing CUDA.
if(TARGET ckd-nvidia)
  list(APPEND CPACK_COMPONENTS_ALL nvidia)
  set(CPACK_DEBIAN_NVIDIA_PACKAGE_NAME ckd-nvidia)
  set(CPACK_DEBIAN_NVIDIA_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_NVIDIA_PACKAGE_DEPENDS "ckd (= ${PROJECT_VERSION}), libc6")
  set(CPACK_DEBIAN_NVIDIA_DESCRIPTION
"This package lets ckd use NVIDIA GPUs. To do so it needs NVIDIA's driver, and
the NVRTC library of the major version of CUDA that it was built with.")
endif()

include(CPack)
