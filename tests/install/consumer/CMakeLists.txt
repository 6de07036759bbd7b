# A project of its own, which knows Restitch only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(restitch 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE restitch::core)

add_executable(stable stable.cpp)
target_link_libraries(stable PRIVATE restitch::core)

# One object for each header of the first release, all linked into the first program.
foreach(header RANGE 69)
  add_library(released_${header} OBJECT released_names.cpp)
  target_compile_definitions(released_${header} PRIVATE HEADER=${header})
  target_link_libraries(released_${header} PRIVATE restitch::core)
  target_link_libraries(consumer PRIVATE released_${header})
endforeach()
