pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

add_library(ckd_bundle STATIC bundle.c)
add_library(ckd_log STATIC log.c)

add_subdirectory(backend)

# Everything between the socket and the backend's vtable.
file(GLOB_RECURSE planner CONFIGURE_DEPENDS plan/*.c)
add_library(ckd_core STATIC ${planner}
  memory/buffer.c memory/constant.c memory/memory.c memory/pool.c memory/quota.c
  memory/reaper.c memory/residency.c
  sched/arbiter.c sched/backlog.c sched/batcher.c sched/client.c sched/cut.c sched/dispatcher.c
  sched/estimate.c sched/fetch.c sched/landing.c sched/launcher.c sched/pace.c sched/peer.c
  sched/poison.c sched/scheduler.c sched/session.c sched/slicer.c sched/stopwatch.c
  store/contents.c store/file.c store/folder.c store/index.c store/load.c store/name.c
  store/publish.c)
target_link_libraries(ckd_core PUBLIC ckd_proto ckd_bundle ckd_log Threads::Threads
                      PRIVATE ckd_cpu PkgConfig::XXHASH)

add_executable(ckd
  server/balancer.c server/connection.c server/kernels.c server/listener.c server/main.c
  server/move.c server/options.c server/request.c server/server.c server/service.c server/spares.c
  server/explain.c server/publishing.c)
target_link_libraries(ckd PRIVATE ckd_core ckd_backend PkgConfig::LIBUV PkgConfig::SYSTEMD)
install(TARGETS ckd)
