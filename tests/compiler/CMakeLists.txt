plumb_test(compiler USES plumb_compiler)
set_tests_properties(compiler PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
