# `cmake --install`, the CMake package of the planning core, and `cpack` for Debian packages.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Each component is a package. The command line's needs neither Qt nor MPI.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cli)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/restitch)
set_target_properties(restitch_core PROPERTIES EXPORT_NAME core)
install(TARGETS restitch_core EXPORT restitch-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
include(${CMAKE_CURRENT_LIST_DIR}/headers.cmake)
install(EXPORT restitch-targets NAMESPACE restitch:: DESTINATION ${package_folder})
write_basic_package_version_file(restitch-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/restitch-config.cmake ${PROJECT_BINARY_DIR}/restitch-config-version.cmake
        DESTINATION ${package_folder})

# OPTIONAL: a build of only some programs installs those.
set(programs restitch restitch-gui restitch-hw restitch-mpi)
set(components cli gui hw hw)
foreach(program component IN ZIP_LISTS programs components)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${program} COMPONENT ${component} OPTIONAL)
  endif()
endforeach()

set(data ${CMAKE_INSTALL_DATADIR})
install(DIRECTORY scenarios python DESTINATION ${data}/restitch
        REGEX "/(__pycache__|[^/]*\\.egg-info|python/(bindings|restitch|CMakeLists.txt))$" EXCLUDE)
install(FILES packaging/scenario.schema.json DESTINATION ${data}/restitch)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC OPTIONAL)
if(TARGET restitch)
  install(FILES packaging/restitch.bash DESTINATION ${data}/bash-completion/completions RENAME restitch)
endif()
if(TARGET restitch-gui)
  install(FILES packaging/restitch-gui.desktop DESTINATION ${data}/applications COMPONENT gui)
  install(FILES packaging/restitch.svg DESTINATION ${data}/icons/hicolor/scalable/apps COMPONENT gui)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Restitch project" CACHE STRING "The package's maintainer")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_CLI_PACKAGE_NAME restitch)
  set(CPACK_DEBIAN_CLI_DESCRIPTION
      "Restitch makes verified schedules for tensor redistributions and collectives,
and runs them in a simulator or on real hardware. This package has the command
line, the library and the manual.")
  set(CPACK_DEBIAN_CLI_PACKAGE_SUGGESTS
      "restitch-gui, restitch-hw, libfmt-dev, libyaml-cpp-dev, nlohmann-json3-dev, python3-torch")
  set(CPACK_DEBIAN_GUI_DESCRIPTION "This package has the desktop program restitch-gui.")
  set(CPACK_DEBIAN_GUI_PACKAGE_DEPENDS
      "restitch (= ${PROJECT_VERSION}), qt6-qpa-plugins, fonts-dejavu-core")
  set(CPACK_DEBIAN_HW_DESCRIPTION "This package runs plans across processes, with MPI.")
  if(TARGET restitch_without_mpi)
    set(CPACK_DEBIAN_HW_PACKAGE_RECOMMENDS openmpi-bin)
  endif()
  # Their files were once in the package restitch.
  set(CPACK_DEBIAN_GUI_PACKAGE_REPLACES restitch)
  set(CPACK_DEBIAN_HW_PACKAGE_REPLACES restitch)
  include(CPack)
endif()
