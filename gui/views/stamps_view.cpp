#include "gui/views/stamps_view.hpp"

#include <QComboBox>
#include <QKeyEvent>
#include <QSpinBox>
#include <array>
#include <cmath>

#include "gui/model/words.hpp"
#include "gui/views/heading.hpp"

namespace restitch::gui {
namespace {

QString stage_caption(Stage stage, const StampFocus& focus) {
  const StampMap& map = focus.stamps.map;
  switch (stage) {
    case Stage::align:
      return "A rank knows only its own shard, so stamps find out who must send what, before any "
             "weight moves. First both layouts are cut into one grid, in which no cell straddles a "
             "shard.";
    case Stage::stamp:
      return QString(
                 "Each source rank labels its cells: its rank, then the cell's local "
                 "coordinates, as digits in base %1.")
          .arg(map.base);
    case Stage::gather:
      return "The source ranks gather the stamps, so each has the whole grid, stamped by its own "
             "replica.";
    case Stage::send:
      return QString(
                 "Only stamps are sent here, not weights. Each target rank gets the grid (rank %1 "
                 "from "
                 "rank %2), and cuts it by its own layout.")
          .arg(focus.receiver())
          .arg(map.sources[map.sender_of_target[focus.target]].rank);
    case Stage::decode:
      return "Each target rank divides its stamps by the base, to learn which rank holds each of "
             "its cells, and where.";
    case Stage::all_gather:
      break;
  }
  return "The decoded stamps are all-gathered as routes, so every rank knows who sends which cell "
         "to whom. Still no weight has moved: the Sends view shows that.";
}

void draw_stepper(Scene& scene, QRectF& area, const StampFocus& focus) {
  static constexpr std::array names{"Align", "Stamp", "Gather", "Send", "Decode", "All-gather"};
  Ink& ink = scene.ink;
  const int now = std::max(0, static_cast<int>(std::ceil(focus.stages_done)) - 1);
  QRectF row = cut_top(area, 28);
  const double width = (row.width() + 6) / stage_count;
  for (int i = 0; i < stage_count; ++i) {
    const QRectF step = cut_left(row, width).adjusted(0, 0, -6, 0);
    const QColor color = i == now  ? theme().accent
                         : i < now ? theme().tint(theme().accent, 0.13)
                                   : theme().card;
    ink.box(step, color, 14);
    ink.text(step, QString("%1   %2").arg(i + 1).arg(names[i]),
             {12,
              i == now  ? text_on(color)
              : i < now ? theme().accent
                        : theme().muted,
              true, Qt::AlignHCenter});
    scene.spots.push_back(
        {step, names[i], {}, [&session = scene.session, i](QPointF) { session.set_stage(i + 1); }});
  }
  ink.paragraph(cut_top(area, 42), stage_caption(static_cast<Stage>(now), focus),
                {.size = 12, .align = Qt::AlignHCenter});
}

Index cells_along(const StampMap& map, int dim) {
  return dim >= 0 && dim < std::ssize(map.grid) ? map.grid[dim] : 1;
}

Index most_cells_along(const StampFocus& focus) {
  return std::max(cells_along(focus.stamps.map, focus.row_dim),
                  cells_along(focus.stamps.map, focus.column_dim));
}

/// Each step of zoom halves the cells along the longer axis. The window is the one with `anchor`.
std::array<Range, 2> window_of(const StampFocus& focus, const Coordinates& anchor, int zoom) {
  const StampMap& map = focus.stamps.map;
  const Coordinates at = unravel(focus.stamps.cell_at(anchor), map.grid);
  const Index span = ceil_div(most_cells_along(focus), Index{1} << zoom);
  const auto along = [&](int dim) -> Range {
    if (dim < 0) return {0, 1};
    if (cells_along(map, dim) <= span) return {0, focus.stamps.tensor().shape()[dim]};
    const Index first = std::min(at[dim] / span * span, map.grid[dim] - span);
    const Range window{map.cuts[dim][first], map.cuts[dim][first + span]};
    return window.empty() ? Range{0, focus.stamps.tensor().shape()[dim]} : window;
  };
  return {along(focus.row_dim), along(focus.column_dim)};
}

/// The grid, with the two dims that are drawn taken as 1.
Shape slices_of(const StampFocus& focus) {
  Shape slices = focus.stamps.map.grid;
  for (const int dim : {focus.row_dim, focus.column_dim}) {
    if (dim >= 0 && dim < std::ssize(slices)) slices[dim] = 1;
  }
  return slices;
}

}  // namespace

StampsView::StampsView(Session& session)
    : View(session), rows_(new QComboBox), columns_(new QComboBox), slice_(new QSpinBox) {
  add_control(rows_, "rows", "The dim drawn downwards");
  add_control(columns_, "columns", "The dim drawn across");
  add_control(slice_, "slice", "Which layer of cells to show of the other dims");
  slice_->setPrefix("slice ");

  add_button("−", "Zoom out (S, or the wheel)", [this] { zoom(-1); });
  add_button("+", "Zoom in on the selected cell (W, or the wheel)", [this] { zoom(1); });
  for (const auto& [box, other] : {std::pair{rows_, columns_}, {columns_, rows_}}) {
    connect(box, &QComboBox::activated, this, [this, other = other](int dim) {
      if (other->currentIndex() == dim) other->setCurrentIndex(dim == 0 ? 1 : 0);
      show_slice();
      update();
    });
  }
  connect(slice_, &QSpinBox::valueChanged, this, [this](int slice) { select_slice(slice); });
  session.watch(this, [this](Change change) {
    if (change == Change::stamps) show_stamps();
    if (change != Change::cursor) return;
    if (slice_->isVisible()) show_slice();
    const Coordinates& element = this->session().selection().element;
    if (std::exchange(selected_, element) != element) anchor_.clear();
  });
  show_stamps();
}

void StampsView::show_stamps() {
  page_shift_ = 0;
  zoom_ = 0;
  anchor_.clear();
  const auto& stamps = session().stamps();
  const int dims = stamps ? static_cast<int>(stamps->tensor().shape().size()) : 0;
  if (dims != rows_->count()) {
    rows_->clear();
    columns_->clear();
    std::vector<std::pair<Index, int>> finest;
    for (int dim = 0; dim < dims; ++dim) {
      rows_->addItem(QString("↓ dim %1").arg(dim));
      columns_->addItem(QString("→ dim %1").arg(dim));
      finest.emplace_back(dim < std::ssize(stamps->map.grid) ? -stamps->map.grid[dim] : -1, dim);
    }
    std::sort(finest.begin(), finest.end());
    if (dims > 1) rows_->setCurrentIndex(std::min(finest[0].second, finest[1].second));
    columns_->setCurrentIndex(dims > 1 ? std::max(finest[0].second, finest[1].second) : -1);
  }
  for (QWidget* control : std::array<QWidget*, 3>{rows_, columns_, slice_}) {
    control->setVisible(dims > 2);
  }
  show_slice();
}

void StampsView::show_slice() {
  if (!session().stamps()) return;
  const StampFocus shown = focus();
  const Shape slices = slices_of(shown);
  const Coordinates at = unravel(shown.cell, shown.stamps.map.grid);
  Index slice = 0;
  for (std::size_t dim = 0; dim < slices.size(); ++dim) {
    slice = slice * slices[dim] + at[dim] % slices[dim];
  }
  const QSignalBlocker quiet(slice_);
  slice_->setMaximum(static_cast<int>(volume(slices) - 1));
  slice_->setValue(static_cast<int>(slice));
}

void StampsView::select_slice(int slice) {
  const StampFocus shown = focus();
  const Shape slices = slices_of(shown);
  const Coordinates at = unravel(slice, slices);
  Coordinates element = shown.element;
  for (std::size_t dim = 0; dim < slices.size(); ++dim) {
    if (slices[dim] > 1) element[dim] = shown.stamps.map.cuts[dim][at[dim]];
  }
  session().select_element(element, session().selection().rank);
}

StampFocus StampsView::focus() const {
  const Stamps& stamps = *session().stamps();
  const Selection& selection = session().selection();
  const Layout& target = *stamps.tensor().target.layout;
  const auto point = [](const Coordinates& element) {
    Box box;
    for (const Index at : element) box.push_back({at, at + 1});
    return box;
  };
  Coordinates element = selection.element;
  if (element.size() != target.shape().size() ||
      !contains(whole_box(target.shape()), point(element))) {
    // With no cell selected: the selected rank's first, or else the last of the grid.
    const Shard* shard = target.shard_of(selection.rank);
    if (shard == nullptr) shard = stamps.tensor().source.layout->shard_of(selection.rank);
    element = first_element(shard != nullptr && !shard->tiles.empty()
                                ? shard->tiles.front().box
                                : stamps.box(stamps.map.cells() - 1));
  }
  const Box box = point(element);
  auto cell = std::find_if(target.cells().begin(), target.cells().end(),
                           [&](const Layout::Cell& c) { return contains(c.box, box); });
  if (cell == target.cells().end()) element = first_element((--cell)->box);  // no rank needs it
  StampFocus shown{stamps,
                   rows_->currentIndex(),
                   columns_->currentIndex(),
                   element,
                   stamps.cell_at(element),
                   stamps.target_index(holder_of(target, *cell, selection.rank)),
                   session().stage()};
  shown.window = window_of(shown, anchor_.size() == element.size() ? anchor_ : element, zoom_);
  return shown;
}

void StampsView::zoom(int by) {
  if (!session().stamps()) return;
  const int next = std::max(0, zoom_ + by);
  if (by < 0 || most_cells_along(focus()) > Index{1} << next) zoom_ = next;
  update();
}

void StampsView::step(int by) {
  if (!session().stamps()) return;
  const StampFocus shown = focus();
  const Index cells = shown.stamps.map.cells();
  Index cell = shown.cell;
  do {
    cell = (cell + by + cells) % cells;
  } while (volume(shown.stamps.box(cell)) == 0);
  const Route* route = shown.stamps.route_of(cell, session().selection().rank);
  const bool stays = route != nullptr && std::ranges::count(route->to, session().selection().rank,
                                                            &LocalCell::rank) > 0;
  session().select_element(first_element(shown.stamps.box(cell)), stays ? session().selection().rank
                                                                  : route != nullptr
                                                                      ? route->to.front().rank
                                                                      : -1);
}

void StampsView::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  if (key == Qt::Key_W || key == Qt::Key_S || key == Qt::Key_F) {
    zoom(key == Qt::Key_W ? 1 : key == Qt::Key_S ? -1 : -zoom_);
  } else if ((key == Qt::Key_Up || key == Qt::Key_Down) && session().stamps()) {
    const StampFocus shown = focus();
    const Shape& grid = shown.stamps.map.grid;
    const bool has_rows = cells_along(shown.stamps.map, shown.row_dim) > 1;
    const auto stride = static_cast<int>(has_rows ? row_major_strides(grid)[shown.row_dim] : 1);
    step(key == Qt::Key_Down ? stride : -stride);
  } else {
    View::keyPressEvent(event);
  }
}

