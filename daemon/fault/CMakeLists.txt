add_library(ckd_fault STATIC blame.c quarantine.c vitals.c)
target_link_libraries(ckd_fault PUBLIC ckd_log ckd_proto PkgConfig::XXHASH)
