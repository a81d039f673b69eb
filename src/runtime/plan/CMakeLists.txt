plumb_layer(plan USES plumb_ops)
plumb_small_sources(partition.cc precision.cc segment.cc source_layout.cc step_trace.cc trace.cc)
