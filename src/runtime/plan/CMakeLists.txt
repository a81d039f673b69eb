plumb_layer(plan USES plumb_ops)
plumb_small_sources(step_trace.cc trace.cc)
