# The package `restitch`: its extension for each interpreter, and the `restitch` command beside it.
# A wheel gets them installed. Any other build has the whole package in <build>/python.

add_library(restitch_bindings STATIC bindings/host_run.cpp)
target_link_libraries(restitch_bindings PUBLIC restitch_hw)
if(TARGET restitch_kernels)
  target_sources(restitch_bindings PRIVATE bindings/gpu_run.cpp)
  target_compile_definitions(restitch_bindings PUBLIC RESTITCH_WITH_GPU)
  target_compile_options(restitch_bindings PUBLIC -idirafter${NCCL_INCLUDE_DIR})
  target_link_libraries(restitch_bindings PUBLIC restitch_kernels)
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/restitch)
add_custom_target(python_package)
add_dependencies(python_package restitch)
foreach(interpreter IN LISTS RESTITCH_PYTHONS)
  # FindPython knows one interpreter at a time.
  execute_process(OUTPUT_VARIABLE found COMMAND_ERROR_IS_FATAL ANY COMMAND ${interpreter} -c [[
import sysconfig, pybind11
print(sysconfig.get_config_var("EXT_SUFFIX"), sysconfig.get_path("include"), pybind11.get_include(), sep=";", end="")]])
  list(POP_FRONT found suffix)
  set(module restitch_native${suffix})
  if(TARGET ${module})
    continue()
  endif()
  add_library(${module} MODULE bindings/module.cpp)
  set_target_properties(${module} PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX ${suffix}
    LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN/lib)
  # Searched last: a conda environment keeps its own fmt beside pybind11.
  foreach(folder IN LISTS found)
    target_compile_options(${module} PRIVATE -idirafter${folder})
  endforeach()
  target_compile_options(${module} PRIVATE -Wno-pedantic)
  # PyTorch brings its own CUDA runtime and fmt, which must not meet ours.
  target_link_options(${module} PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
  target_link_libraries(${module} PRIVATE restitch_bindings)
  add_dependencies(python_package ${module})
endforeach()

if(SKBUILD)
  set_target_properties(restitch PROPERTIES INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS restitch ${module} RUNTIME_DEPENDENCY_SET libraries
          RUNTIME DESTINATION restitch/bin LIBRARY DESTINATION restitch)
  install(RUNTIME_DEPENDENCY_SET libraries PRE_INCLUDE_REGEXES "^lib(fmt|yaml-cpp)\\."
          PRE_EXCLUDE_REGEXES "." DESTINATION restitch/lib)
else()
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} restitch/*.* restitch_replay)
  file(MAKE_DIRECTORY ${package})
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
endif()
