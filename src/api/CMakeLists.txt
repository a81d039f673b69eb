plumb_layer(api USES plumb_artifact plumb_runtime plumb_cpu plumb_reference)
