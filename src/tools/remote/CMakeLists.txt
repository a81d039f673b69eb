plumb_layer(remote SMALL USES plumb_command)
set_source_files_properties(board.cc PROPERTIES COMPILE_DEFINITIONS PLUMB_OWN_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}")
