plumb_layer(reference USES plumb_plan)
