# ckd::prim: the wave and block primitives as one header, for other people's kernels.
set(header ${PROJECT_BINARY_DIR}/include/ckd/prim.h)
file(GLOB parts CONFIGURE_DEPENDS abi.h arch/*.h prim/*.h)
add_custom_command(
  OUTPUT ${header}
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} -DOUTPUT=${header}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/join.cmake
  DEPENDS join.cmake ${parts})
add_custom_target(ckd_prim_header ALL DEPENDS ${header})

add_library(ckd_prim INTERFACE)
add_dependencies(ckd_prim ckd_prim_header)
target_include_directories(ckd_prim INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
set_target_properties(ckd_prim PROPERTIES EXPORT_NAME prim)
install(TARGETS ckd_prim EXPORT ckd COMPONENT headers INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ckd COMPONENT headers)
