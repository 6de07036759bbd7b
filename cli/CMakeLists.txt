find_package(CLI11 REQUIRED)

restitch_sources(sources)
add_executable(restitch ${sources})
target_compile_definitions(restitch PRIVATE RESTITCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(restitch PRIVATE restitch_sim CLI11::CLI11)
