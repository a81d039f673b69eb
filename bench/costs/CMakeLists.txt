add_executable(bench_costs costs.cc probes.cc)
target_link_libraries(bench_costs PRIVATE plumb_cpu)
set_target_properties(bench_costs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
