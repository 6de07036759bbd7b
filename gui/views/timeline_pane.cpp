#include "gui/views/timeline_pane.hpp"

#include <array>

#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

constexpr double least_row_scale = 0.74;

QString link_label(const Run& run, LinkId id) {
  for (const SiteTraffic& used : run.site_traffic()) {
    if (used.link == id) return qs(used.name);
  }
  const Link& link = run.job().topology.links()[id];
  static constexpr std::array kinds{"NVLink", "NIC", "uplink", "link", "PCIe"};
  return kinds[static_cast<int>(link.kind)] +
         QString(link.direction == Direction::out ? " out" : " in");
}

bool is_summary(const Track& track) { return track.kind < Track::Kind::group || track.owner < 0; }

}  // namespace

void TimelinePane::show(const RunPtr& run, const RunPtr& rival) {
  rival_ = rival;
  if (std::exchange(run_, run) != run) {
    outline_ = {};
    trail_ = nullptr;
    scroll_ = 0;
    scroll_to_ = -1;
    fresh_ = true;
    bottleneck_ = run ? run->bottleneck_rank() : -1;
  }
  if (run) relist();
}

void TimelinePane::follow(const TrailPtr& trail) {
  if (std::exchange(trail_, trail) == trail || !run_) return;
  outline_ = {};
  scroll_ = 0;
  scroll_to_ = -1;
  fresh_ = true;
  relist();
}

void TimelinePane::relist() {
  tracks_ = list_tracks(*run_, outline_, rival_.get());
  // A trail needs the room of the whole cluster's charts.
  std::erase_if(tracks_, [&](const Track& track) {
    return trail_ && (track.kind == Track::Kind::network || track.kind == Track::Kind::nvlink);
  });
}

double TimelinePane::total_height() const {
  double total = 0;
  for (const Track& track : tracks_) total += track.height;
  return total;
}

void TimelinePane::open_what_fits(double height) {
  const auto try_opening = [&](const std::function<void()>& open) {
    const Outline before = outline_;
    open();
    relist();
    if (total_height() * least_row_scale > height) outline_ = before;
    relist();
  };
  if (trail_) {
    try_opening([&] { outline_.only.insert(trail_->ranks.begin(), trail_->ranks.end()); });
    if (!outline_.only.empty()) return;
    try_opening([&] {
      for (int i = 0; i < std::ssize(run_->groups); ++i) {
        const std::vector<Rank>& ranks = run_->groups[i].ranks;
        if (std::ranges::find_first_of(ranks, trail_->ranks) != ranks.end())
          outline_.open.emplace(Track::Kind::group, i);
      }
    });
    if (!run_->groups.empty()) return;
  }
  const Rank notable = notable_rank(*run_);
  if (!run_->groups.empty()) {
    return try_opening([&] { outline_.open.emplace(Track::Kind::gpu, notable); });
  }
  if (!trail_) try_opening([&] { outline_.reveal(*run_, notable); });
  // Targets tell most, and they come last.
  for (int i = static_cast<int>(run_->nodes.size()) - 1; i >= 0; --i) {
    try_opening([&] { outline_.open.emplace(Track::Kind::node, i); });
  }
}

void TimelinePane::reveal(Rank rank) {
  if (!run_ || rank < 0 || rank >= std::ssize(run_->ranks)) return;
  outline_.reveal(*run_, rank);
  scroll_to_ = rank;
  relist();
}

void TimelinePane::open_all(bool open) {
  if (!run_) return;
  outline_ = {};
  fresh_ = false;
  for (int i = 0; open && i < std::ssize(run_->nodes); ++i) {
    outline_.open.emplace(Track::Kind::group, i / run_->group_size);
    outline_.open.emplace(Track::Kind::node, i);
  }
  relist();
}

