#include <array>
#include <cmath>

#include "gui/model/words.hpp"
#include "gui/views/stamp_parts.hpp"
#include "restitch/base/text.hpp"

namespace restitch::gui {
namespace {

/// A row or column of the grid. Those thinner than two pixels are drawn as one, the first.
struct GridBand {
  Index index = 0;
  Range range;
};

Range range_on(const Box& box, int dim) { return dim < 0 ? Range{0, 1} : box[dim]; }

QString mesh_text(const Holding& holding) {
  const std::optional<Mesh>& mesh = holding.layout->mesh();
  if (!mesh) {
    return count_text(std::ssize(holding.layout->ranks()), "rank") + ", " +
           count_text(std::ssize(holding.layout->cells()), "tile");
  }
  QStringList placements;
  for (const Placement& placement : mesh->placements) placements << qs(to_string(placement));
  return "mesh " + shape_text(mesh->shape) + ":  " + placements.join(", ").remove("dim=");
}

/// The part of `area` that stands for `rows` and `columns`, where all of it stands for `whole`.
QRectF part_of(const QRectF& area, std::array<Range, 2> whole, Range rows, Range columns) {
  const double y = area.height() / whole[0].size();
  const double x = area.width() / whole[1].size();
  return {area.left() + (columns.begin - whole[1].begin) * x,
          area.top() + (rows.begin - whole[0].begin) * y, columns.size() * x, rows.size() * y};
}

class StampPanels {
 public:
  StampPanels(Scene& scene, const StampFocus& focus)
      : scene_(scene),
        ink_(scene.ink),
        focus_(focus),
        map_(focus.stamps.map),
        tensor_(focus.stamps.tensor()),
        whole_(focus.window) {}

  void draw(QRectF area) {
    const double width = (area.width() - 2 * 14) / 3;
    std::array<QRectF, 3> frames;
    for (int panel = 0; panel < 3; ++panel) {
      frames[panel] = draw_card(cut_left(area, width), panel);
      gutters_[panel] = cut_left(area, 14).center().x();
    }
    rows_ = bands(focus_.row_dim, whole_[0], frames[1].height());
    columns_ = bands(focus_.column_dim, whole_[1], frames[1].width());
    chips_.resize(rows_.size() * columns_.size());
    place_in_grid(frames[1]);
    draw_tiles(frames[2], Side::target);  // first, since it finds each chip's receiver
    draw_tiles(frames[0], Side::source);
    for (int panel = 0; panel < 3; ++panel) {
      for (const Chip& chip : chips_) draw_chip(chip, panel);
    }
    draw_selection();
    for (const int panel : {0, 2}) label_thin_tiles(scene_, frames[panel], thin_[panel]);
    for (int panel = 0; panel < 3; ++panel) add_spots(panel);
  }

 private:
  /// One cell of the grid, in each of the three panels.
  struct Chip {
    Index cell = 0;
    std::array<QRectF, 3> area;

    Rank receiver = 0;
    int view = 0;  // that the receiver gets
  };

  /// Until the routes are merged, source and grid show one replica's stamps.
  [[nodiscard]] bool merged() const { return focus_.done(Stage::all_gather) > 0.5; }

  [[nodiscard]] int view_of(const Chip& chip, int panel) const {
    return panel == 2 || merged() ? chip.view : map_.view_of_target[focus_.target];
  }

  /// Returns the room for the tensor.
  QRectF draw_card(QRectF area, int panel) {
    ink_.card(area);
    area.adjust(12, 8, -12, -6);
    const Holding& holding = panel == 0 ? tensor_.source : tensor_.target;
    if (panel != 1) {
      scene_.spots.push_back({.area = {area.topLeft(), QSizeF(area.width(), 36)},
                              .tip = [text = mesh_text(holding)](QPointF) { return text; }});
    }
    QRectF title = cut_top(area, 20);
    ink_.word(title, std::array{"Source", "Common grid", "Target"}[panel],
              {14, theme().text, true});
    const std::vector<Rank> ranks = holding.layout->ranks();
    ink_.text(title,
              panel == 1
                  ? QString("base %1").arg(map_.base)
                  : qs(name_of(holding.dtype)) + (ranks.size() == 1 ? " on rank " : " on ranks ") +
                        qs(format_ranks(ranks)),
              small_print(Qt::AlignRight));
    ink_.text(cut_top(area, 16),
              panel != 1 ? mesh_text(holding)
                         : shape_text(map_.grid) + (map_.cells() == 1 ? " cell, " : " cells, ") +
                               (map_.uniform ? "the lcm of both sides" : "cut at every boundary"),
              small_print());
    QRectF notes = cut_bottom(area, 40).adjusted(0, 8, 0, 0);
    if (panel != 1) {
      draw_layout_notes(ink_, notes, holding);
    } else {
      ink_.text(cut_top(notes, 16), axes_text(), small_print());
      if (map_.views.size() > 1) {
        ink_.text(notes,
                  merged() ? "Each stamp as its receiver decoded it"
                           : QString("Stamps as rank %1 receives them").arg(focus_.receiver()),
                  small_print());
      }
    }
    cut_top(area, 20);
    cut_left(area, Ink::width(QString::number(whole_[0].end), {.size = 10}) + 6);
    draw_ticks(area, panel);
    return area;
  }

