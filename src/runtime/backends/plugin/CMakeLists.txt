plumb_layer(plugin SMALL USES plumb_plan plumb_artifact)
