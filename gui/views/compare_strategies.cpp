#include "gui/model/words.hpp"
#include "gui/views/compare_parts.hpp"
#include "gui/views/heading.hpp"

namespace restitch::gui {
namespace {

struct CostColumn {
  const char* title;
  double Contender::* value;
};
// From right to left.
constexpr std::array cost_columns{CostColumn{"NVLink bytes", &Contender::nvlink_bytes},
                                  CostColumn{"network bytes", &Contender::network_bytes},
                                  CostColumn{"extra memory", &Contender::extra_bytes}};

double largest(const std::vector<Contender>& table, double Contender::* value) {
  double most = 0;
  for (const Contender& row : table) {
    if (row.skipped.isEmpty()) most = std::max(most, row.*value);
  }
  return most;
}

/// A bar that is cut, visibly, where it would pass `full`.
void draw_time_bar(Ink& ink, const QRectF& room, double seconds, double full, const QColor& color) {
  QRectF bar = room.adjusted(0, 3, 0, -3);
  bar.setWidth(std::max(2.0, room.width() * std::min(1.0, seconds / full)));
  ink.box(bar, color, 3);
  if (seconds <= full) return;
  for (const double back : {16.0, 23.0}) {
    ink.line({bar.right() - back + 3, bar.top() - 1}, {bar.right() - back - 3, bar.bottom() + 1},
             QPen(theme().paper, 3));
  }
}

}  // namespace

void draw_strategies(Scene& scene, QRectF area, const std::array<QString, 2>& marked) {
  Session& session = scene.session;
  Ink& ink = scene.ink;
  const std::vector<Contender>& table = session.comparing().table;
  if (table.empty()) {
    return ink.paragraph(area,
                         session.busy() ? "Running every strategy…" : "No other strategy was run.",
                         small_print(Qt::AlignHCenter));
  }
  const double floor = session.run()->report.floor_s;
  // One very slow strategy must not shrink all the others to nothing.
  const double full = std::min(largest(table, &Contender::seconds), 12 * table.front().seconds);
  const double height = std::min(26.0, (area.height() - 18) / table.size());
  const bool wide = area.width() > 600;
  const double names = wide ? 164 : 132;
  const double times = wide ? 70 : 56;
  const std::span columns(cost_columns.data(), wide ? cost_columns.size() : 0);
  const double column_width = std::clamp(area.width() * 0.13, 84.0, 150.0);
  QRectF header = cut_top(area, 18);
  const double top = header.bottom();
  for (const CostColumn& column : columns) {
    ink.text(cut_right(header, column_width), column.title, small_print());
  }
  ink.text(cut_left(header, names), "strategy", small_print());
  if (wide)
    ink.text(cut_right(header, 70).adjusted(0, 0, -18, 0), "÷ floor", small_print(Qt::AlignRight));
  ink.text(cut_right(header, times), "simulated", small_print(Qt::AlignRight));

  for (const Contender& contender : table) {
    QRectF row = cut_top(area, height);
    const bool skipped = !contender.skipped.isEmpty();
    Spot spot{row, contender.strategy};
    QString tip = "Click to show as B (N, P)";
    if (contender.timed_as_library) tip += "\nTimed as the library that it stands for";
    if (!contender.fits) tip += "\nIt does not fit in the GPU's memory";
    spot.tip = [text = skipped ? contender.skipped : tip](QPointF) { return text; };
    if (!skipped) {
      spot.click = [&session, name = contender.strategy](QPointF) {
        session.compare_with_strategy(name);
      };
    }
    scene.spots.push_back(spot);
    QRectF name = cut_left(row, names);
    QRectF letter = cut_left(name, 24);
    QColor color = theme().tint(theme().local, 0.75);
    bool shown = false;
    for (const int index : {0, 1}) {
      if (shown || marked[index] != contender.strategy) continue;
      shown = true;
      color = side_color(index);
      draw_side_letter(ink, letter, index);
    }
    ink.text(name, contender.strategy,
             {wide ? 12 : 11, skipped ? theme().muted : theme().text, shown});
    if (skipped) {
      ink.text(row.adjusted(header.width() * floor / full + 8, 0, 0, 0),
               "skipped: " + contender.skipped, small_print());
      continue;
    }
    for (const CostColumn& column : columns) {
      const QRectF cell = cut_right(row, column_width).adjusted(0, 2, -10, -2);
      const double value = contender.*column.value;
      const bool misfit = !contender.fits && column.value == &Contender::extra_bytes;
      if (value > 0) {
        ink.box({cell.topLeft(),
                 QSizeF(cell.width() * value / largest(table, column.value), cell.height())},
                theme().tint(color, 0.28), 3);
      }
      ink.text(cell.adjusted(4, 0, 0, 0),
               misfit ? bytes_text(value) + ", too much" : bytes_text(value),
               {11, misfit ? theme().danger : theme().text});
    }
    if (wide)
      ink.text(cut_right(row, 70).adjusted(0, 0, -18, 0), ratio_text(contender.seconds, floor),
               {12, theme().text, true, Qt::AlignRight});
    ink.text(
        cut_right(row, times), seconds_text(contender.seconds),
        {wide ? 12 : 11, contender.fits ? theme().text : theme().danger, false, Qt::AlignRight});
    draw_time_bar(ink, row, contender.seconds, full, color);
  }
  if (floor <= 0) return;
  const double x = header.left() + header.width() * floor / full;
  ink.line({x, top - 2}, {x, area.top()}, QPen(theme().text, 1.2, Qt::DashLine));
  if (!wide) return;
  const QString text = "floor " + seconds_text(floor);
  const Type type{11, theme().text, true};
  const double width = Ink::width(text, type);
  ink.text({std::clamp(x - width / 2, header.left() - 40, header.right() - width), header.top() - 1,
            width, header.height()},
           text, type);
}

}  // namespace restitch::gui
