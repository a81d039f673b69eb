plumb_layer(io USES plumb_core zip stb webp)
