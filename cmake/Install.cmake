# Install, export and packages: through rocm-cmake where it is found, else plain CMake.

set(package_scripts cmake/WavetileTargets.cmake cmake/WavetileBackend.cmake
                    cmake/WavetileInstances.cmake cmake/WavetileExplorer.cmake)
# These ship as source, since they are built with the user's instances.
set(tool_directories benchmark/data benchmark/explorer benchmark/harness)
# As in the checkout, so that the links between them hold. Each example stands on its own.
set(manual_files README.md CHANGELOG.md)
file(GLOB example_directories examples/*)
list(FILTER example_directories EXCLUDE REGEX "/CMakeLists.txt$")
# Headers are the same on every architecture, and ROCm looks in lib/.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where the CMake package goes, below the prefix")
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wavetile)
set(CPACK_GENERATOR "DEB;TGZ" CACHE STRING "The kinds of package to make")
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_SOURCE_DIR}/cmake/PackageOptions.cmake")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")

# rocm-cmake's package was renamed in ROCm 6.0.
find_package(ROCmCMakeBuildTools QUIET CONFIG NAMES ROCmCMakeBuildTools ROCM
             PATHS $ENV{ROCM_PATH} /opt/rocm)

if(ROCmCMakeBuildTools_FOUND)
  include(ROCMCreatePackage)
  include(ROCMInstallTargets)
  set(ROCM_SYMLINK_LIBS OFF)
  rocm_install_targets(TARGETS wavetile INCLUDE include)
  # The simulator's engine ships as source, since the user's compiler must build it.
  rocm_install(DIRECTORY include/wavetile/sim/engine
               DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wavetile/sim)
  rocm_install(FILES ${package_scripts} DESTINATION ${package_dir})
  rocm_install(DIRECTORY ${tool_directories} DESTINATION ${package_dir}/tools)
  rocm_install(FILES ${manual_files} DESTINATION ${CMAKE_INSTALL_DOCDIR})
  rocm_install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
  rocm_install(DIRECTORY ${example_directories} DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
  rocm_export_targets(NAMESPACE wavetile:: INCLUDE cmake/WavetilePackage.cmake)
  rocm_create_package(NAME wavetile DESCRIPTION "${PROJECT_DESCRIPTION}"
                      MAINTAINER "The Wavetile authors" HEADER_ONLY)
else()
  include(CMakePackageConfigHelpers)
  include(GNUInstallDirs)
  install(TARGETS wavetile EXPORT wavetile-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT wavetile-targets NAMESPACE wavetile:: DESTINATION ${package_dir})
  write_basic_package_version_file(wavetile-config-version.cmake COMPATIBILITY SameMajorVersion
                                   ARCH_INDEPENDENT)
  install(FILES ${package_scripts} "${PROJECT_BINARY_DIR}/wavetile-config-version.cmake"
          DESTINATION ${package_dir})
  install(FILES cmake/WavetilePackage.cmake DESTINATION ${package_dir} RENAME wavetile-config.cmake)
  install(DIRECTORY ${tool_directories} DESTINATION ${package_dir}/tools)
  install(FILES LICENSE ${manual_files} DESTINATION ${CMAKE_INSTALL_DOCDIR})
  install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
  install(DIRECTORY ${example_directories} DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
  set(CPACK_PACKAGE_CONTACT "The Wavetile authors")
  include(CPack)
endif()
