add_subdirectory(check)
add_subdirectory(lib)
add_subdirectory(cli)
