if(NOT PLUMB_GPU)
  return()
endif()

plumb_test(gpu USES plumb_gpu plumb_reference plumb_passes)

# The mock is a library of its own. Whatever it does not define, it takes from the loaders that it links.
get_target_property(sources test_gpu SOURCES)
list(FILTER sources EXCLUDE REGEX "/mock_driver\\.cc$")
set_target_properties(test_gpu PROPERTIES SOURCES "${sources}")
find_library(VULKAN_LOADER libvulkan.so.1)
find_library(OPENCL_LOADER libOpenCL.so.1)
if(VULKAN_LOADER AND OPENCL_LOADER AND NOT CMAKE_CROSSCOMPILING)
  add_library(mock_driver MODULE mock_driver.cc)
  target_link_libraries(mock_driver PRIVATE -Wl,--no-as-needed ${VULKAN_LOADER} ${OPENCL_LOADER} ${CMAKE_DL_LIBS})
  set_target_properties(mock_driver PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_definitions(test_gpu PRIVATE MOCK_DRIVER="$<TARGET_FILE:mock_driver>")
  add_dependencies(test_gpu mock_driver)
endif()
