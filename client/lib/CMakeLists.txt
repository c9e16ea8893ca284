file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ckd_client OBJECT ${sources})
target_link_libraries(ckd_client PUBLIC ckd_proto Threads::Threads)

add_library(ckclient SHARED)
target_link_libraries(ckclient PRIVATE ckd_client ckd_onnx ckd_proto)
set(versions ${CMAKE_CURRENT_SOURCE_DIR}/ckclient.map)
target_link_options(ckclient PRIVATE LINKER:--as-needed LINKER:--version-script=${versions})
set_target_properties(ckclient PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                          LINK_DEPENDS ${versions})
add_library(ckd::client ALIAS ckclient)

# An archive ignores visibility. As one object, its internal names can be made local, and so cannot
# collide with a user's.
set(objects $<TARGET_OBJECTS:ckd_client> $<TARGET_OBJECTS:ckd_onnx> $<TARGET_OBJECTS:ckd_proto>)
add_custom_command(
  OUTPUT ckclient.o
  COMMAND ${CMAKE_LINKER} -r -o ckclient.o ${objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ckclient.o
  DEPENDS ckd_client ckd_onnx ckd_proto ${objects}
  COMMAND_EXPAND_LISTS)
add_library(ckclient_static STATIC ckclient.o)
# A wheel goes to machines that have no protobuf-c, so it takes the archive.
if(SKBUILD)
  find_library(CKD_WHEEL_PROTOBUF_C NAMES libprotobuf-c.a protobuf-c
               HINTS ${PROTOBUF_C_LIBDIR} REQUIRED)
  target_link_libraries(ckclient_static INTERFACE ${CKD_WHEEL_PROTOBUF_C} Threads::Threads)
else()
  target_link_libraries(ckclient_static INTERFACE PkgConfig::PROTOBUF_C Threads::Threads)
endif()
set_target_properties(ckclient_static PROPERTIES OUTPUT_NAME ckclient LINKER_LANGUAGE C)

foreach(library ckclient ckclient_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()

file(RELATIVE_PATH INCLUDE_FROM_PC_DIR ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ckclient.pc.in ckclient.pc @ONLY)

set_target_properties(ckclient PROPERTIES EXPORT_NAME client)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME headers)
install(TARGETS ckclient EXPORT ckd LIBRARY COMPONENT library NAMELINK_COMPONENT headers
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ckclient_static)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ckclient.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
