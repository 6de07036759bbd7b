#include <cmath>

#include "gui/model/words.hpp"
#include "gui/views/timeline_pane.hpp"

namespace restitch::gui {
namespace {

/// The first bar from `first` on that ends after `time`. It gallops, as that bar is usually near.
Strip::const_iterator bar_after(Strip::const_iterator first, Strip::const_iterator last,
                                double time) {
  Index step = 1;
  for (; step < last - first && first[step].end <= time; step *= 2) first += step;
  return std::partition_point(first, first + std::min(step, last - first),
                              [&](const Bar& bar) { return bar.end <= time; });
}

class TrackPainter {
 public:
  TrackPainter(Scene& scene, const TimeAxis& axis, const RunPtr& run)
      : scene_(scene), ink_(scene.ink), axis_(axis), owner_(run), run_(*run) {
    if (run == scene.session.run()) selected_ = scene.session.selection().operation;
  }

  void draw(QRectF row, const Track& track, bool open) {
    switch (track.kind) {
      case Track::Kind::critical:
        return draw_strip(row.adjusted(0, 3, 0, -3), run_.critical, true);
      case Track::Kind::network:
        return draw_rate(row, run_.network, track.full, theme().outbound, "Network");
      case Track::Kind::nvlink:
        return draw_rate(row, run_.nvlink, track.full, theme().nvlink, "NVLink");
      case Track::Kind::group:
        return draw_node(row.adjusted(0, 2, 0, -2), run_.groups[track.owner]);
      case Track::Kind::node:
        return draw_node(row.adjusted(0, 2, 0, -2), run_.nodes[track.owner]);
      case Track::Kind::gpu:
        if (!open) draw_lanes(row.adjusted(0, 1, 0, -1), run_.ranks[track.owner]);
        return;
      case Track::Kind::lane:
        return draw_lane(row.adjusted(0, 2, 0, -1), run_.ranks[track.owner].lanes[track.part]);
      case Track::Kind::link: {
        const Link& link = run_.job().topology.links()[track.part];
        const Curve& curve = run_.links[track.part];
        return draw_rate(row, curve, run_.full_rate(curve, link.bandwidth),
                         link.kind == Link::Kind::nvlink    ? theme().nvlink
                         : link.direction == Direction::out ? theme().outbound
                                                            : theme().inbound,
                         qs(run_.job().topology.describe(track.part)));
      }
      case Track::Kind::memory:
        return draw_memory(row, run_.ranks[track.owner]);
    }
  }

 private:
  /// Calls `visit(left, right, height)` for each run of pixel columns in which the curve's mean, as
  /// a share of `full`, rounds to the same one of `steps` heights above 0.
  template <class Visit>
  void each_column(const Curve& curve, double full, int steps, int pitch, Visit visit) const {
    if (curve.empty()) return;
    const int right = qRound(axis_.right());
    int begin = qRound(axis_.left);
    int height = 0;
    double time = axis_.time(begin);
    double area = curve.area(time);
    for (int x = begin; x < right; x += pitch) {
      const double next_time = axis_.time(x + pitch);
      const double next_area = curve.area(next_time);
      const double share = (next_area - area) / (next_time - time) / full;
      const int now = share < 1e-4 ? 0 : std::max(1, qRound(std::min(1.0, share) * steps));
      std::tie(time, area) = std::pair(next_time, next_area);
      if (now == height) continue;
      if (height > 0) visit(begin, x, height);
      std::tie(begin, height) = std::pair(x, now);
    }
    if (height > 0) visit(begin, right, height);
  }

  void draw_chart(const QRectF& row, const Curve& curve, double full, const QColor& color) {
    const int bottom = qRound(row.bottom());
    const QColor body = theme().tint(color, 0.38);
    each_column(curve, full, qRound(row.height()) - 3, 1, [&](int left, int right, int height) {
      ink_.fill(QRectF(left, bottom - height, right - left, height), body);
      ink_.fill(QRectF(left, bottom - height, right - left, 1), color);
    });
  }

  void draw_rate(const QRectF& row, const Curve& curve, double full, const QColor& color,
                 const QString& name) {
    draw_chart(row, curve, full, color);
    scene_.spots.push_back({.area = row, .tip = [&curve, name, full, axis = axis_](QPointF point) {
                              return name + ": " + rate_text(curve.level(axis.time(point.x()))) +
                                     " of " + rate_text(full);
                            }});
  }

