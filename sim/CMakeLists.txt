find_package(PkgConfig REQUIRED)
pkg_check_modules(SimGrid REQUIRED IMPORTED_TARGET GLOBAL simgrid>=3.32)

restitch_sources(sources)
add_library(restitch_sim STATIC ${sources})
target_include_directories(restitch_sim PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(restitch_sim PUBLIC restitch::core PRIVATE PkgConfig::SimGrid)
