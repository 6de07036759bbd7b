# `cmake --install`, the CMake package of the planning core, and `cpack` for a Debian package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/restitch)
set_target_properties(restitch_core PROPERTIES EXPORT_NAME core)
install(TARGETS restitch_core EXPORT restitch-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
include(${CMAKE_CURRENT_LIST_DIR}/headers.cmake)
install(EXPORT restitch-targets NAMESPACE restitch:: DESTINATION ${package_folder})
write_basic_package_version_file(restitch-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/restitch-config.cmake ${PROJECT_BINARY_DIR}/restitch-config-version.cmake
        DESTINATION ${package_folder})

# OPTIONAL: a build of only some programs installs those.
foreach(program restitch restitch-gui restitch-hw)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${program} OPTIONAL)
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
  install(FILES packaging/restitch-gui.desktop DESTINATION ${data}/applications)
  install(FILES packaging/restitch.svg DESTINATION ${data}/icons/hicolor/scalable/apps)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Restitch project" CACHE STRING "The package's maintainer")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "Restitch makes verified schedules for tensor redistributions and collectives,
and runs them in a simulator or on real hardware.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  if(TARGET restitch-gui)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, fonts-dejavu-core")
  endif()
  if(RESTITCH_MPI)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
  endif()
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libyaml-cpp-dev, nlohmann-json3-dev, python3-torch")
  include(CPack)
endif()
