add_test(NAME packaging_units
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-units.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
set_tests_properties(packaging_units PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 60)
