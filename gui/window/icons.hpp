#pragma once

#include <QIcon>
#include <cstdint>

namespace restitch::gui {

enum class Icon : std::uint8_t { application, choose, browse, play, pause, back, forward };

/// In colours that suit both themes.
QIcon make_icon(Icon icon);

}  // namespace restitch::gui
