cmake_minimum_required(VERSION 3.25)
project(restitch VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Plans, verifies and simulates moving tensors between shardings")

option(RESTITCH_SIM "Build the simulator and the restitch command (needs SimGrid)" ON)
option(RESTITCH_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(RESTITCH_WERROR "Treat warnings as errors" OFF)
option(RESTITCH_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(cmake/settings.cmake)

add_subdirectory(core)
add_subdirectory(hw)
if(RESTITCH_SIM)
  add_subdirectory(sim)
  add_subdirectory(cli)
endif()
if(RESTITCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
