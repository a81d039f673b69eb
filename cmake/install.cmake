# The components: `runtime` is all that a device needs, `compiler` adds the command and the library that reads source
# files, and `development` is for building programs against either.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/plumb)
set(staged ${PROJECT_BINARY_DIR}/package)
file(RELATIVE_PATH includes_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

function(plumb_install_library name part description)
  install(TARGETS ${name}_shared EXPORT plumb-${part}
          LIBRARY COMPONENT ${part} NAMELINK_COMPONENT development
          RUNTIME COMPONENT ${part} ARCHIVE COMPONENT development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT plumb-${part} NAMESPACE plumb:: DESTINATION ${package_dir} COMPONENT development)
  install(FILES LICENSE NOTICE TYPE DOC COMPONENT ${part})
  string(REPLACE _ - module ${name})
  configure_file(cmake/plumb.pc.in ${staged}/${module}.pc @ONLY)
  install(FILES ${staged}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endfunction()

function(plumb_install_completion shell folder file)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:plumb>\" completion ${shell} OUTPUT_FILE \"${staged}/${file}\"
                                COMMAND_ERROR_IS_FATAL ANY)" COMPONENT compiler)
  install(FILES ${staged}/${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} COMPONENT compiler)
endfunction()

plumb_install_library(plumb runtime "Runs neural networks from .plumb files")
install(DIRECTORY include/plumb TYPE INCLUDE COMPONENT development)
write_basic_package_version_file(${staged}/plumb-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/plumb-config.cmake ${staged}/plumb-config-version.cmake DESTINATION ${package_dir}
        COMPONENT development)

if(TARGET plumb_compiler_shared)
  plumb_install_library(plumb_compiler compiler "Compiles and runs ONNX, TFLite, Caffe and PyTorch models")
endif()
if(TARGET plumb-dynamic)
  install(TARGETS plumb-dynamic COMPONENT compiler)
endif()
if(PLUMB_COMPILER)
  install(TARGETS plumb COMPONENT compiler)
  if(NOT CMAKE_CROSSCOMPILING)
    plumb_install_completion(bash bash-completion/completions plumb)
    plumb_install_completion(zsh zsh/site-functions _plumb)
    plumb_install_completion(fish fish/vendor_completions.d plumb.fish)
  endif()
endif()
