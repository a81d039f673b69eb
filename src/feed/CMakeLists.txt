plumb_layer(feed USES plumb_compiler plumb_io)
