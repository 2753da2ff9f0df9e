# Installs the headers, the CMake package and the pkg-config file. The last two find the headers relative to
# themselves, so the prefix can be moved.

function(ropekit_install)
  set(CMAKE_INSTALL_LIBDIR lib) # Unused, but GNUInstallDirs warns if it must guess this without a compiler.
  include(GNUInstallDirs)
  include(CMakePackageConfigHelpers)
  set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/ropekit)

  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} FILES_MATCHING PATTERN *.hpp)
  install(TARGETS ropekit EXPORT ropekit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ropekit NAMESPACE ropekit:: FILE ropekit-targets.cmake DESTINATION ${package_dir})

  # Before 1.0 a minor release may change the API.
  write_basic_package_version_file(ropekit-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
  install(FILES cmake/ropekit-config.cmake ${PROJECT_BINARY_DIR}/ropekit-config-version.cmake
          DESTINATION ${package_dir})

  file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/ropekit.pc.in ropekit.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ropekit.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endfunction()

ropekit_install()
