pkg_check_modules(LIBBSD REQUIRED libbsd) # only for its header of trees
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

add_library(ckd_bundle STATIC bundle.c)
add_library(ckd_log STATIC log.c)
target_link_libraries(ckd_log PUBLIC ckd_text)
add_library(ckd_limits STATIC amount.c limits.c)
target_link_libraries(ckd_limits PUBLIC ckd_proto Threads::Threads)

add_subdirectory(backend)
add_subdirectory(fault)

# Everything between the socket and the backend's vtable.
file(GLOB_RECURSE core CONFIGURE_DEPENDS memory/*.c plan/*.c sched/*.c store/*.c)
add_library(ckd_core STATIC ${core})
target_include_directories(ckd_core SYSTEM PUBLIC ${LIBBSD_INCLUDE_DIRS})
target_link_libraries(ckd_core PUBLIC ckd_proto ckd_bundle ckd_fault ckd_limits ckd_log
                                      Threads::Threads
                      PRIVATE ckd_cpu PkgConfig::XXHASH)

file(GLOB server CONFIGURE_DEPENDS server/*.c)
list(FILTER server EXCLUDE REGEX "/main\\.c$")
add_library(ckd_server STATIC ${server})
target_link_libraries(ckd_server PUBLIC ckd_core ckd_backend PkgConfig::LIBUV PkgConfig::SYSTEMD
                                        PkgConfig::INIH PkgConfig::MICROHTTPD)

add_executable(ckd server/main.c)
target_link_libraries(ckd PRIVATE ckd_server)
install(TARGETS ckd)
