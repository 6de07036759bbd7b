#include <cmath>

#include "gui/model/words.hpp"
#include "gui/views/sends_parts.hpp"

namespace restitch::gui {
namespace {

struct Ribbon {
  Flow flow;
  bool network = false;
  double width = 0;
  std::array<QPointF, 2> ends;  // from, to
};

/// Lays the ribbons that meet at one NIC side by side, in the order of where they lead.
void fan_out_ribbons(std::vector<Ribbon>& ribbons, double room) {
  struct End {
    double towards = 0;
    Ribbon* ribbon = nullptr;
    int side = 0;
  };
  std::map<std::pair<double, double>, std::vector<End>> nics;
  for (Ribbon& ribbon : ribbons) {
    for (int side = 0; ribbon.network && side < 2; ++side) {
      const QPointF at = ribbon.ends[side];
      // Where two ribbons join the same NICs in opposite ways, the one that goes down is left.
      const double tie = ribbon.ends[0].y() < ribbon.ends[1].y() ? 0 : 0.1;
      nics[{at.x(), at.y()}].push_back({ribbon.ends[1 - side].x() + tie, &ribbon, side});
    }
  }
  for (auto& [at, ends] : nics) {
    std::stable_sort(ends.begin(), ends.end(),
                     [](const End& a, const End& b) { return a.towards < b.towards; });
    double total = 0;
    for (const End& end : ends) total += end.ribbon->width + 1;
    const double squeeze = std::min(1.0, room / total);
    double x = -total / 2;
    for (const End& end : ends) {
      end.ribbon->ends[end.side].rx() += (x + (end.ribbon->width + 1) / 2) * squeeze;
      x += end.ribbon->width + 1;
    }
  }
}

/// Ends short of the port by `tip`, the room for an arrowhead.
QPainterPath ribbon_path(const Ribbon& ribbon, const FlowEnds& layout, double tip) {
  const FlowEnds::Ports& sender = layout.gpus.at(ribbon.flow.from);
  const int inward = layout.gpus.at(ribbon.flow.to).inward;
  auto [from, to] = ribbon.ends;
  const double across = to.x() - from.x();
  const double hops = std::abs(across) / layout.pitch;
  double rise = 0;  // of the control points, from the sender's end
  if (!ribbon.network) {
    const double aside = std::copysign(std::min(6.0, layout.pitch / 8), across);
    from.rx() += aside;
    to.rx() -= aside;
    rise = sender.reach * (across > 0 ? 1.36 : 1.16) * (hops + 1) / (hops + 2.4);
  } else if (sender.inward == inward) {
    rise = inward * layout.fabric_height * (across > 0 ? 1 : 0.85) * hops / (hops + 6);
  } else {
    rise = (to.y() - from.y()) / 2;
  }
  const double back = sender.inward == inward ? rise : -rise;
  QPainterPath path(from);
  path.cubicTo(from + QPointF(0, rise), to + QPointF(0, back),
               to + QPointF(0, std::copysign(tip, back)));
  return path;
}

void draw_ribbon(Scene& scene, const Run& run, const Ribbon& ribbon, const FlowEnds& layout,
                 bool lit, bool crowded) {
  Ink& ink = scene.ink;
  const int id = ribbon.flow.operation;
  const QColor color = rank_color(run.origins[id]);
  const double head = ribbon.network ? ribbon.width * 0.6 + 4.5 : ribbon.width * 1.5 + 3.5;
  const QPainterPath path = ribbon_path(ribbon, layout, head - 1);
  QPen pen(with_alpha(color, lit ? 0.85 : 0.1), ribbon.width, Qt::SolidLine, Qt::FlatCap);
  if (ribbon.flow.terms) pen.setDashPattern({4 / ribbon.width + 0.3, 2.5 / ribbon.width});
  ink.stroke(path, pen);
  if (!lit) return;
  const QPointF end = path.currentPosition();
  const QPointF onwards(0, ribbon.ends[1].y() - end.y());
  ink.head(end, end + onwards, head, color);

  // The bead is as far along as the transfer is, or half way on a hop that is not in flight.
  const Span& span = run.trace.spans[id];
  const double done = (scene.session.playhead() - span.start) / (span.end - span.start);
  const QPointF bead = path.pointAtPercent(0.06 + 0.86 * (done >= 0 && done <= 1 ? done : 0.5));
  const bool selected = id == scene.session.selection().operation;
  const double radius = std::min(6.0, ribbon.width / 2 + 1.5) + (selected ? 2 : 0);
  if (!crowded || selected) {
    ink.dot(bead, radius + 1.3, selected ? theme().text : theme().paper);
    ink.dot(bead, radius, color);
  }
  scene.spots.push_back(
      {QRectF(bead - QPointF(8, 8), QSizeF(16, 16)),
       QString("flow %1 %2").arg(ribbon.flow.from).arg(ribbon.flow.to),
       [&run, id](QPointF) { return operation_tip(run, id); },
       [&session = scene.session, id](QPointF) { session.select_operation(id); }});
}

std::vector<Flow> flows_of(const Run& run, const Trail& trail) {
  std::vector<Flow> flows;
  if (trail.graphs.empty()) return flows;
  for (const auto& [ends, hop] : trail.graphs.front().arrows) {
    const double half = run.job().topology.wire(hop.from, hop.to).bandwidth / 2;
    flows.push_back({hop.from, hop.to, hop.operation, half, run.carries_terms[hop.operation]});
  }
  return flows;
}

}  // namespace

void draw_flows(Scene& scene, const Run& run, const FlowEnds& ends) {
  const Topology& topology = run.job().topology;
  const double full_width = std::clamp(ends.pitch * 0.17, 4.0, 22.0);
  std::vector<Ribbon> ribbons;
  const TrailPtr& trail = scene.session.trail();
  const std::vector<Flow> flows =
      trail ? flows_of(run, *trail) : run.flows(scene.session.playhead());
  const bool sparse = flows.size() <= 2 * ends.gpus.size();
  const double arc_width = sparse && ends.fabric_height == 0 ? 4
                           : sparse || ends.pitch > 70       ? 2.2
                                                             : 1.5;
  for (const Flow& flow : flows) {
    const FlowEnds::Ports& from = ends.gpus.at(flow.from);
    const FlowEnds::Ports& to = ends.gpus.at(flow.to);
    if (topology.same_domain(flow.from, flow.to)) {
      ribbons.push_back({flow, false, arc_width, {from.nvlink, to.nvlink}});
    } else {
      const double share = std::min(1.0, flow.rate / topology.wire(flow.from, flow.to).bandwidth);
      ribbons.push_back({flow, true, std::max(1.5, full_width * share), {from.nic, to.nic}});
    }
  }
  fan_out_ribbons(ribbons, std::min(70.0, ends.pitch * 0.75));
  const Rank selected = scene.session.selection().rank;
  const LinkId link = scene.session.selection().link;
  const auto is_lit = [&](const Flow& flow) {
    if (link >= 0) return run.crosses(flow.from, flow.to, link);
    return trail || selected < 0 || selected == flow.from || selected == flow.to;
  };
  for (const bool lit : {false, true}) {
    for (const Ribbon& ribbon : ribbons) {
      if (lit != is_lit(ribbon.flow)) continue;
      draw_ribbon(scene, run, ribbon, ends, lit, ribbons.size() > 130 && selected < 0);
    }
  }
}

}  // namespace restitch::gui
