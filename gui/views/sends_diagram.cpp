#include <cmath>
#include <map>

#include "gui/model/words.hpp"
#include "gui/views/sends_parts.hpp"

namespace restitch::gui {
namespace {

constexpr double node_padding = 8;
constexpr double node_gap = 12;
constexpr double leaf_margin = 46;
constexpr double spine_margin = 24;
constexpr double least_pitch = 22;

using NodeRow = std::vector<const NodeActivity*>;

/// The width of one GPU in a row of nodes.
double gpu_pitch(const NodeRow& row, double width) {
  double gpus = 0;
  for (const NodeActivity* node : row) gpus += node->ranks.size();
  return (width + node_gap - row.size() * (2 * node_padding + node_gap)) / std::max(1.0, gpus);
}

/// Sources above and targets below, where that fits. An NVLink domain is never split.
std::array<NodeRow, 2> arrange_nodes(const Run& run, double width) {
  std::map<int, NodeRow> domains;
  for (const NodeActivity& node : run.nodes) {
    domains[run.job().topology.domain_of(node.ranks.front())].push_back(&node);
  }
  std::array<NodeRow, 2> by_role;
  std::array<NodeRow, 2> by_halves;
  std::size_t index = 0;
  for (const auto& [domain, nodes] : domains) {
    const bool source = std::any_of(nodes.begin(), nodes.end(), [&](const NodeActivity* node) {
      return run.job().footprints[node->ranks.front()].source_bytes > 0;
    });
    for (NodeRow* row :
         {&by_role[source ? 0 : 1], &by_halves[2 * index < domains.size() ? 0 : 1]}) {
      row->insert(row->end(), nodes.begin(), nodes.end());
    }
    ++index;
  }
  const auto good = [&](const NodeRow& row) {
    return !row.empty() && gpu_pitch(row, width) >= least_pitch;
  };
  return good(by_role[0]) && good(by_role[1]) ? by_role : by_halves;
}

class SendsDiagram {
 public:
  SendsDiagram(Scene& scene, const Run& run)
      : scene_(scene),
        ink_(scene.ink),
        run_(run),
        topology_(run.job().topology),
        time_(scene.session.playhead()),
        selection_(scene.session.selection()),
        trail_(scene.session.trail()) {}

  void draw(QRectF area) {
    draw_legend(cut_bottom(area, 18));
    cut_bottom(area, 8);
    const QRectF whole = area;
    const auto rows = arrange_nodes(run_, area.width() - leaf_margin - spine_margin);
    if (!rows[1].empty()) area.adjust(leaf_margin, 0, -spine_margin, 0);
    ends_.pitch =
        std::min({gpu_pitch(rows[0], area.width()), gpu_pitch(rows[1], area.width()), 210.0});
    const double unit = area.height() / 100;
    if (rows[1].empty()) {
      draw_row(rows[0], area, 1, 52 * unit, false);
    } else {
      for (const int inward : {1, -1}) {
        const NodeRow& row = rows[inward > 0 ? 0 : 1];
        const bool idle = std::all_of(row.begin(), row.end(), [&](const NodeActivity* node) {
          const RankActivity& first = run_.ranks[node->ranks.front()];
          return node->nvlink.empty() && first.lanes[static_cast<int>(Lane::nvlink)].merged.empty();
        });
        const bool filling = std::any_of(row.begin(), row.end(), [&](const NodeActivity* node) {
          return !run_.ranks[node->ranks.front()].deliveries.empty();
        });
        const double band = idle ? 17 : 10.5 * unit;
        const double height = 53 + band + (filling ? 20 + 10.5 * unit : 20 + 5 * unit);
        draw_row(row, (inward > 0 ? cut_top : cut_bottom)(area, height), inward, band, true);
      }
      ends_.fabric_height = area.height();
      draw_fabric({whole.left(), area.top(), whole.width(), area.height()});
    }
    draw_flows(scene_, run_, ends_);
    for (const auto& label : labels_) label();
  }

