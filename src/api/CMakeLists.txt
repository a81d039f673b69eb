plumb_layer(api SMALL USES plumb_artifact plumb_runtime plumb_cpu plumb_reference plumb_plugin $<TARGET_NAME_IF_EXISTS:plumb_gpu>)
