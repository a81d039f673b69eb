plumb_layer(api USES plumb_artifact plumb_runtime plumb_cpu plumb_reference plumb_plugin $<TARGET_NAME_IF_EXISTS:plumb_gpu>)
