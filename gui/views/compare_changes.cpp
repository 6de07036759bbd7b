#include "gui/model/words.hpp"
#include "gui/views/compare_parts.hpp"
#include "gui/views/heading.hpp"

namespace restitch::gui {
namespace {

struct ChangeRow {
  QString name;
  double a = 0;
  double b = 0;
  QString (*format)(double) = seconds_text;
};

using Terms = std::vector<std::pair<std::string, double>>;

/// Those of either run, the largest change first.
std::vector<ChangeRow> term_rows(const Terms& a, const Terms& b, QString (*format)(double)) {
  std::vector<ChangeRow> rows;
  for (const auto& [term, seconds] : a) rows.push_back({term_text(term), seconds});
  for (const auto& [term, seconds] : b) {
    const auto row = std::ranges::find(rows, term_text(term), &ChangeRow::name);
    (row != rows.end() ? *row : rows.emplace_back(ChangeRow{term_text(term)})).b = seconds;
  }
  for (ChangeRow& row : rows) row.format = format;
  std::erase_if(rows, [](const ChangeRow& row) { return std::max(row.a, row.b) < 1e-10; });
  std::ranges::stable_sort(rows, std::greater(),
                           [](const ChangeRow& row) { return std::abs(row.a - row.b); });
  return rows;
}

void draw_change_table(Scene& scene, QRectF area, const QString& title,
                       std::vector<ChangeRow> rows) {
  Ink& ink = scene.ink;
  ink.card(area);
  area.adjust(10, 4, -10, -4);
  constexpr double column = 56;
  QRectF header = cut_top(area, 20);
  ink.text(cut_right(header, column - 6), "change", small_print(Qt::AlignRight));
  for (const int side : {1, 0}) {
    QRectF letter = cut_right(header, column).adjusted(column - 19, 0, 2, 0);
    draw_side_letter(ink, letter, side);
  }
  ink.text(header, title, {.size = 11, .bold = true});
  for (const auto most = static_cast<std::size_t>(area.height() / 15); rows.size() > most;) {
    const ChangeRow last = rows.back();
    rows.pop_back();
    rows.back() = {"others", rows.back().a + last.a, rows.back().b + last.b, last.format};
  }
  const double height = std::min(20.0, area.height() / rows.size());
  for (const ChangeRow& item : rows) {
    QRectF row = cut_top(area, height);
    const QString change = change_text(item.a, item.b);
    QString tip = QString("%1: A %2, B %3, %4")
                      .arg(item.name, item.format(item.a), item.format(item.b), change);
    scene.spots.push_back(
        {row, "change " + item.name, [text = std::move(tip)](QPointF) { return text; }});
    const QColor color = item.a == item.b  ? theme().muted
                         : item.a < item.b ? theme().gain
                                           : theme().danger;
    ink.text(cut_right(row, column - 6), change, {11, color, item.a != item.b, Qt::AlignRight});
    for (const double value : {item.b, item.a})
      ink.text(cut_right(row, column), item.format(value), {.size = 11, .align = Qt::AlignRight});
    ink.text(row, item.name, small_print());
  }
}

}  // namespace

void draw_changes(Scene& scene, QRectF area, const Run& a, const Run& b) {
  const auto both = [&](const char* name, auto member, QString (*format)(double)) {
    return ChangeRow{name, static_cast<double>(a.report.*member),
                     static_cast<double>(b.report.*member), format};
  };
  std::vector<ChangeRow> totals{both("time", &Report::time_s, seconds_text),
                                both("effective floor", &Report::effective_floor_s, seconds_text),
                                both("extra memory", &Report::peak_extra_bytes, bytes_text),
                                both("peak memory", &Report::peak_total_bytes, bytes_text),
                                both("network", &Report::network_bytes, bytes_text),
                                both("NVLink", &Report::nvlink_bytes, bytes_text)};
  const bool pauses = a.report.pause && b.report.pause;
  if (pauses)
    totals.insert(totals.begin(),
                  {"pause", a.report.pause->likely_s, b.report.pause->likely_s, pause_text});
  draw_change_table(scene, cut_left(area, area.width() / 2 - 4), "In all", totals);
  cut_left(area, 8);
  draw_change_table(
      scene, area, pauses ? "Pause" : "Critical path",
      pauses ? term_rows(a.report.pause->terms, b.report.pause->terms, pause_text)
             : term_rows(a.report.critical_path_s, b.report.critical_path_s, seconds_text));
}

}  // namespace restitch::gui