 private:
  [[nodiscard]] double load(const std::function<LinkId(Direction)>& link) const {
    return std::max(run_.load(link(Direction::out), time_), run_.load(link(Direction::in), time_));
  }
  [[nodiscard]] double nic_load(Rank rank) const {
    return load([&](Direction way) { return topology_.nic(rank, way); });
  }
  void draw_legend(QRectF row) {
    const QColor grey = theme().muted;
    const auto sample = [&](const QString& text, double width, Qt::PenStyle style) {
      ink_.key(row, text, [&](const QRectF& at) {
        const double y = at.center().y();
        QPen pen(grey, width, style, Qt::FlatCap);
        if (style == Qt::DashLine) pen.setDashPattern({2, 1});
        ink_.line({at.left(), y}, {at.right() - 6, y}, pen);
        ink_.head({at.left(), y}, {at.right(), y}, 7, grey);
      });
    };
    sample("network send", 4, Qt::SolidLine);
    sample("NVLink all-gather or relay", 1.5, Qt::SolidLine);
    sample("terms to reduce", 2, Qt::DashLine);
    ink_.ramp(row, "link idle", "full", [](double share) { return theme().load(share); });
    ink_.label(row, "Data has the colour of its source rank", small_print(Qt::AlignRight));
  }

  void draw_row(const NodeRow& row, const QRectF& area, int inward, double band_height,
                bool with_nics) {
    // The shorter row spreads out a little.
    const double narrowest = std::exchange(
        ends_.pitch, std::min({gpu_pitch(row, area.width()), 1.6 * ends_.pitch, 210.0}));
    double width = -node_gap;
    for (const NodeActivity* node : row) {
      width += node->ranks.size() * ends_.pitch + 2 * node_padding + node_gap;
    }
    QRectF rest(area.center().x() - width / 2, area.top(), width, area.height());
    const auto from_outside = inward > 0 ? cut_top : cut_bottom;
    const auto from_inside = inward > 0 ? cut_bottom : cut_top;
    std::map<int, QRectF> switches;
    for (const NodeActivity* node : row) {
      QRectF card = cut_left(rest, node->ranks.size() * ends_.pitch + 2 * node_padding);
      cut_left(rest, node_gap);
      ink_.card(card);
      card.adjust(node_padding, 0, -node_padding, 0);
      draw_node_title(from_outside(card, 24).adjusted(3, 0, -3, 0), *node);
      const QRectF nics = from_inside(card, with_nics ? 22 : 12);
      const QRectF band = from_outside(card, band_height);
      switches[topology_.domain_of(node->ranks.front())] |= band;
      QRectF stubs = from_outside(card, 7);
      std::map<int, std::pair<Rank, QRectF>> ports;
      for (const Rank rank : node->ranks) {
        const double gap = std::clamp(ends_.pitch * 0.06, 1.5, 6.0);
        const QRectF tile = cut_left(card, ends_.pitch).adjusted(gap, 0, -gap, 0);
        draw_gpu(tile, rank, inward);
        if (trail_ && !std::ranges::binary_search(trail_->ranks, rank))
          ink_.box(tile.adjusted(-1, -1, 1, 1), with_alpha(theme().card, 0.8), 5);
        draw_nvlink_port(cut_left(stubs, ends_.pitch), rank);
        ends_.gpus[rank] = {.nvlink = {tile.center().x(), inward > 0 ? band.bottom() : band.top()},
                            .reach = -inward * (band.height() - 4),
                            .inward = inward};
        ports.try_emplace(topology_.port_of(rank), rank, QRectF()).first->second.second |=
            QRectF(tile.left(), nics.top() + (inward > 0 ? 5 : -1), tile.width(), 18);
      }
      if (!with_nics) continue;
      for (const auto& [port, nic] : ports) draw_nic(nic.second, nic.first);
      for (const Rank rank : node->ranks) {
        const QRectF& nic = ports[topology_.port_of(rank)].second;
        ends_.gpus[rank].nic = {nic.center().x(), inward > 0 ? nic.bottom() : nic.top()};
      }
    }
    for (const auto& [domain, band] : switches) {
      ink_.box(band, mix(theme().card, theme().line, 0.42), 7);
      QRectF text = band.adjusted(6, 1, -6, -1);
      ink_.label(from_outside(text, 14), "NVSwitch", {.size = 10, .color = theme().muted});
    }
    ends_.pitch = narrowest;
  }

  void draw_node_title(QRectF row, const NodeActivity& node) {
    bool source = false;
    bool target = false;
    for (const Rank rank : node.ranks) {
      source |= run_.job().footprints[rank].source_bytes > 0;
      target |= run_.job().footprints[rank].target_bytes > 0;
    }
    ink_.word(row, QString("node %1").arg(node.node), {.bold = true});
    if (const Cluster* pool = run_.pool_of(node.node))
      ink_.word(row, qs(pool->name) + " (" + qs(pool->preset) + ')', {});
    if (topology_.sites() > 1)
      ink_.word(row, "in " + qs(topology_.site_name(topology_.site_of(node.ranks.front()))), {});
    if (run_.job().workload().collective) return;
    ink_.label(row,
               source && target ? "source and target"
               : source         ? "source"
               : target         ? "target"
                                : "",
               small_print());
  }

