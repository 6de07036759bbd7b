#pragma once

#include "gui/views/view.hpp"

// The plot and the table of the results view.
namespace restitch::gui {

/// Plots the goal. `across` is an axis of the results, or else stands for peak memory; `colors` is
/// an axis, or else stands for one colour.
void draw_results_plot(Scene& scene, QRectF area, const Results& results, int across, int colors);

struct ResultsTable {
  int column = 0;  // that it is sorted by
  bool descending = false;
  std::vector<int> order;
  int cursor = 0;  // a place in `order`
  int top = 0;     // likewise
  int page = 1;    // how many rows were last drawn

  /// By the same column again, it turns the order round.
  void sort(const Results& results, int by);
  /// Scrolls as little as it takes.
  void move_cursor(int to);
};

/// The columns that the table shows.
std::vector<int> columns_of(const Results& results);
void draw_results_table(Scene& scene, QRectF area, const Results& results, ResultsTable& table);

/// Its levels and figures, a line each.
QString result_tip(const Results& results, int row);

}  // namespace restitch::gui
