find_package(CLI11 REQUIRED)

restitch_sources(sources)
add_executable(restitch ${sources})
target_compile_definitions(restitch PRIVATE RESTITCH_VERSION="${PROJECT_VERSION}")
# SimGrid exports MPI functions of its own, so the real MPI, which hw links, must come first.
target_link_libraries(restitch PRIVATE restitch_hw restitch_sim CLI11::CLI11)