  [[nodiscard]] QString axes_text() const {
    QStringList parts;
    if (focus_.row_dim >= 0) parts << QString("dim %1 down").arg(focus_.row_dim);
    if (focus_.column_dim >= 0) parts << QString("dim %1 across").arg(focus_.column_dim);
    for (int dim = 0; dim < std::ssize(focus_.element); ++dim) {
      if (dim == focus_.row_dim || dim == focus_.column_dim) continue;
      parts << QString("dim %1 at %2").arg(dim).arg(focus_.element[dim]);
    }
    return parts.join(", ");
  }

  [[nodiscard]] std::vector<Index> cuts(int dim, Range whole) const {
    if (dim < 0 || dim >= std::ssize(map_.cuts)) return {whole.begin, whole.end};
    const std::vector<Index>& all = map_.cuts[dim];
    return {std::ranges::lower_bound(all, whole.begin), std::ranges::upper_bound(all, whole.end)};
  }

  void draw_ticks(const QRectF& frame, int panel) {
    const Layout& layout = *(panel == 0 ? tensor_.source : tensor_.target).layout;
    for (const bool down : {true, false}) {
      const int dim = down ? focus_.row_dim : focus_.column_dim;
      if (dim < 0) continue;
      const Range whole = whole_[down ? 0 : 1];
      std::vector<Index> ticks =
          panel == 1 ? cuts(dim, whole) : std::vector{whole.begin, whole.end};
      if (panel != 1) {
        for (const Layout::Cell& cell : layout.cells()) ticks.push_back(cell.box[dim].begin);
        std::sort(ticks.begin(), ticks.end());
      }
      const Type type{10, theme().muted, false, down ? Qt::AlignRight : Qt::AlignHCenter};
      const double length = down ? frame.height() : frame.width();
      const double room = down ? 18 : 1.5 * Ink::width(QString::number(whole.end), type) + 6;
      double last = -room;
      for (const Index tick : ticks) {
        if (tick < whole.begin || tick > whole.end) continue;
        const double at = length * (tick - whole.begin) / whole.size();
        if (tick != whole.end && (at < last + room || at > length - room)) continue;
        last = at;
        const QString text = QString::number(tick);
        const double half = Ink::width(text, type) / 2;
        ink_.text(down ? QRectF(frame.left() - 104, frame.top() + at - 6, 100, 12)
                       : QRectF(frame.left() + std::min(at, length - half + 4) - 50,
                                frame.top() - 16, 100, 12),
                  text, type);
      }
    }
  }

  [[nodiscard]] std::vector<GridBand> bands(int dim, Range whole, double pixels) const {
    const std::vector<Index> edges = cuts(dim, whole);
    std::vector<GridBand> found;
    for (Index i = 0; i + 1 < std::ssize(edges); ++i) {
      const auto thin = [&](Range range) { return pixels * range.size() / whole.size() < 2; };
      const Range range{edges[i], edges[i + 1]};
      if (!found.empty() && thin(found.back().range) && thin(range)) {
        found.back().range.end = range.end;
      } else if (!range.empty()) {
        found.push_back({i, range});
      }
    }
    return found;
  }

  void place_in_grid(const QRectF& frame) {
    Coordinates element = focus_.element;
    auto chip = chips_.begin();
    for (const GridBand& row : rows_) {
      for (const GridBand& column : columns_) {
        if (focus_.row_dim >= 0) element[focus_.row_dim] = row.range.begin;
        if (focus_.column_dim >= 0) element[focus_.column_dim] = column.range.begin;
        chip->cell = focus_.stamps.cell_at(element);
        chip->area[1] = part_of(frame, whole_, row.range, column.range);
        ++chip;
      }
    }
  }

