plumb_layer(plugin SMALL USES plumb_runtime plumb_artifact)
