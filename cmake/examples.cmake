# Writes a source file that holds every scenarios/**/*.yaml, and sets `variable` to its path.
function(restitch_embed_examples variable)
  set(folder ${PROJECT_SOURCE_DIR}/scenarios)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.yaml)
  set(entries "")
  foreach(file IN LISTS files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${file})
    file(READ ${folder}/${file} text)
    string(REGEX REPLACE "\\.yaml$" "" name ${file})
    string(APPEND entries "{\"${name}\", R\"yaml(${text})yaml\"},\n")
  endforeach()
  set(output ${CMAKE_CURRENT_BINARY_DIR}/examples.cpp)
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "restitch/scenario/examples.hpp"

std::span<const restitch::Example> restitch::examples() {
  static constexpr Example all[] = {
@entries@};
  return all;
}
]])
  set(${variable} ${output} PARENT_SCOPE)
endfunction()