  void draw_gpu(QRectF tile, Rank rank, int inward) {
    const QColor color = rank_color(rank);
    const RankActivity& activity = run_.ranks[rank];
    add_rank_spot(scene_, tile, rank);
    if (rank == selection_.rank) ink_.frame(tile.adjusted(-2, -2, 2, 2), QPen(theme().text, 2), 7);
    const QRectF whole = tile;
    const bool receives = !activity.deliveries.empty();
    const Index held = run_.job().footprints[rank].source_bytes;
    ink_.box(tile, receives || held == 0 ? theme().paper : theme().tint(color, 0.3), 5);
    const QRectF name = (inward > 0 ? cut_top : cut_bottom)(tile, 18);
    ink_.box(name, color, 5);
    const Type type{ends_.pitch < 30 ? 10 : 11, text_on(color), true, Qt::AlignHCenter};
    if (ends_.pitch < 56 || !ink_.label(name, QString("rank %1").arg(rank), type)) {
      ink_.text(name, QString::number(rank), type);
    }
    ink_.frame(whole, QPen(color, 1.4), 5);
    tile = inset(tile, 3);
    if (!receives) {
      ink_.label(tile.adjusted(-2, 0, 2, 0), held > 0 ? bytes_text(held) : "empty",
                 {ends_.pitch < 56 ? 9 : 11, theme().text, false, Qt::AlignHCenter});
      return;
    }

    const QRectF caption = (inward > 0 ? cut_bottom : cut_top)(tile, 12);
    draw_shard(tile, activity);
    const double filled = activity.filled(time_);
    ink_.label(caption.adjusted(-3, 0, 3, 0), percent_text(filled),
               {ends_.pitch < 28 ? 8 : 10, theme().text, filled > 0.9999, Qt::AlignHCenter});
  }

  /// The target as a row of columns, one for each rank that its values come from.
  void draw_shard(QRectF area, const RankActivity& activity) {
    const double width = area.width();
    for (const auto& [origin, portion] : activity.portions) {
      QRectF column = cut_left(area, width * portion.size);
      const double share = portion.arriving.area(time_) / portion.size;
      const auto paint = [&](const QRectF& part, const QColor& color) {
        part.width() > 3 && part.height() > 1 ? ink_.fill(part, color) : ink_.box(part, color);
      };
      paint(column, theme().tint(rank_color(origin), 0.15));
      paint(cut_bottom(column, column.height() * share), rank_color(origin));
    }
  }

  void draw_nvlink_port(const QRectF& room, Rank rank) {
    const double width = std::min(26.0, room.width() * 0.5);
    const QRectF port(room.center().x() - width / 2, room.top(), width, room.height());
    ink_.box(port, theme().load(load([&](Direction way) { return Topology::nvlink(rank, way); })));
    mark_if_bottleneck(port, Link::Kind::nvlink, rank);
  }

  void draw_nic(QRectF nic, Rank rank) {
    const double spare = std::max(0.0, nic.width() - 76) / 2;
    nic.adjust(spare, 0, -spare, 0);
    const double share = nic_load(rank);
    const bool dead = topology_.links()[topology_.nic(rank, Direction::in)].bandwidth == 0;
    const QColor color = theme().load(share);
    ink_.box(nic, color, 4);
    const Type type{nic.width() < 30 ? 8 : 10, text_on(color), false, Qt::AlignHCenter};
    if (nic.width() < 50 || run_.plan.schedule.library ||
        !ink_.label(nic, "NIC " + (dead ? "dead" : percent_text(share)), type)) {
      ink_.label(nic, dead ? "×" : "NIC", type);
    }
    scene_.spots.push_back({.area = nic, .tip = [&run = run_, rank, time = time_](QPointF) {
                              QStringList lines;
                              for (const Direction way : {Direction::out, Direction::in}) {
                                const LinkId link = run.job().topology.nic(rank, way);
                                lines << qs(run.job().topology.describe(link)) + ": " +
                                             rate_text(run.links[link].level(time)) + " of " +
                                             rate_text(run.job().topology.links()[link].bandwidth);
                              }
                              return lines.join('\n');
                            }});
    mark_if_bottleneck(nic, Link::Kind::nic, topology_.port_of(rank));
  }

