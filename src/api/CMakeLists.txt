plumb_layer(api USES plumb_artifact plumb_runtime plumb_cpu plumb_reference $<TARGET_NAME_IF_EXISTS:plumb_gpu>)
