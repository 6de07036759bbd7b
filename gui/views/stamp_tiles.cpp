#include "gui/model/words.hpp"
#include "gui/views/stamp_parts.hpp"
#include "restitch/base/text.hpp"

namespace restitch::gui {
namespace {

Index padding_of(const Shard& shard) {
  Index elements = 0;
  for (const Range& range : shard.padding) elements += range.size();
  return elements;
}

Index tile_elements(const Shard& shard) {
  Index elements = 0;
  for (const Tile& tile : shard.tiles) elements += volume(tile.box);
  return elements;
}

bool is_fused(const Shard& shard) {
  return !shard.tiles.empty() && shard.buffer_elements > tile_elements(shard) + padding_of(shard);
}

/// Each holder in its colour where there is room, or else the first and how many more.
void draw_holders(Scene& scene, QRectF band, const std::vector<Rank>& ranks, double radius) {
  const Type plain{10, {}, true, Qt::AlignHCenter};
  const double each =
      Ink::width(QString::number(*std::max_element(ranks.begin(), ranks.end())), plain) + 4;
  const double word = Ink::width("rank ", plain) + 2;
  const bool all = ranks.size() <= 8 && word + ranks.size() * each <= band.width();
  const std::size_t count = all ? ranks.size() : 1;
  const double width = (band.width() - word) / count;
  for (std::size_t i = 0; i < count; ++i) {
    const Rank rank = ranks[i];
    const QRectF part =
        cut_left(band, width + (i == 0 ? word : 0)).adjusted(0, 0, i + 1 < count ? -1 : 0, 0);
    scene.ink.box(part, rank_color(rank), radius);
    const Type type{part.height() < 11 ? 8 : 10, text_on(rank_color(rank)), true, Qt::AlignHCenter};
    const QString number = QString::number(rank);
    const QString more = count < ranks.size() ? QString(" +%1").arg(ranks.size() - 1) : "";
    for (const QString& text : {QString("rank " + number + more), QString(number + more), number}) {
      if (i > 0 && text != number) continue;
      if (scene.ink.label(part.adjusted(1, 0, -1, 0), text, type)) break;
    }
    const auto tip = [ranks](QPointF) {
      std::vector<Rank> sorted = ranks;
      std::sort(sorted.begin(), sorted.end());
      return "Held by rank " + qs(format_ranks(sorted)).left(200);
    };
    scene.spots.push_back(
        {part, {}, tip, [&session = scene.session, rank](QPointF) { session.select_rank(rank); }});
  }
}

}  // namespace

bool is_thin(const QRectF& tile, Rank rank) {
  return tile.height() < 11 || tile.width() < 7 * QString::number(rank).size() + 5;
}

void label_thin_tiles(Scene& scene, const QRectF& frame, const std::vector<ThinTile>& tiles) {
  std::vector<QRectF> taken;
  for (const auto& [area, rank] : tiles) {
    const QString text = QString::number(rank);
    const Type type{9, text_on(rank_color(rank)), true, Qt::AlignHCenter};
    const QSizeF size(Ink::width(text, type) + 4, 11);
    const bool wide = area.width() > area.height();
    const QPointF step = wide ? QPointF(size.width() + 1, 0) : QPointF(0, size.height() + 1);
    QRectF patch({wide ? area.left() : area.center().x() - size.width() / 2,
                  wide ? area.center().y() - size.height() / 2 : area.top()},
                 size);
    for (int line = 0; line < 4 && area.intersects(patch); ++line, patch.translate(step)) {
      if (!frame.adjusted(-10, -6, 10, 6).contains(patch) ||
          std::ranges::any_of(taken, [&](const QRectF& other) { return other.intersects(patch); }))
        continue;
      taken.push_back(patch);
      scene.ink.box(patch.adjusted(-0.7, -0.7, 0.7, 0.7), theme().paper, 3);
      scene.ink.box(patch, rank_color(rank), 3);
      scene.ink.text(patch, text, type);
      scene.spots.push_back({patch, "label " + text});
      break;
    }
  }
}

QRectF draw_tile(Scene& scene, QRectF area, const Layout& layout, const Layout::Cell& cell,
                 Rank shown) {
  Ink& ink = scene.ink;
  const QColor color = rank_color(shown);
  const double size = std::min(area.width(), area.height());
  const bool flat = area.height() < std::min(60.0, area.width() / 2);
  if (size < 9 || is_thin(area, shown)) {
    // Too thin for a frame: its holder shows as a mark on the edge.
    const double mark = std::min(11.0, std::max(area.width(), area.height()) / 3);
    const double gap = mark > 6 ? 3 : 0;
    const bool wide = area.height() < area.width();
    if (size >= 5) area.adjust(0, 0, wide ? 0 : -1, wide ? -1 : 0);
    ink.fill(wide ? cut_left(area, mark).adjusted(0, 0, -gap, 0)
                  : cut_top(area, mark).adjusted(0, 0, 0, -gap),
             color);
    return area;
  }
  const Shard& shard = *layout.shard_of(shown);
  std::vector<Rank> ranks = ranks_of(layout, cell);
  std::stable_partition(ranks.begin(), ranks.end(), [&](Rank rank) { return rank == shown; });
  const double margin = size >= 40 ? 3 : size >= 20 ? 1.5 : 0.5;
  const double radius = 2 * margin + 1;
  area = inset(area, margin);
  if (std::ssize(ranks) > layout.reduction().contributors && size >= 40) {
    area.adjust(0, 0, -3, -3);
    ink.box(area.translated(4, 4), rank_color(ranks[1]), radius);
    ink.box(area.adjusted(0, 0, 2, 2), theme().card, radius);
  }
  ink.box(area, theme().paper, radius);
  if (size >= 20 || is_fused(shard)) {
    ink.frame(area, QPen(color, size >= 40 ? 2 : 1, is_fused(shard) ? Qt::DashLine : Qt::SolidLine),
              radius);
  }

  const double name =
      Ink::width(QString::number(std::max(shown, layout.shards().back().ranks.back())),
                 {.size = 10, .bold = true}) +
      10;
  draw_holders(scene,
               flat
                   ? cut_left(area, std::min(area.width() / 3, name + (ranks.size() > 1 ? 52 : 26)))
                   : cut_top(area, std::min(17.0, area.height() / 3)),
               ranks, std::min(5.0, radius));
  area = size >= 20 ? inset(area, margin) : area.adjusted(flat ? 2 : 0, flat ? 0 : 2, 0, 0);
  if (!shard.padding.empty())
    ink.hatch(cut_bottom(area, std::min(9.0, area.height() / 3)), theme().text, 4);
  return area;
}

void draw_layout_notes(Ink& ink, QRectF area, const Holding& holding) {
  const Layout& layout = *holding.layout;
  std::vector<Rank> empty;
  Index least = std::numeric_limits<Index>::max();
  Index most = 0;
  Index padding = 0;
  Index copies = 0;
  std::string fused;
  for (const Shard& shard : layout.shards()) {
    padding = std::max(padding, padding_of(shard));
    if (is_fused(shard)) fused = holding.buffer_prefix + shard.buffer_suffix;
    if (shard.tiles.empty()) {
      empty.insert(empty.end(), shard.ranks.begin(), shard.ranks.end());
    } else {
      least = std::min(least, tile_elements(shard));
      most = std::max(most, tile_elements(shard));
    }
  }
  for (const Layout::TileRef& tile : layout.cells().front().tiles) {
    copies += std::ssize(layout.shards()[tile.shard].ranks);
  }
  const Reduction& reduction = layout.reduction();
  copies /= reduction.contributors;
  std::sort(empty.begin(), empty.end());

  QRectF row = cut_top(area, 16);
  const QColor grey = theme().muted;
  const auto note = [&](const QString& text, Qt::PenStyle style,
                        const std::function<void(const QRectF&)>& mark) {
    if (Ink::width(text, small_print()) + 18 > row.width() && row.left() > area.left()) {
      if (area.height() < 8) return;
      row = cut_top(area, 16);
    }
    const QRectF sign = cut_left(row, 18).adjusted(1, 3.5, -5, -3.5);
    if (mark) mark(sign);
    ink.frame(sign, QPen(grey, 1, style), 2);
    ink.word(row, text, small_print());
    cut_left(row, 4);
  };
  if (reduction.contributors > 1) {
    note(QString("Partial: %1 of %2")
             .arg(reduction.divisor > 1 ? "avg" : qs(name_of(reduction.op)))
             .arg(reduction.contributors),
         Qt::SolidLine, [&](const QRectF& sign) { ink.hatch(sign, grey, 4); });
  }
  if (copies > 1) {
    note(QString("%1 replicas").arg(copies), Qt::SolidLine, [&](const QRectF& sign) {
      ink.box(sign.translated(2.5, 2.5), grey, 2);
      ink.box(sign, theme().card, 2);
    });
  }
  if (!empty.empty()) note("empty: rank " + qs(format_ranks(empty)), Qt::DotLine, {});
  if (padding > 0) {
    note("padded by " + count_text(padding, "element"), Qt::SolidLine,
         [&](const QRectF& sign) { ink.hatch(sign.adjusted(0, 5, 0, 0), theme().text, 3); });
  }
  if (!fused.empty())
    note("fused in " + qs(fused).remove(".weight").section('.', -1), Qt::DashLine, {});
  if (least < most) {
    note("uneven by " + count_text(most - least, "element"), Qt::SolidLine,
         [&](const QRectF& sign) { ink.box(sign.adjusted(8, 0, 0, 0), grey); });
  }
}

}  // namespace restitch::gui
