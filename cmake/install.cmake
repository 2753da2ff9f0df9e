# Installs the headers, the CMake package and the pkg-config file. The last two find the headers relative to
# themselves, so the prefix can be moved.

block()
  # With no compiler, GNUInstallDirs would cache a guess at the folder for libraries, and warn. We install none.
  set(CMAKE_INSTALL_LIBDIR lib)
  block(SCOPE_FOR DIAGNOSTICS)
    cmake_diagnostic(SET CMD_AUTHOR IGNORE)
    include(GNUInstallDirs)
  endblock()
  include(CMakePackageConfigHelpers)
  set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/ropekit)

  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} FILES_MATCHING PATTERN *.hpp)
  install(TARGETS ropekit EXPORT ropekit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ropekit NAMESPACE ropekit:: FILE ropekit-targets.cmake DESTINATION ${package_dir})

  write_basic_package_version_file(ropekit-config-version.cmake COMPATIBILITY SemanticVersion ARCH_INDEPENDENT)
  install(FILES cmake/ropekit-config.cmake ${PROJECT_BINARY_DIR}/ropekit-config-version.cmake
          DESTINATION ${package_dir})

  file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/ropekit.pc.in ropekit.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ropekit.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endblock()
