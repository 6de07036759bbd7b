# find_package(restitch) gives the target restitch::core.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(nlohmann_json 3.11)
find_dependency(yaml-cpp)
include(${CMAKE_CURRENT_LIST_DIR}/restitch-targets.cmake)