  [[nodiscard]] bool in_slice(const Box& box) const {
    for (int dim = 0; dim < std::ssize(box); ++dim) {
      const Index at = focus_.element[dim];
      const bool shown = dim == focus_.row_dim || dim == focus_.column_dim;
      if (!shown && !box[dim].contains({at, at + 1})) return false;
    }
    return true;
  }

  void draw_tiles(const QRectF& frame, Side side) {
    const Layout& layout = *tensor_.on(side).layout;
    const int panel = side == Side::source ? 0 : 2;
    const auto first_band = [](const std::vector<GridBand>& all, Index begin) {
      return std::partition_point(all.begin(), all.end(),
                                  [&](const GridBand& band) { return band.range.begin < begin; }) -
             all.begin();
    };
    for (const Layout::Cell& cell : layout.cells()) {
      if (!in_slice(cell.box)) continue;
      const std::array own{intersect(range_on(cell.box, focus_.row_dim), whole_[0]),
                           intersect(range_on(cell.box, focus_.column_dim), whole_[1])};
      if (own[0].empty() || own[1].empty()) continue;
      const Index top = first_band(rows_, own[0].begin);
      const Index bottom = first_band(rows_, own[0].end);
      const Index left = first_band(columns_, own[1].begin);
      const Index right = first_band(columns_, own[1].end);
      if (top == bottom || left == right) continue;
      const Chip& first = chips_[top * columns_.size() + left];
      const Rank rank = side == Side::target ? holder_of(layout, cell, focus_.receiver())
                                             : map_.origin(view_of(first, 0), first.cell).rank;
      const QRectF area = part_of(frame, whole_, own[0], own[1]);
      const QRectF inside = draw_tile(scene_, area, layout, cell, rank);
      if (is_thin(area, rank)) thin_[panel].push_back({area, rank});
      const int view =
          side == Side::target ? map_.view_of_target[focus_.stamps.target_index(rank)] : 0;
      for (Index row = top; row < bottom; ++row) {
        for (Index column = left; column < right; ++column) {
          Chip& chip = chips_[row * columns_.size() + column];
          chip.area[panel] = part_of(inside, own, rows_[row].range, columns_[column].range);

          if (side == Side::target) std::tie(chip.receiver, chip.view) = std::pair(rank, view);
        }
      }
    }
  }

  /// A layout file may leave cells that no rank holds or needs.
  [[nodiscard]] bool is_gap(const Chip& chip, int panel) const {
    return chip.area[0].isNull() || chip.area[panel].isNull();
  }

  void draw_chip(const Chip& chip, int panel) {
    if (is_gap(chip, panel)) return;
    const auto padded = [&](int of) {
      const QRectF& area = chip.area[of];
      const double size = std::min(area.width(), area.height());
      return inset(area, size > 24 ? 1.5 : size > 5 ? 0.5 : 0);
    };
    QRectF area = padded(panel);
    const bool tiny = std::min(area.width(), area.height()) < 7;
    const double radius = area.height() > 24 && area.width() > 24 ? 5 : 2;
    const double arrived = panel == 0 ? 1 : focus_.done(panel == 1 ? Stage::gather : Stage::send);
    if (arrived < 1) {
      const QColor faint =
          with_alpha(theme().muted, focus_.done(Stage::align) * (tiny ? 0.2 : 0.7));
      tiny ? ink_.fill(area, faint) : ink_.frame(area, QPen(faint, 1, Qt::DashLine), radius);
      if (panel == 1 && !tiny) {
        ink_.label(area, qs(coordinates_text(unravel(chip.cell, map_.grid))),
                   {12, faint, false, Qt::AlignHCenter});
      }
      if (arrived == 0) return;
      const double eased = arrived * arrived * (3 - 2 * arrived);
      const QRectF from = padded(panel - 1);
      area = {from.topLeft() + (area.topLeft() - from.topLeft()) * eased,
              from.size() + (area.size() - from.size()) * eased};
      if (!tiny) ink_.frame(area, QPen(theme().paper, 3), radius);
    }
    const LocalCell origin = map_.origin(view_of(chip, panel), chip.cell);
    const QColor color = rank_color(origin.rank);
    if (tiny) return ink_.fill(area, color);
    ink_.box(area, color, radius);
    if (panel == 0 && tensor_.source.layout->reduction().contributors > 1) {
      ink_.hatch(area, with_alpha(Qt::white, 0.3), 8);
    }
    if (focus_.done(Stage::stamp) == 0) return;
    QString note;
    if (panel == 0) note = qs(coordinates_text(origin.at));
    if (panel == 1 && merged()) note = QString("%1 → %2").arg(origin.rank).arg(chip.receiver);
    if (panel == 2 && focus_.done(Stage::decode) > 0.5) {
      note = QString("from %1 %2").arg(origin.rank).arg(qs(coordinates_text(origin.at)));
    }
    draw_stamp(area, qs(map_.stamp(origin)), note,
               with_alpha(text_on(color), focus_.done(Stage::stamp)));
  }

