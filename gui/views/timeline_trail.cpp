#include "gui/model/words.hpp"
#include "gui/views/timeline_pane.hpp"

namespace restitch::gui {

void draw_trail(Scene& scene, const QRectF& area, const TimeAxis& axis, const Run& run,
                const Trail& trail, const std::vector<QRectF>& rows) {
  Ink& ink = scene.ink;
  ink.fill(area, with_alpha(theme().paper, 0.78));
  const auto first_from = [&](double time) {
    return std::ranges::partition_point(
        trail.hops, [&](const Hop& hop) { return run.trace.spans[hop.operation].start < time; });
  };
  const auto first = first_from(axis.begin - trail.longest);
  const Index count = first_from(axis.end) - first;
  const int selected = scene.session.selection().operation;
  std::vector<Hop> shown;
  for (Index i = 0, all = std::min(count, most_hops_drawn); i < all; ++i)
    shown.push_back(first[i * count / all]);
  std::erase_if(shown, [&](const Hop& hop) { return hop.operation == selected; });
  if (selected != no_operation) {
    for (auto hop = first_from(run.trace.spans[selected].start);
         hop != trail.hops.end() && hop->operation <= selected; ++hop) {
      if (hop->operation == selected) shown.push_back(*hop);
    }
  }
  std::erase_if(shown, [&](const Hop& hop) {
    const Span& span = run.trace.spans[hop.operation];
    return span.end < axis.begin || span.start > axis.end;
  });

  const auto color_of = [&](const Hop& hop) {
    return run.job().topology.same_domain(hop.from, hop.to) ? theme().nvlink : theme().outbound;
  };
  const auto bar_of = [&](const Hop& hop, Rank rank) {
    const Span& span = run.trace.spans[hop.operation];
    const double left = std::max(axis.x(span.start), axis.left);
    const double right = std::min(axis.x(span.end), axis.right());
    const double height = std::min(10.0, rows[rank].height() * 0.5);
    return QRectF(left, rows[rank].center().y() - height / 2, std::max(2.0, right - left), height);
  };
  for (const Hop& hop : shown) {
    for (const Rank rank : {hop.from, hop.to}) {
      const QRectF bar = bar_of(hop, rank);
      if (bar.height() == 0) continue;  // scrolled out of sight
      ink.fill(bar, theme().tint(color_of(hop), 0.5));
      scene.spots.push_back({bar.adjusted(-2, -2, 2, 2),
                             QString("hop %1 %2").arg(hop.from).arg(hop.to),
                             [&run, id = hop.operation](QPointF) { return operation_tip(run, id); },
                             [&session = scene.session, id = hop.operation](QPointF) {
                               session.select_operation(id);
                             }});
    }
  }
  for (const Hop& hop : shown) {
    const QRectF sender = bar_of(hop, hop.from);
    const QRectF receiver = bar_of(hop, hop.to);
    if (sender.top() == receiver.top()) continue;
    const QPointF from(sender.left(), sender.center().y());
    const QPointF to(receiver.right(), receiver.center().y());
    const bool chosen = hop.operation == selected;
    const QColor color = chosen ? theme().text : color_of(hop);
    ink.line(from, to, QPen(color, chosen ? 2.2 : shown.size() > 40 ? 1 : 1.5));
    ink.head(from, to, chosen ? 10 : 7, color);
  }
}

}  // namespace restitch::gui
