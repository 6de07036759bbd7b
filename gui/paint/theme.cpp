#include "gui/paint/theme.hpp"

#include <QApplication>
#include <QFontDatabase>
#include <QPalette>
#include <algorithm>
#include <array>

namespace restitch::gui {
namespace {

Theme make_theme(bool dark) {
  const auto pick = [dark](QRgb on_light, QRgb on_dark) {
    return QColor(dark ? on_dark : on_light);
  };
  return {.dark = dark,
          .window = pick(0xf1f3f7, 0x1a1f2b),
          .paper = pick(0xffffff, 0x10141d),
          .card = pick(0xf5f7fa, 0x1a202d),
          .line = pick(0xd9dee7, 0x323b4e),
          .text = pick(0x182031, 0xe9edf5),
          .muted = pick(0x606b80, 0x97a2b8),
          .accent = pick(0x2457d6, 0x6f9bff),
          .danger = pick(0xc81e3c, 0xff6b81),
          .gain = pick(0x12804a, 0x4fd18b),
          .outbound = pick(0x1f5fbf, 0x5b9bff),
          .inbound = pick(0x0fa3a3, 0x35d0c5),
          .nvlink = pick(0xd9820b, 0xf5ad42),
          .local = pick(0x8b95a8, 0x6b7790)};
}

Theme& current_theme() {
  static Theme current = make_theme(false);
  return current;
}

constexpr auto style_sheet = R"(
QPushButton, QToolButton { border: 1px solid @line; border-radius: 6px; background: @paper; padding: 4px 10px; }
QPushButton:hover, QToolButton:hover, QPushButton:focus, QLineEdit:focus { border-color: @accent; }
QLineEdit { border: 1px solid @line; border-radius: 5px; background: @paper; padding: 2px 4px; }
QFileDialog QToolButton { padding: 1px; background: @button; }
QLineEdit:read-only { background: @given; }
QLineEdit[wrong="true"] { border: 1px solid @danger; background: @alarm; }
QCheckBox::indicator:unchecked { border: 1px solid @muted; border-radius: 3px; background: @paper; }
QPlainTextEdit, QListWidget { border: none; background: @paper; }
QTabBar::tab { padding: 9px 13px; border: none; border-bottom: 2px solid transparent; color: @muted; font-weight: 600; }
QTabBar::tab:selected { color: @accent; border-bottom-color: @accent; }
QSplitter::handle { background: @line; }
QStatusBar { border-top: 1px solid @line; color: @muted; }
QStatusBar::item { border: none; }
QProgressBar { border: none; border-radius: 3px; background: @line; max-height: 6px; }
QProgressBar::chunk { border-radius: 3px; background: @accent; }
QSlider::groove:horizontal { height: 4px; border-radius: 2px; background: @line; }
QSlider::sub-page:horizontal { border-radius: 2px; background: @accent; }
QSlider::handle:horizontal { width: 14px; margin: -5px 0; border-radius: 7px; background: @accent; }
QScrollBar { background: transparent; }
QScrollBar:vertical { width: 9px; }
QScrollBar:horizontal { height: 9px; }
QScrollBar::handle { background: @line; border-radius: 4px; min-width: 24px; min-height: 24px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: none; }
QToolTip { color: @text; background: @paper; border: 1px solid @line; padding: 5px; }
#heading { font-weight: 600; padding-top: 6px; qproperty-indent: 0; }
#caption { color: @muted; }
#banner { color: @text; background: @alarm; border-left: 3px solid @danger; padding: 7px 12px; }
)";

}  // namespace

QColor mix(const QColor& from, const QColor& to, double share) {
  const auto channel = [share](int a, int b) { return qRound(a + (b - a) * share); };
  return {channel(from.red(), to.red()), channel(from.green(), to.green()),
          channel(from.blue(), to.blue())};
}

QColor with_alpha(QColor color, double alpha) {
  color.setAlphaF(static_cast<float>(std::clamp(alpha, 0.0, 1.0)));
  return color;
}

QColor text_on(const QColor& background) {
  return qGray(background.rgb()) > 145 ? QColor(0x141a26) : QColor(Qt::white);
}

QColor Theme::tint(const QColor& color, double strength) const {
  return mix(paper, color, std::clamp(strength, 0.0, 1.0));
}

QColor Theme::load(double share) const {
  const std::array<QColor, 4> stops =
      dark ? std::array<QColor, 4>{line, 0x7d3a7a, 0xe4614f, 0xffd166}
           : std::array<QColor, 4>{line, 0xf7b977, 0xe2574c, 0x7a1c5c};
  const double at = std::clamp(share, 0.0, 1.0) * 3;
  const int stop = std::min(2, static_cast<int>(at));
  return mix(stops[stop], stops[stop + 1], at - stop);
}

QColor rank_color(Rank rank) {
  // Okabe and Ito's colour-blind-safe palette, with an indigo in place of its black.
  static constexpr std::array<QRgb, 8> hues{0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7,
                                            0x56b4e9, 0xd55e00, 0x5a3fa8, 0xe6d72a};
  const QColor hue(hues[rank % 8]);
  const int shade = rank / 8 % 3;
  return shade == 0 ? hue : mix(hue, shade == 1 ? Qt::white : Qt::black, shade == 1 ? 0.3 : 0.18);
}

const Theme& theme() { return current_theme(); }

void set_dark(bool dark) {
  const Theme& t = current_theme() = make_theme(dark);
  QPalette palette(t.window, t.window);
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
    palette.setColor(role, t.text);
    palette.setColor(QPalette::Disabled, role, mix(t.window, t.muted, 0.6));
  }
  palette.setColor(QPalette::Base, t.paper);
  palette.setColor(QPalette::Button, dark ? t.card : t.paper);
  palette.setColor(QPalette::PlaceholderText, mix(t.paper, t.muted, 0.75));
  palette.setColor(QPalette::Highlight, t.accent);
  palette.setColor(QPalette::HighlightedText, text_on(t.accent));
  QString sheet = style_sheet;
  for (const auto& [name, color] :
       {std::pair{"@line", t.line},
        {"@paper", t.paper},
        {"@text", t.text},
        {"@muted", t.muted},
        {"@accent", t.accent},
        {"@danger", t.danger},
        {"@given", t.tint(t.accent, 0.14)},
        {"@button", QColor(0xe4e8f0)},  // light in both themes, as the icons on it are dark
        {"@alarm", t.tint(t.danger, 0.12)}}) {
    sheet.replace(name, color.name());
  }
  if (qApp->styleSheet().isEmpty()) {
    QFont font = QFontDatabase::hasFamily("Inter") ? QFont("Inter") : QApplication::font();
    font.setStyleHint(QFont::SansSerif);
    font.setPixelSize(12);
    QApplication::setStyle("Fusion");
    QApplication::setFont(font);
  }
  QApplication::setPalette(palette);
  qApp->setStyleSheet(sheet);
}

}  // namespace restitch::gui
