# Adds what Debian asks of a package to each component, once CPack has installed it.
cmake_path(SET source NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../..)

function(compress)
  execute_process(COMMAND gzip -9nf ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
foreach(component ${CPACK_COMPONENTS_ALL})
  string(TOUPPER ${component} key)
  set(documents ${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share/doc/${CPACK_DEBIAN_${key}_PACKAGE_NAME})
  configure_file(${source}/LICENSE ${documents}/copyright COPYONLY NO_SOURCE_PERMISSIONS)
  file(WRITE ${documents}/changelog
       "ckd (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
       "  * Built from the sources of this version.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")
  compress(${documents}/changelog)
endforeach()

set(daemon ${CPACK_TEMPORARY_DIRECTORY}/daemon)
configure_file(${source}/packaging/ckd.conf ${daemon}/etc/ckd/ckd.conf COPYONLY NO_SOURCE_PERMISSIONS)
file(GLOB pages ${daemon}/usr/share/man/*/*)
if(NOT pages)
  message(FATAL_ERROR "The packages need the man pages: install help2man, and build again")
endif()
compress(${pages})