void TimelinePane::draw(Scene& scene, const QRectF& area, const TimeAxis& axis) {
  area_ = area;
  if (!run_) return;
  Ink& ink = scene.ink;
  if (std::exchange(fresh_, false)) open_what_fits(area.height());
  const double total = total_height();
  // Few rows grow to use the room, and a few too many shrink to fit it.
  const double fitting = area.height() / total;
  const double scale = fitting < least_row_scale ? 0.8 : std::min(fitting, 1.8);
  QRectF rest = area;
  std::vector<QRectF> rank_rows(trail_ ? run_->ranks.size() : 0);
  const auto draw_row = [&](const Track& track, double height) {
    const QRectF row = cut_top(rest, height);
    const bool heads = track.kind == Track::Kind::node || track.kind == Track::Kind::group;
    const Selection& selection = scene.session.selection();
    const bool selected =
        track.kind >= Track::Kind::gpu && track.owner >= 0 && track.owner == selection.rank;
    if (heads || selected)
      ink.fill(row, selected ? theme().tint(theme().accent, 0.08) : theme().card);
    ink.fill({row.left(), row.top(), row.width(), 1}, theme().tint(theme().line, heads ? 1 : 0.45));
    draw_label(scene, {row.left(), row.top(), axis.left - row.left() - 6, height}, track);
    draw_track(scene, {axis.left, row.top() + 1, axis.width, height - 1}, axis, run_, track,
               outline_.is_open(track));
    if (track.kind == Track::Kind::link && track.part == selection.link &&
        run_ == scene.session.run())
      ink.frame(row, QPen(theme().accent, 2), 3);
    if (trail_) stand_for(track, row, rank_rows);
  };
  auto track = tracks_.begin();
  for (; track != tracks_.end() && is_summary(*track); ++track) {
    if (track->height * scale <= rest.height() + 0.5) draw_row(*track, track->height * scale);
  }

  const QRectF window = rest;
  const double length = total * scale - (window.top() - area.top());
  if (const Rank rank = std::exchange(scroll_to_, -1); rank >= 0) {
    double top = 0;
    double last_node = 0;
    double node_top = 0;
    double bottom = 0;
    for (auto at = track; at != tracks_.end(); ++at) {
      if (at->kind == Track::Kind::node) last_node = top;
      top += at->height * scale;
      if (at->kind >= Track::Kind::gpu && at->owner == rank)
        std::tie(node_top, bottom) = std::pair(last_node, top);
    }
    if (node_top < scroll_ || bottom > scroll_ + window.height()) {
      scroll_ = std::max(node_top, bottom + 40 - window.height());
    }
  }
  scroll_ = std::clamp(scroll_, 0.0, std::max(0.0, length - window.height()));
  // Only whole rows are drawn, so nothing needs clipping.
  for (double skipped = 0; track != tracks_.end() && skipped < scroll_ - 0.5; ++track) {
    if (trail_) stand_for(*track, {window.topLeft(), window.topRight()}, rank_rows);
    skipped += track->height * scale;
  }
  for (; track != tracks_.end() && track->height * scale <= rest.height() + 0.5; ++track) {
    draw_row(*track, track->height * scale);
  }
  if (trail_) {
    for (QRectF& row : rank_rows) {
      if (row.isNull()) row = {window.bottomLeft(), window.bottomRight()};
    }
    draw_trail(scene, {axis.left, window.top(), axis.width, rest.top() - window.top()}, axis, *run_,
               *trail_, rank_rows);
  }
  if (length > window.height() + 1 && window.height() > 20) {
    const double size = std::max(18.0, window.height() * window.height() / length);
    const double travel = (window.height() - size) / (length - window.height());
    ink.box({window.right() + 6, window.top() + scroll_ * travel, 5, size}, theme().line, 3);
    scene.spots.push_back({.area = {window.right() + 1, window.top(), 18, window.height()},
                           .click = [=, this](QPointF point) {
                             scroll_ = (point.y() - window.top() - size / 2) / travel;
                           }});
  }
}

