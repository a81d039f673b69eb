plumb_layer(verify_api USES plumb_report)
