#include "gui/views/compare_view.hpp"

#include <QCheckBox>
#include <QFileDialog>
#include <array>

#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

QColor side_color(int index) { return index == 0 ? theme().accent : QColor(0xd55e00); }
QString side_letter(int index) { return index == 0 ? "A" : "B"; }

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

CompareView::CompareView(Session& session)
    : AxisView(session, 2), stretch_(new QCheckBox("Stretch")) {
  add_control(stretch_, "stretch",
              "Draw the shorter run as long as the other, to compare their shapes");
  connect(stretch_, &QCheckBox::toggled, this, [this] { update(); });
  add_button("Open as B…", "Lay a saved plan or trace beside this run", [this] {
    const QString path = QFileDialog::getOpenFileName(this, "Compare with", {},
                                                      "Plans and traces (*.json);;All (*)");
    if (!path.isEmpty()) this->session().compare_with_file(path);
  });
  for (const QString backend : {"cpu", "gpu"}) {
    add_button("Validate on " + backend.toUpper(),
               "Run the plan on real memory, check every value, and lay measured beside simulated",
               [this, backend] { this->session().validate(backend); });
  }
  session.watch(this, [this](Change change) {
    if (change == Change::comparison) show_runs();
  });
}

void CompareView::show_runs() {
  const Comparing& comparing = session().comparing();
  const RunPtr& first = comparing.first ? comparing.first : session().run();
  const RunPtr& second = comparing.second;
  if (first == pane(0).run() && second == pane(1).run()) return;
  // A run on CPU threads can take a thousand times as long as its simulation on GPUs.
  const bool unlike = second && first->simulated() != second->simulated();
  pane(0).show(first, unlike ? nullptr : second);
  pane(1).show(second, unlike ? nullptr : first);
  stretch_->setChecked(unlike &&
                       duration() > 20 * std::min(first->trace.seconds, second->trace.seconds));
  fit();
}

void CompareView::draw_table(Scene& scene, QRectF& area) {
  Ink& ink = scene.ink;
  const std::vector<Contender>& table = session().comparing().table;
  if (table.empty()) {
    return draw_placeholder(ink, cut_top(area, 120),
                            session().busy() ? "Running every strategy…" : "No comparison.");
  }
  const double floor = session().run()->report.floor_s;
  // One very slow strategy must not shrink all the others to nothing.
  const double full = std::min(largest(table, &Contender::seconds), 12 * table.front().seconds);
  const double height = std::clamp(area.height() * 0.28 / table.size(), 18.0, 28.0);
  const double column_width = std::clamp(area.width() * 0.13, 84.0, 150.0);
  QRectF header = cut_top(area, 18);
  const double top = header.bottom();
  for (const CostColumn& column : cost_columns) {
    ink.text(cut_right(header, column_width), column.title, small_print());
  }
  ink.text(cut_left(header, 164), "strategy", small_print());
  ink.text(cut_right(header, 70).adjusted(0, 0, -18, 0), "÷ floor", small_print(Qt::AlignRight));
  ink.text(cut_right(header, 70), "simulated", small_print(Qt::AlignRight));

  for (const Contender& contender : table) {
    QRectF row = cut_top(area, height);
    const bool skipped = !contender.skipped.isEmpty();
    Spot spot{row, contender.strategy};
    spot.tip = [text = skipped ? contender.skipped : "Click to show as B"](QPointF) {
      return text;
    };
    if (!skipped) {
      spot.click = [this, name = contender.strategy](QPointF) {
        session().compare_with_strategy(name);
      };
    }
    scene.spots.push_back(spot);
    QRectF name = cut_left(row, 164);
    QRectF letter = cut_left(name, 24);
    QColor color = theme().tint(theme().local, 0.75);
    bool shown = false;
    for (const int index : {0, 1}) {
      const RunPtr& run = pane(index).run();
      if (shown || !run || qs(run->plan.strategy) != contender.strategy) continue;
      shown = true;
      color = side_color(index);
      ink.pill(letter, side_letter(index), color, 10);
    }
    ink.text(name, contender.strategy, {12, skipped ? theme().muted : theme().text, shown});
    if (skipped) {
      ink.text(row.adjusted(header.width() * floor / full + 8, 0, 0, 0),
               "skipped: " + contender.skipped, small_print());
      continue;
    }
    for (const CostColumn& column : cost_columns) {
      const QRectF cell = cut_right(row, column_width).adjusted(0, 2, -10, -2);
      const double value = contender.*column.value;
      if (value > 0) {
        ink.box({cell.topLeft(),
                 QSizeF(cell.width() * value / largest(table, column.value), cell.height())},
                theme().tint(color, 0.28), 3);
      }
      ink.text(cell.adjusted(4, 0, 0, 0), bytes_text(value), {.size = 11});
    }
    ink.text(cut_right(row, 70).adjusted(0, 0, -18, 0), ratio_text(contender.seconds, floor),
             {12, theme().text, true, Qt::AlignRight});
    ink.text(cut_right(row, 70), seconds_text(contender.seconds), {.align = Qt::AlignRight});
    draw_time_bar(ink, row, contender.seconds, full, color);
  }
  if (floor <= 0) return;
  const double x = header.left() + header.width() * floor / full;
  ink.line({x, top - 2}, {x, area.top()}, QPen(theme().text, 1.2, Qt::DashLine));
  const QString text = "floor " + seconds_text(floor);
  const Type type{11, theme().text, true};
  const double width = Ink::width(text, type);
  ink.text({std::clamp(x - width / 2, header.left() - 40, header.right() - width), header.top() - 1,
            width, header.height()},
           text, type);
}