  void draw_stamp(QRectF area, const QString& stamp, const QString& note, const QColor& color) {
    const double fitting = std::min(area.height() * 0.42, 1.25 * area.width() / stamp.size());
    const Type type{std::clamp(static_cast<int>(fitting), 10, 21), color, true, Qt::AlignHCenter};
    const Type small{10, with_alpha(color, color.alphaF() * 0.9), false, Qt::AlignHCenter};
    if (!note.isEmpty() && area.height() > type.size + 18 &&
        Ink::width(note, small) < area.width() - 4) {
      ink_.text(area.translated(0, type.size / 2.0 + 2), note, small);
      area.translate(0, -6);
    }
    ink_.label(inset(area, 1), stamp, type);
  }

  void draw_selection() {
    const auto chip = std::find_if(chips_.rbegin(), chips_.rend(),
                                   [&](const Chip& c) { return c.cell <= focus_.cell; });
    const auto in_sight = [&](int dim, Range window) {
      return dim < 0 || window.contains({focus_.element[dim], focus_.element[dim] + 1});
    };
    if (chip == chips_.rend() || !in_sight(focus_.row_dim, whole_[0]) ||
        !in_sight(focus_.column_dim, whole_[1]))
      return;
    const int reached = focus_.done(Stage::send) == 1 ? 2 : focus_.done(Stage::gather) == 1 ? 1 : 0;
    for (int panel = 0; panel < 3; ++panel) {
      const QRectF& area = chip->area[panel];
      if (area.isNull()) continue;
      ink_.frame(area, QPen(theme().paper, 5), 5);
      ink_.frame(area.adjusted(-1, -1, 1, 1), QPen(theme().text, 2.2), 6);
      if (panel == 0 || panel > reached) continue;
      const QPointF at(gutters_[panel - 1], area.center().y());
      ink_.dot(at, 11, theme().text);
      ink_.line(at - QPointF(5, 0), at, QPen(theme().paper, 2));
      ink_.head(at, at + QPointF(6, 0), 7, theme().paper);
    }
  }

  void add_spots(int panel) {
    const std::shared_ptr<const Stamps> stamps = scene_.session.stamps();

    for (const Chip& chip : chips_) {
      if (is_gap(chip, panel)) continue;
      const auto tip = [stamps, cell = chip.cell, view = view_of(chip, panel),
                        receiver = chip.receiver, needed = !is_gap(chip, 2)](QPointF) {
        const LocalCell origin = stamps->map.origin(view, cell);
        return QString("Cell %1, elements %2\nStamp %3, by rank %4\nNeeded by %5")
            .arg(qs(coordinates_text(unravel(cell, stamps->map.grid))),
                 qs(to_string(stamps->box(cell))), qs(stamps->map.stamp(origin)))
            .arg(origin.rank)
            .arg(needed ? QString("rank %1").arg(receiver) : "no rank");
      };
      const auto click = [&session = scene_.session, stamps, cell = chip.cell,
                          rank = chip.receiver](QPointF) {
        session.select_element(first_element(stamps->box(cell)), rank);
      };
      const char* name = std::array{"source", "grid", "target"}[panel];
      scene_.spots.push_back(
          {chip.area[panel], QString("%1 %2").arg(name).arg(chip.cell), tip, click});
    }
  }

  Scene& scene_;
  Ink& ink_;
  const StampFocus& focus_;
  const StampMap& map_;
  const Tensor& tensor_;
  std::array<Range, 2> whole_;       // rows and columns
  std::array<double, 3> gutters_{};  // the x after each panel
  std::vector<GridBand> rows_, columns_;
  std::array<std::vector<ThinTile>, 3> thin_;  // by panel
  std::vector<Chip> chips_;                    // row-major
};

}  // namespace

void draw_stamp_panels(Scene& scene, QRectF area, const StampFocus& focus) {
  StampPanels(scene, focus).draw(area);
}

}  // namespace restitch::gui
