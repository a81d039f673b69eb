plumb_layer(vendors USES plumb_command)
