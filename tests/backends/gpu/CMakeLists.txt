if(PLUMB_GPU)
  plumb_test(gpu USES plumb_gpu plumb_reference plumb_passes)
endif()