  void draw_node(QRectF row, const NodeActivity& node) {
    scene_.spots.push_back({.area = row, .tip = [&run = run_, &node, axis = axis_](QPointF point) {
                              const double time = axis.time(point.x());
                              return QString("%1\nNICs out: %2\nNICs in: %3\nNVLink: %4")
                                  .arg(nodes_text(run, node))
                                  .arg(rate_text(node.out.level(time)),
                                       rate_text(node.in.level(time)),
                                       rate_text(node.nvlink.level(time)));
                            }});
    int idle = 0;
    for (const Curve* curve : {&node.out, &node.in, &node.nvlink}) idle += curve->empty() ? 1 : 0;
    const double height = row.height() / std::max(1, 3 - idle);
    const auto band = [&](const Curve& curve, double nominal, const QColor& color) {
      if (curve.empty()) return;
      constexpr int shades = 12;
      const QRectF strip = cut_top(row, height);
      each_column(curve, run_.full_rate(curve, nominal), shades, 2,
                  [&](double left, double right, double shade) {
                    ink_.fill({left, strip.top(), right - left, height},
                              theme().tint(color, 0.15 + 0.85 * shade / shades));
                  });
    };
    band(node.out, node.nic_bandwidth, theme().outbound);
    band(node.in, node.nic_bandwidth, theme().inbound);
    band(node.nvlink, node.nvlink_bandwidth, theme().nvlink);
  }

  void draw_memory(const QRectF& row, const RankActivity& activity) {
    const std::optional<Index> cap = run_.job().options().extra_memory;
    const Type note{10, theme().muted, false, Qt::AlignRight};
    if (activity.set_aside == 0) {
      ink_.text(row, cap ? "none, of a cap of " + bytes_text(*cap) : "none", {10, theme().muted});
      return;
    }
    const double full = 1.1 * std::max(activity.set_aside, cap.value_or(0));
    draw_chart(row, activity.memory, full, theme().local);
    QRectF labels = row;
    const auto level = [&](Index bytes, const QString& name, const QColor& color) {
      const double y = row.bottom() - (row.height() - 3) * bytes / full;
      ink_.line({row.left(), y}, {row.right(), y}, QPen(color, 1, Qt::DashLine));
      const QString text = name + bytes_text(bytes);
      QRectF patch = cut_right(labels, Ink::width(text, note) + 10);
      patch = {patch.left(), std::min(y + 1, row.bottom() - 13), patch.width(), 13};
      ink_.box(patch, with_alpha(theme().paper, 0.85), 3);
      ink_.text(patch, text, {10, color, false, Qt::AlignHCenter});
    };
    if (cap) level(*cap, "cap ", theme().danger);
    level(activity.set_aside, "set aside ", theme().muted);
    scene_.spots.push_back({.area = row, .tip = [&activity, axis = axis_](QPointF point) {
                              return bytes_text(activity.memory.level(axis.time(point.x()))) +
                                     " live, of " + bytes_text(activity.set_aside) + " set aside";
                            }});
  }

  /// A closed rank: its busy lanes, one above the other.
  void draw_lanes(QRectF row, const RankActivity& activity) {
    const auto weight = [&](int lane) {
      if (activity.lanes[lane].merged.empty()) return 0.0;
      return lane == static_cast<int>(Lane::network) ? 3 : is_communication(Lane(lane)) ? 2 : 0.8;
    };
    double total = 0;
    for (int lane = 0; lane < lane_count; ++lane) total += weight(lane);
    const double unit = row.height() / total;
    for (int lane = 0; lane < lane_count; ++lane) {
      if (weight(lane) == 0) continue;
      draw_lane(cut_top(row, unit * weight(lane)), activity.lanes[lane]);
    }
  }

  void draw_lane(QRectF row, const LaneBars& lane) {
    if (lane.strips.empty()) return draw_strip(row.adjusted(0, 0, 0, -0.6), lane.merged, true);
    const double height = row.height() / lane.strips.size();
    // Where one bar stands for several, a label would name only one of them.
    if (height < 3) return draw_strip(row.adjusted(0, 0, 0, -0.6), lane.merged, false);
    for (const Strip& strip : lane.strips) {
      draw_strip(cut_top(row, height).adjusted(0, 0, 0, height > 4 ? -1 : 0), strip, true);
    }
  }

  [[nodiscard]] QColor color_of(const Bar& bar) const {
    if (!is_communication(bar.lane)) return theme().local;
    return bar.lane == Lane::nvlink ? theme().tint(rank_color(bar.origin), 0.55)
                                    : rank_color(bar.origin);
  }

