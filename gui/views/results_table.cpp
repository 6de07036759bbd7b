#include "gui/model/words.hpp"
#include "gui/views/results_parts.hpp"

namespace restitch::gui {
namespace {

constexpr double table_row_height = 20;
constexpr std::array measure_titles{"pause", "time", "÷ floor", "extra memory", "peak memory"};

QString column_title(const Results& results, int column) {
  const int measure = column - static_cast<int>(results.axes.size());
  return measure < 0 ? qs(results.axes[column].key) : measure_titles[measure];
}

QString cell_text(const Results& results, const Result& result, int column) {
  if (column < std::ssize(results.axes))
    return qs(results.axes[column].levels[result.levels[column]]);
  const auto measure = static_cast<Measure>(column - results.axes.size());
  const double value = measure_of(result, measure);
  if (result.failed() || (measure == Measure::pause && value == 0)) return "–";
  if (measure == Measure::ratio) return ratio_text(result.time_s, result.floor_s);
  if (measure == Measure::pause) return pause_text(value);
  return measure == Measure::time ? seconds_text(value) : bytes_text(value);
}

/// Axes take what they need, up to a share of the room.
std::vector<double> column_widths(const Results& results, const std::vector<int>& columns,
                                  double room) {
  std::vector<double> widths;
  const double share = (room - 440) / results.axes.size();
  for (const int column : columns) {
    double width = Ink::width(column_title(results, column), {.size = 11, .bold = true}) + 20;
    if (column < std::ssize(results.axes)) {
      const std::string& longest =
          *std::ranges::max_element(results.axes[column].levels, {}, &std::string::size);
      width = std::max(width, Ink::width(qs(longest), {.size = 11}) + 18);
      width = std::min({width, share * 1.15, room - 560});
    }
    widths.push_back(std::max(width, 62.0));
  }
  return widths;
}

void draw_remark(Ink& ink, QRectF row, const Results& results, int index) {
  const Result& result = results.rows[index];
  cut_left(row, 12);
  if (result.failed()) ink.pill(row, "failed", theme().line, 9);
  if (!result.fits) ink.pill(row, "does not fit", theme().danger, 9);
  if (result.unmet) ink.pill(row, "not met", theme().nvlink, 9);
  if (index == results.best) ink.pill(row, "best", theme().inbound, 9);
  if (row.width() > 20)
    ink.text(row, qs(result.failed() ? result.error : result.remark), small_print());
}

}  // namespace

void ResultsTable::sort(const Results& results, int by) {
  descending = !order.empty() && by == column && !descending;
  column = by;
  order = results.sorted(column, descending);
  cursor = top = 0;
}

void ResultsTable::move_cursor(int to) {
  cursor = std::clamp(to, 0, static_cast<int>(order.size()) - 1);
  top = std::clamp(top, cursor - page + 1, cursor);
}

std::vector<int> columns_of(const Results& results) {
  const bool pauses =
      std::ranges::any_of(results.rows, [](const Result& r) { return r.pause_s > 0; });
  std::vector<int> columns;
  for (int column = 0; column < std::ssize(results.axes) + measure_count; ++column) {
    if (pauses || column != results.column_of(Measure::pause)) columns.push_back(column);
  }
  return columns;
}

QString result_tip(const Results& results, int row) {
  const Result& result = results.rows[row];
  QStringList lines;
  for (const int column : columns_of(results)) {
    if (!result.failed() || column < std::ssize(results.axes))
      lines << column_title(results, column) + ": " + cell_text(results, result, column).left(120);
  }
  if (!result.fits) lines << "It does not fit in the GPU's memory.";
  lines << qs(result.failed() ? result.error : result.remark);
  return lines.join('\n');
}

void draw_results_table(Scene& scene, QRectF area, const Results& results, ResultsTable& table) {
  Ink& ink = scene.ink;
  const std::vector<int> columns = columns_of(results);
  const std::vector<double> widths = column_widths(results, columns, area.width());
  const auto align = [&](int column) {
    return column < std::ssize(results.axes) ? Qt::AlignLeft : Qt::AlignRight;
  };
  QRectF header = cut_top(area, 22);
  ink.fill({header.left(), header.bottom() - 1, header.width(), 1}, theme().line);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const int column = columns[i];
    const QRectF cell = cut_left(header, widths[i]);
    const QString title = column_title(results, column);
    const bool sorts = column == table.column;
    ink.text(cell.adjusted(6, 0, 0, 0), sorts ? title + (table.descending ? " ↓" : " ↑") : title,
             {11, sorts ? theme().accent : theme().muted, true, align(column)});
    scene.spots.push_back({cell, "column " + title,
                           [title](QPointF) { return "Sort by " + title + " (S, R)"; },
                           [&table, &results, column](QPointF) { table.sort(results, column); }});
  }
  ink.text(header.adjusted(12, 0, 0, 0), "bottleneck", {11, theme().muted, true});

  const int count = static_cast<int>(table.order.size());
  table.page = std::max(1, static_cast<int>(area.height() / table_row_height));
  table.top = std::clamp(table.top, 0, std::max(0, count - table.page));
  if (count > table.page) {
    const double size = std::max(18.0, area.height() * table.page / count);
    const double travel = (area.height() - size) / (count - table.page);
    ink.box({area.right() + 6, area.top() + table.top * travel, 5, size}, theme().line, 3);
    scene.spots.push_back({{area.right() + 1, area.top(), 18, area.height()},
                           "scroll bar",
                           {},
                           [=, &table](QPointF at) {
                             table.top = qRound((at.y() - area.top() - size / 2) / travel);
                           }});
  }
  for (int place = table.top; place < std::min(count, table.top + table.page); ++place) {
    const int index = table.order[place];
    const Result& result = results.rows[index];
    QRectF row = cut_top(area, table_row_height);
    const bool open = index == scene.session.result();
    if (open || place % 2 == 1)
      ink.fill(row, open ? theme().tint(theme().accent, 0.18) : theme().card);
    if (place == table.cursor) ink.fill({row.topLeft(), QSizeF(3, row.height())}, theme().accent);
    scene.spots.push_back({row, QString("row %1").arg(place),
                           [&results, index](QPointF) { return result_tip(results, index); },
                           [&table, &session = scene.session, place, index](QPointF) {
                             table.cursor = place;
                             session.show_result(index);
                           }});
    const QColor color = result.failed() || !result.fits ? theme().muted : theme().text;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      ink.text(cut_left(row, widths[i]).adjusted(6, 0, 0, 0),
               cell_text(results, result, columns[i]),
               {11, color, columns[i] == results.column_of(results.goal), align(columns[i])});
    }
    draw_remark(ink, row, results, index);
  }
}

}  // namespace restitch::gui
