plumb_test(pipeline USES plumb_pipeline)
set_tests_properties(pipeline PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
