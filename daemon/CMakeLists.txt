add_library(ckd_log STATIC log.c)

add_subdirectory(backend)
