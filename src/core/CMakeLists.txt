plumb_layer(core)
plumb_small_sources(atomic_file.cc file_reader.cc mapped_file.cc)
