add_subdirectory(cpu)
add_subdirectory(hip)

add_library(ckd_backend STATIC backend.c)
target_link_libraries(ckd_backend PUBLIC ckd_cpu ckd_hip)
