plumb_layer(report USES plumb_verify)
