ckd_test(test_quarantine ckd_fault ckd_test_support Threads::Threads)
target_link_options(test_quarantine PRIVATE -Wl,--wrap=time)

# It has a forge of its own, so the library's is not linked.
ckd_test(test_library ckd_hip)
target_link_options(test_library PRIVATE
                    -Wl,--wrap=malloc,--wrap=calloc,--wrap=free,--wrap=clock_gettime)

# For tests/python/test_stored_state.py.
add_library(disk_shim MODULE disk_shim.c)
target_link_libraries(disk_shim PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(disk_shim PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