  void draw_strip(const QRectF& row, const Strip& strip, bool labelled) {
    const bool critical = &strip == &run_.critical;
    const double least = row.height() < 8 ? 6 : 3;  // pixels; bars within them are drawn as one
    const auto last = strip.end();
    auto bar = bar_after(strip.begin(), last, std::nextafter(axis_.begin, -1.0));
    while (bar != last && bar->start <= axis_.end) {
      const double left = std::max(axis_.x(bar->start), axis_.left);
      const auto next = bar_after(bar + 1, last, axis_.time(left + least));
      const double right = std::min(axis_.x((next - 1)->end), axis_.right());
      const QRectF area(left, row.top(), right - left - (right - left > 6 ? 1 : 0), row.height());
      const QColor color = color_of(*bar);
      ink_.fill(area, color);
      if (!critical && run_.on_critical_path[bar->operation] && area.width() > 6 &&
          area.height() > 4) {
        ink_.fill({area.left(), area.bottom() - 2, area.width(), 2}, theme().text);
      }
      if (labelled && area.width() > 38 && area.height() >= 10)
        draw_name(area, bar->operation, color);
      bar = next;
    }
    if (selected_ != no_operation) outline_selected(row, strip);
    add_strip_spot(row, strip, critical ? "critical path" : "");
  }

  void draw_name(const QRectF& area, int id, const QColor& color) {
    const Operation& operation = run_.operation(id);
    const Type type{area.height() < 12 ? 9 : 10, text_on(color)};
    const QRectF room = area.adjusted(4, 0, -2, 0);
    if (area.width() > 110 && ink_.label(room, operation_title(run_, id), type)) return;
    QString brief = qs(name_of(operation.kind));
    if (operation.kind == OpKind::transfer || operation.kind == OpKind::broadcast) {
      brief = QString("%1→%2").arg(operation.from.rank).arg(operation.to.front().rank);
      if (operation.to.size() > 1) brief += "→…";
    }
    ink_.label(room, brief, type);
  }

  /// Frames the selected operation, and with dashes the one that it waited for.
  void outline_selected(const QRectF& row, const Strip& strip) {
    for (const int id : {run_.trace.spans[selected_].cause, selected_}) {
      if (id == no_operation) continue;
      const Span& span = run_.trace.spans[id];
      if (span.end < axis_.begin || span.start > axis_.end) continue;
      auto bar = bar_after(strip.begin(), strip.end(), std::nextafter(span.end, -1.0));
      while (bar != strip.end() && bar->end == span.end && bar->operation != id) ++bar;
      if (bar == strip.end() || bar->operation != id) continue;
      const double left = std::max(axis_.x(bar->start), axis_.left);
      const double right = std::min(axis_.x(bar->end), axis_.right());
      ink_.frame({left - 1, row.top() - 1, right - left + 1, row.height() + 2},
                 QPen(theme().text, 2, id == selected_ ? Qt::SolidLine : Qt::DotLine), 2);
    }
  }

  void add_strip_spot(const QRectF& row, const Strip& strip, const QString& name) {
    const auto find = [&strip, axis = axis_](QPointF point) {
      auto bar = bar_after(strip.begin(), strip.end(), axis.time(point.x()));
      if (bar != strip.end() && axis.x(bar->start) <= point.x() + 2) return bar->operation;
      if (bar == strip.begin()) return no_operation;
      --bar;
      return axis.x(bar->end) >= point.x() - 2 ? bar->operation : no_operation;
    };
    const auto tip = [find, run = owner_](QPointF point) {
      const int id = find(point);
      return id == no_operation ? QString() : operation_tip(*run, id);
    };
    const auto click = [find, run = owner_, &session = scene_.session](QPointF point) {
      const int id = find(point);
      if (id == no_operation) return session.clear_selection();
      if (run == session.run()) return session.select_operation(id);
      session.select_rank(run->operation(id).from.rank);
    };
    scene_.spots.push_back({row, name, tip, click});
  }

  Scene& scene_;
  Ink& ink_;
  const TimeAxis& axis_;
  const RunPtr& owner_;
  const Run& run_;
  int selected_ = no_operation;
};

}  // namespace

void draw_track(Scene& scene, const QRectF& row, const TimeAxis& axis, const RunPtr& run,
                const Track& track, bool open) {
  TrackPainter(scene, axis, run).draw(row, track, open);
}

}  // namespace restitch::gui
