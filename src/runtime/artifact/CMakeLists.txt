plumb_layer(artifact SMALL USES plumb_ops)
plumb_flatbuffer_schema(plumb_artifact schema.fbs)
