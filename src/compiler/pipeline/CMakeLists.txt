plumb_layer(pipeline USES plumb_session plumb_exporters plumb_importers plumb_passes plumb_quantize
            plumb_decoders plumb_compress)
