include(${CMAKE_CURRENT_LIST_DIR}/ckd-targets.cmake)
