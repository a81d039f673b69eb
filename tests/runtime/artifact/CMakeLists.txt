plumb_test(artifact USES plumb_artifact)
target_include_directories(test_artifact SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
