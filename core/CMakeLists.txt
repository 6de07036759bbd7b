find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED GLOBAL)
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(yaml-cpp REQUIRED)

# The order of the folders of restitch/ is in docs/architecture.md, and a test holds it. compat/ is
# a second root of headers, for what only released programs and files need.
restitch_sources(sources)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
set(families ${CMAKE_CURRENT_SOURCE_DIR}/restitch/family)
restitch_embed(sources scenario/examples.hpp Example examples ${PROJECT_SOURCE_DIR}/scenarios *)
restitch_embed(sources family/family.hpp family::DataFile family::family_files ${families}/data *)
restitch_embed(sources family/family.hpp family::DataFile family::size_files ${families} sizes)
restitch_embed(sources pause/stack.hpp StackFile stack_files
               ${CMAKE_CURRENT_SOURCE_DIR}/restitch/pause/data *)
add_library(restitch_core STATIC ${sources})
add_library(restitch::core ALIAS restitch_core)
target_compile_features(restitch_core PUBLIC cxx_std_20)
target_include_directories(restitch_core PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/compat>)
target_link_libraries(restitch_core
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE $<BUILD_INTERFACE:Boost::headers> yaml-cpp)
