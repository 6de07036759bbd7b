# Writes a source file that defines `function`, which `header` declares to return a span of `type`: the name and text of each
# YAML file in `folder` that matches `pattern`. Appends its path to `variable`.
function(restitch_embed variable header type function folder pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/${pattern}.yaml)
  set(entries "")
  foreach(file IN LISTS files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${file})
    file(READ ${folder}/${file} text)
    string(REGEX REPLACE "\\.yaml$" "" name ${file})
    string(APPEND entries "{\"${name}\", R\"yaml(${text})yaml\"},\n")
  endforeach()
  string(MAKE_C_IDENTIFIER ${function} stem)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp)
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "restitch/@header@"

std::span<const restitch::@type@> restitch::@function@() {
  static constexpr @type@ all[] = {
@entries@};
  return all;
}
]])
  # By itself, so that a change to the data compiles nothing else.
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(${variable} ${${variable}} ${output} PARENT_SCOPE)
endfunction()
