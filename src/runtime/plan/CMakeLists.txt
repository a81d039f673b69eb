plumb_layer(plan USES plumb_ops)
plumb_small_sources(partition.cc segment.cc step_trace.cc trace.cc)