void CompareView::draw_run(Scene& scene, QRectF area, int index) {
  Ink& ink = scene.ink;
  const RunPtr& run = pane(index).run();
  const bool stretched =
      stretch_->isChecked() && run && run->trace.seconds > 0 && run->trace.seconds < duration();
  TimeAxis own = axis();
  for (double* time : {&own.total, &own.begin, &own.end}) {
    if (stretched) *time *= run->trace.seconds / duration();
  }
  QRectF row = cut_top(area, 24);
  ink.box(row, theme().tint(side_color(index), 0.1), 5);
  cut_left(row, 4);
  ink.pill(row, side_letter(index), side_color(index), 10);
  if (!run) {
    ink.text(row,
             session().busy() ? "Working…" : "Click a strategy above, open a trace, or validate.",
             small_print());
  } else {
    ink.word(row, qs(run->plan.strategy), {.bold = true});
    if (stretched)
      ink.pill(row, "stretched " + ratio_text(duration(), run->trace.seconds), theme().text, 10);
    QString text = seconds_text(run->trace.seconds) + ", " + qs(run->trace.origin);
    if (index == 1) {
      text +=
          ", " + ratio_text(run->trace.seconds, pane(0).run()->trace.seconds) + " the time of A";
      const QString& verdict = session().comparing().verdict;
      if (!verdict.isEmpty()) text += ";  " + verdict;
    }
    ink.text(row.adjusted(0, 0, -8, 0), text, {.size = 11, .align = Qt::AlignRight});
  }
  pane(index).draw(scene, area, own);
}

void CompareView::draw(Scene& scene, QRectF area) {
  if (!draw_run_heading(scene.ink, area)) return;
  QRectF legend = cut_bottom(area, 18);
  draw_legend(scene.ink, legend);
  cut_bottom(area, 6);
  draw_table(scene, area);
  cut_top(area, 10);
  draw_ruler(scene, area);
  const double bottom = area.bottom();
  draw_run(scene, cut_top(area, area.height() / 2 - 3), 0);
  cut_top(area, 6);
  draw_run(scene, area, 1);
  draw_playhead(scene.ink, bottom);
}

}  // namespace restitch::gui
