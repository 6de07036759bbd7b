find_package(GTest REQUIRED)
include(GoogleTest)

restitch_sources(sources support)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_support PRIVATE
  RESTITCH_SOURCE_DIR="${PROJECT_SOURCE_DIR}" RESTITCH_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_libraries(test_support PUBLIC restitch::core GTest::gmock)

# Builds the sources of `folder` into the program <folder>_tests, linked with the given libraries.
function(restitch_tests folder)
  string(REPLACE "/" "_" name ${folder}_tests)
  restitch_sources(sources ${folder})
  add_executable(${name} ${sources})
  # Tests spend their time in the libraries; not optimising them halves their build.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${name} TIMEOUT 600)
endfunction()

add_executable(restitch-refit bench/refit.cpp)
target_compile_definitions(restitch-refit PRIVATE RESTITCH_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(restitch-refit PRIVATE restitch::core)

restitch_tests(core)
restitch_tests(hw restitch_hw)
add_dependencies(hw_tests restitch-hw)
if(TARGET restitch-mpi)
  add_dependencies(hw_tests restitch-mpi)
endif()
target_compile_definitions(hw_tests PRIVATE RESTITCH_HAS_CLI=$<BOOL:${RESTITCH_SIM}>
  RESTITCH_LAUNCHER="$<TARGET_PROPERTY:restitch_hw,LAUNCHER>")
if(TARGET restitch_kernels)
  # Linked first, it takes the place of the CUDA runtime, and by its name that of NCCL.
  restitch_sources(sources gpu_double)
  add_library(gpu_double SHARED ${sources})
  set_target_properties(gpu_double PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
  target_include_directories(gpu_double PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core)
  target_compile_options(gpu_double PRIVATE -idirafter${NCCL_INCLUDE_DIR})
  target_include_directories(gpu_double SYSTEM PUBLIC
    $<TARGET_PROPERTY:restitch_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
  restitch_tests(gpu_host gpu_double restitch_hw)
  target_sources(gpu_host_tests PRIVATE ${PROJECT_SOURCE_DIR}/python/bindings/gpu_run.cpp)
  target_compile_options(gpu_host_tests PRIVATE -idirafter${NCCL_INCLUDE_DIR})
endif()
if(RESTITCH_SIM)
  restitch_tests(sim restitch_sim)
  restitch_tests(cli)
  add_dependencies(cli_tests restitch restitch-hw)

  # Scripts exit with 77 where they lack a tool. The interpreter is chosen when the tests run.
  function(restitch_python_tests label interpreter)
    foreach(name ${ARGN})
      add_test(NAME ${label}.${name} COMMAND sh -c "exec \"\${${interpreter}:-python3}\" -B \"$0\""
                                             ${CMAKE_CURRENT_SOURCE_DIR}/python/${name}_test.py)
      set_tests_properties(${label}.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
        "RESTITCH_PROGRAM=$<TARGET_FILE:restitch>;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
    endforeach()
  endfunction()
  restitch_python_tests(python RESTITCH_PYTHON docs replay report schema package layouts megatron sync
                        failure gpu)
  # Other work could make a rank miss its short time-out.
  set_tests_properties(python.failure PROPERTIES RUN_SERIAL ON)
  # That interpreter also has an older PyTorch, and transformers 4.
  restitch_python_tests(vllm RESTITCH_VLLM_PYTHON layouts vllm_families vllm_live)
  if(PROJECT_IS_TOP_LEVEL AND NOT RESTITCH_SANITIZE)
    foreach(name prefix package)
      add_test(NAME install.${name}
               COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/install_test.sh ${name} ${PROJECT_BINARY_DIR})
      set_tests_properties(install.${name} PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK install)
    endforeach()
  endif()
endif()
if(TARGET restitch_gui)
  restitch_tests(gui restitch_gui Qt6::Svg Qt6::Test)
  add_dependencies(gui_tests restitch restitch-gui)
  add_executable(gui_repaint bench/gui_repaint.cpp)
  target_link_libraries(gui_repaint PRIVATE restitch_gui Qt6::Test)
endif()
