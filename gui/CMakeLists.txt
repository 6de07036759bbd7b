find_package(Qt6 6.4 QUIET GLOBAL COMPONENTS Widgets Svg Test)
if(NOT Qt6_FOUND)
  message(STATUS "Skipping restitch-gui: Qt 6.4 with Widgets, Svg and Test was not found")
  return()
endif()

restitch_sources(sources)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(restitch_gui STATIC ${sources})
target_include_directories(restitch_gui PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(restitch_gui PUBLIC QT_NO_KEYWORDS)
target_link_libraries(restitch_gui PUBLIC restitch::core Qt6::Widgets PRIVATE Qt6::Svg)
# Painting spends its time inside Qt, so more optimisation would only slow the build.
target_compile_options(restitch_gui PRIVATE $<$<CONFIG:Release>:-O1>)
if(NOT CMAKE_UNITY_BUILD)
  target_precompile_headers(restitch_gui PRIVATE
    <QBoxLayout> <QComboBox> <QMouseEvent> <QPainter> <QPainterPath> <QWidget> <filesystem>)
endif()

add_executable(restitch-gui main.cpp)
target_compile_definitions(restitch-gui PRIVATE RESTITCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(restitch-gui PRIVATE restitch_gui)
