plumb_layer(session SMALL USES plumb_artifact plumb_plan plumb_cpu plumb_reference plumb_plugin $<TARGET_NAME_IF_EXISTS:plumb_gpu>)
