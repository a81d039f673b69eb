plumb_layer(api USES plumb_artifact plumb_runtime plumb_cpu plumb_reference plumb_plugin $<TARGET_NAME_IF_EXISTS:plumb_gpu>)
plumb_small_sources(backends.cc blobs.cc gpu.cc model.cc pinning.cc resources.cc self_test.cc c/models.cc c/options.cc)
