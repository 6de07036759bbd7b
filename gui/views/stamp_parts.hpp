#pragma once

#include <cstdint>

#include "gui/views/view.hpp"

// The parts of the stamps view.
namespace restitch::gui {

enum class Stage : std::uint8_t { align, stamp, gather, send, decode, all_gather };

/// What is shown of a stamp map.
struct StampFocus {
  const Stamps& stamps;
  int row_dim = -1;  // -1 where the tensor has too few dims
  int column_dim = -1;
  Coordinates element;  // selected; on the other dims it picks the slice
  Index cell = 0;       // that holds the element
  int target = 0;       // whose copy of the grid is shown, as an index into the map's targets
  double stages_done = 0;
  std::array<Range, 2> window;  // the rows and columns in sight, in elements

  /// From 0 to 1.
  [[nodiscard]] double done(Stage stage) const {
    return std::clamp(stages_done - static_cast<int>(stage), 0.0, 1.0);
  }
  [[nodiscard]] Rank receiver() const { return stamps.map.targets[target].rank; }
  [[nodiscard]] LocalCell origin(Index of_cell) const {
    return stamps.map.origin(stamps.map.view_of_target[target], of_cell);
  }
};

/// A tile that is too thin to hold its own label.
struct ThinTile {
  QRectF area;
  Rank rank = 0;
};

/// Labels them in staggered lines, and only some where even that leaves no room.
void label_thin_tiles(Scene& scene, const QRectF& frame, const std::vector<ThinTile>& tiles);
bool is_thin(const QRectF& tile, Rank rank);

/// Source, common grid and target, side by side.
void draw_stamp_panels(Scene& scene, QRectF area, const StampFocus& focus);
/// Says what is special about a side: replicas, Partials, and uneven, empty, padded or fused parts.
void draw_layout_notes(Ink& ink, QRectF area, const Holding& holding);
/// The frame of a layout's cell, and who holds it, `shown` first. Returns the room left inside.
QRectF draw_tile(Scene& scene, QRectF area, const Layout& layout, const Layout::Cell& cell,
                 Rank shown);
/// The selected cell's arithmetic and route.
void draw_cell_card(Scene& scene, QRectF area, const StampFocus& focus);
/// Shows the page with the selected route, moved by `page_shift` pages, which it keeps in range.
void draw_route_table(Scene& scene, QRectF area, const StampFocus& focus, int& page_shift);

}  // namespace restitch::gui
