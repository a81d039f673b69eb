plumb_layer(compress USES plumb_session plumb_passes)
# Plain loops, which the compiler turns into vectors.
set_source_files_properties(rounding.cc feedback.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
