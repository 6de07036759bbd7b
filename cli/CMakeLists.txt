find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS batch/report.html)
file(READ batch/report.html report_html)
file(CONFIGURE OUTPUT generated/batch/report.html.hpp @ONLY CONTENT [[
#pragma once
#include <string_view>
inline constexpr std::string_view report_html = R"html(@report_html@)html";
]])

restitch_sources(sources)
add_executable(restitch ${sources})
target_include_directories(restitch PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_compile_definitions(restitch PRIVATE RESTITCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(restitch PRIVATE restitch_hw restitch_sim Boost::headers CLI11::CLI11)

# The command runs where MPI is not installed. Under a launcher, `validate` hands over to its twin.
if(TARGET restitch_without_mpi)
  target_link_libraries(restitch PRIVATE restitch_without_mpi)
  add_executable(restitch-mpi $<TARGET_OBJECTS:restitch>)
  # SimGrid exports MPI functions of its own, so the real MPI, which hw links, must come first.
  target_link_libraries(restitch-mpi PRIVATE restitch_hw restitch_sim)
endif()