void TimelinePane::stand_for(const Track& track, const QRectF& row,
                             std::vector<QRectF>& rank_rows) const {
  if (track.kind == Track::Kind::gpu) rank_rows[track.owner] = row;
  if (track.kind != Track::Kind::group && track.kind != Track::Kind::node) return;
  for (const Rank rank :
       (track.kind == Track::Kind::group ? run_->groups : run_->nodes)[track.owner].ranks)
    rank_rows[rank] = row;
}

void TimelinePane::draw_label(Scene& scene, QRectF row, const Track& track) {
  Ink& ink = scene.ink;
  const Run& run = *run_;
  const auto foldable = [&](const QString& name, double indent) {
    const Rank rank = track.kind == Track::Kind::gpu ? track.owner : -1;
    scene.spots.push_back({row, name, {}, [this, track, rank, &session = scene.session](QPointF) {
                             outline_.toggle(track);
                             relist();
                             if (rank >= 0) session.select_rank(rank);
                           }});
    cut_left(row, indent);
    const QPointF centre = cut_left(row, 16).center();
    const QPointF way = outline_.is_open(track) ? QPointF(0, 3) : QPointF(3, 0);
    ink.head(centre - way, centre + way, 6, theme().muted);
  };
  const auto flag_if = [&](bool bottleneck) {
    const Type type{10, theme().danger, true, Qt::AlignRight};
    if (!bottleneck) return;
    if (!ink.label(row, "bottleneck", type)) ink.label(row, "!", type);
    if (run_ != scene.session.run()) return;
    scene.spots.push_back({row, "bottleneck flag", {}, [&session = scene.session](QPointF) {
                             session.select_bottleneck();
                           }});
  };
  const Type heading{.size = 11, .bold = true};
  const Type figure{10, theme().muted, false, Qt::AlignRight};
  switch (track.kind) {
    case Track::Kind::critical:
      return ink.word(row, "Critical path", heading);
    case Track::Kind::network:
    case Track::Kind::nvlink: {
      const bool network = track.kind == Track::Kind::network;
      ink.word(row, network ? "Network" : "NVLink", heading);
      ink.label(row, "peak " + rate_text((network ? run.network : run.nvlink).peak()), figure);
      return;
    }
    case Track::Kind::group:
    case Track::Kind::node: {
      const bool group = track.kind == Track::Kind::group;
      const NodeActivity& node = (group ? run.groups : run.nodes)[track.owner];
      const QString name = nodes_text(run, node);
      foldable(name, group || run.groups.empty() ? 0 : 5);
      ink.word(row, name, heading);
      if (!outline_.is_open(track) && bottleneck_ >= node.ranks.front() &&
          bottleneck_ <= node.ranks.back()) {
        return flag_if(true);
      }
      const QString ranks = QString("%1–%2").arg(node.ranks.front()).arg(node.ranks.back());
      const Cluster* pool = run.pool_of(node.node);
      const bool pooled =
          pool != nullptr && pool == run.pool_of(run.job().topology.node_of(node.ranks.back()));
      if (pooled && ink.label(row, group ? qs(pool->name) : qs(pool->name) + ", " + ranks, figure))
        return;
      if (!group) ink.label(row, ranks, figure);
      return;
    }
    case Track::Kind::gpu: {
      const QString name = QString("rank %1").arg(track.owner);
      foldable(name, 10);
      ink.pill(row, name, rank_color(track.owner), row.height() < 18 ? 9 : 10);
      return flag_if(track.owner == bottleneck_ && !outline_.is_open(track));
    }
    case Track::Kind::lane:
      cut_left(row, 30);
      return ink.word(row, qs(name_of(static_cast<Lane>(track.part))) + " lane", {.size = 11});
    case Track::Kind::link:
      cut_left(row, track.owner < 0 ? 0 : 30);
      ink.word(row, link_label(run, track.part), small_print());
      return flag_if(track.part == run.bottleneck);
    case Track::Kind::memory:
      cut_left(row, 30);
      return ink.word(row, "extra memory", small_print());
  }
}

}  // namespace restitch::gui
