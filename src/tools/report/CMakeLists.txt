plumb_layer(report USES plumb_verify)

file(READ graph_view.ts script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS graph_view.ts)
file(CONFIGURE OUTPUT generated/graph_view_script.h @ONLY
     CONTENT "#pragma once\nconstexpr const char* graph_view_script = R\"script(@script@)script\";\n")
target_include_directories(plumb_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