  void mark_if_bottleneck(const QRectF& area, Link::Kind kind, int owner) {
    if (!run_.bottleneck) return;
    const Link& link = topology_.links()[*run_.bottleneck];
    if (link.kind != kind || link.owner != owner) return;
    labels_.emplace_back([=, this] {
      ink_.frame(area.adjusted(-2, -2, 2, 2),
                 QPen(selection_.link == run_.bottleneck ? theme().text : theme().danger, 2), 5);
      add_bottleneck_mark(scene_, {area.left() - 2, area.top() - 1});
    });
  }

  /// Each leaf switch is a line, which the cables of its rail tap and which ends in its site's
  /// spine.
  void draw_fabric(QRectF area) {
    std::map<std::pair<int, int>, Rank> users;  // by site and leaf
    for (const auto& [rank, ports] : ends_.gpus)
      users.try_emplace({topology_.site_of(rank), topology_.leaf_of(rank)}, rank);
    std::map<int, QRectF> spines;
    const double step = std::min(22.0, std::max(16.0, area.height() - 40) / users.size());
    const QRectF spine = cut_right(area, 17).adjusted(0, 12, 0, -12);
    const QColor metal = mix(theme().card, theme().line, 0.6);
    std::map<int, double> heights;
    double y = area.center().y() - step * (users.size() - 1) / 2;
    if (step < 9) {
      ink_.text({area.left(), y - 17, 60, 12}, count_text(std::ssize(users), {}) + " leaves",
                {.size = 9, .color = theme().muted});
    }
    for (const auto& entry : users) {
      const auto [site, leaf] = entry.first;
      spines[site] |= QRectF(spine.left(), y - step / 2 + 1, spine.width(), step - 2);
      heights[leaf] = y;
      const double share = load([&](Direction way) { return topology_.uplink(entry.second, way); });
      const QRectF name(area.left(), y - step / 2 + 0.5, leaf_margin - 5, step - 1);
      ink_.line({name.right(), y}, {spine.left(), y}, QPen(metal, 2));
      const QColor color = share > 0 ? theme().load(share) : metal;
      ink_.box(name, color, 4);
      ink_.label(name, QString("leaf %1").arg(leaf),
                 {step < 13 ? 8 : 10, text_on(color), false, Qt::AlignHCenter});
      mark_if_bottleneck(name, Link::Kind::uplink, leaf);
      y += step;
    }
    for (const auto& [rank, ports] : ends_.gpus) {
      const QPointF tap(ports.nic.x(), heights[topology_.leaf_of(rank)]);
      const QColor color = theme().load(nic_load(rank));
      ink_.line(ports.nic, tap, QPen(theme().tint(color, nic_load(rank) > 0 ? 0.3 : 0.8), 1));
      ink_.box({tap - QPointF(2, 2), QSizeF(4, 4)}, mix(metal, theme().muted, 0.45));
    }
    if (topology_.sites() == 1) spines[0] = spine;
    const double ratio = topology_.cluster().oversubscription;
    for (const auto& [site, box] : spines) {
      ink_.box(box, metal, 5);
      ink_.upright_text(box,
                        topology_.sites() > 1 ? qs(topology_.site_name(site))
                        : ratio > 1           ? QString("spine, %1 : 1").arg(ratio)
                                              : "spine",
                        {.size = 10, .align = Qt::AlignHCenter});
    }
  }

  Scene& scene_;
  Ink& ink_;
  const Run& run_;
  const Topology& topology_;
  double time_;
  const Selection& selection_;
  const TrailPtr& trail_;
  FlowEnds ends_;
  std::vector<std::function<void()>> labels_;  // drawn over the flows
};

}  // namespace

bool diagram_fits(const Run& run, double width) {
  if (run.job().workload().ranks.size() > most_ranks_in_detail) return false;
  width -= leaf_margin + spine_margin;
  const auto rows = arrange_nodes(run, width);
  return std::min(gpu_pitch(rows[0], width), gpu_pitch(rows[1], width)) >= least_pitch;
}

void draw_diagram(Scene& scene, QRectF area, const Run& run) {
  SendsDiagram(scene, run).draw(area);
}

}  // namespace restitch::gui