void StampsView::wheelEvent(QWheelEvent* event) {
  // A touchpad sends many small turns, and a step of zoom takes a whole notch.
  turned_ += event->angleDelta().y();
  if (std::abs(turned_) < 120 || !session().stamps()) return;
  const QStringList name = name_at(event->position()).split(' ');
  if (QStringList{"source", "grid", "target"}.contains(name.front()))
    anchor_ = first_element(session().stamps()->box(name.back().toLongLong()));
  zoom(std::exchange(turned_, 0) > 0 ? 1 : -1);
}

void StampsView::draw(Scene& scene, QRectF area) {
  if (!session().stamps()) return draw_placeholder(scene.ink, area, session().stamps_problem());
  const StampFocus shown = focus();
  const Tensor& tensor = shown.stamps.tensor();
  const StampMap& map = shown.stamps.map;
  QString subtitle = qs(tensor.name) + "  ·  " + shape_text(tensor.shape());
  if (tensor.count > 1) subtitle += QString("  ·  %1 copies").arg(tensor.count);
  draw_heading(
      scene, area, qs(shown.stamps.scenario->name), subtitle,
      {{QString("%1 → %2").arg(map.sources.size()).arg(map.targets.size()), "ranks"},
       {count_text(map.cells(), {}), map.cells() == 1 ? "cell" : "cells"},
       {bytes_text(static_cast<double>(volume(tensor.shape())) * size_of(tensor.source.dtype)),
        "tensor"}});
  draw_stepper(scene, area, shown);
  QRectF cards = cut_bottom(area, std::clamp(area.height() * 0.26, 132.0, 200.0));
  cut_bottom(area, 12);
  draw_stamp_panels(scene, area, shown);
  draw_cell_card(scene, cut_left(cards, (cards.width() - 14) / 2), shown);
  cut_left(cards, 14);
  draw_route_table(scene, cards, shown, page_shift_);
}

}  // namespace restitch::gui
