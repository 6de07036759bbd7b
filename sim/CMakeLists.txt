restitch_sources(sources)
list(FILTER sources EXCLUDE REGEX "/(no_simgrid|simgrid_network)\\.cpp$")
add_library(restitch_sim STATIC ${sources})
target_include_directories(restitch_sim PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(restitch_sim PUBLIC restitch::core)
if(NOT RESTITCH_SIM)
  message(STATUS "Restitch: no SimGrid, so times are estimates")
  target_sources(restitch_sim PRIVATE no_simgrid.cpp)
  return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(SimGrid IMPORTED_TARGET GLOBAL simgrid)
set(cure "Install SimGrid 3.32 to 4.x (Debian: libsimgrid-dev), or build without the simulator with -DRESTITCH_SIM=OFF.")
if(NOT SimGrid_FOUND)
  message(FATAL_ERROR "pkg-config finds no SimGrid. ${cure}")
elseif(SimGrid_VERSION VERSION_LESS 3.32 OR SimGrid_VERSION VERSION_GREATER_EQUAL 5)
  message(FATAL_ERROR "Restitch does not work with SimGrid ${SimGrid_VERSION}. ${cure}")
elseif(NOT SimGrid_VERSION MATCHES "^(3\\.3[25]|4\\.[01])(\\.0)?$")
  # The one file that uses SimGrid leans on its kernel's headers, which any release may change.
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(RESTITCH_SIMGRID_FITS ${CMAKE_CURRENT_BINARY_DIR}/probe
    ${CMAKE_CURRENT_SOURCE_DIR}/simgrid_network.cpp
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR};${PROJECT_SOURCE_DIR}/core;${PROJECT_SOURCE_DIR}/core/compat"
    LINK_LIBRARIES PkgConfig::SimGrid fmt::fmt OUTPUT_VARIABLE log)
  if(NOT RESTITCH_SIMGRID_FITS)
    message(FATAL_ERROR "${log}\nRestitch does not compile with SimGrid ${SimGrid_VERSION}. "
      "Install one that has been tried (3.32, 3.35, 4.0, 4.1), or use -DRESTITCH_SIM=OFF.")
  endif()
  message(STATUS "SimGrid ${SimGrid_VERSION} has not been tried with Restitch: run sim_tests")
endif()

target_sources(restitch_sim PRIVATE simgrid_network.cpp)
target_link_libraries(restitch_sim PRIVATE PkgConfig::SimGrid)
