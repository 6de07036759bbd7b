#include "gui/model/words.hpp"
#include "gui/views/sends_parts.hpp"

namespace restitch::gui {

void draw_hop_graph(Scene& scene, QRectF area, const Run& run, const Trail& trail) {
  Ink& ink = scene.ink;
  QRectF legend = cut_bottom(area, 18);
  ink.key(legend, "network", theme().outbound);
  ink.key(legend, "NVLink", theme().nvlink);
  ink.label(legend, "Each column is one hop further from the source. Width shows bytes.",
            small_print(Qt::AlignRight));
  cut_bottom(area, 6);
  ink.card(area);
  area.adjust(16, 6, -16, -8);
  const QRectF titles = cut_top(area, 18);
  // The smallest groups that leave room for their names.
  const HopGraph& graph =
      *std::find_if(trail.graphs.begin(), trail.graphs.end() - 1,
                    [&](const HopGraph& g) { return g.tallest() * 16 <= area.height(); });
  const Index depths = std::ssize(graph.columns);
  const double width = std::min(graph.group == 1 || run.every_node_has(graph.group) ? 64.0 : 104.0,
                                0.55 * area.width() / depths);
  const double pitch = (area.width() - width) / (depths - 1);
  std::map<HopGraph::Stop, QRectF> stops;
  for (int depth = 0; depth < depths; ++depth) {
    const double left = area.left() + depth * pitch;
    ink.label({left - 8, titles.top(), width + 16, titles.height()},
              depth == 0 ? "source" : QString("hop %1").arg(depth), small_print(Qt::AlignHCenter));
    const double step = area.height() / graph.columns[depth].size();
    const double height = std::min(22.0, step - 2);
    double y = area.top() + step / 2;
    for (const int index : graph.columns[depth]) {
      stops[{depth, index}] = {left, y - height / 2, width, height};
      y += step;
    }
  }
  Index most = 1;
  for (const auto& [ends, hop] : graph.arrows) most = std::max(most, hop.bytes);
  for (const auto& [ends, hop] : graph.arrows) {
    const QPointF from(stops[ends.first].right(), stops[ends.first].center().y());
    const QPointF to(stops[ends.second].left(), stops[ends.second].center().y());
    const QColor color =
        run.job().topology.same_domain(hop.from, hop.to) ? theme().nvlink : theme().outbound;
    const double thickness = graph.arrows.size() > 100 ? 1 : 1 + 2.5 * hop.bytes / most;
    ink.line(from, to, QPen(with_alpha(color, 0.75), thickness));
    ink.head(from, to, std::min(8.0, pitch / 5), color);
    scene.spots.push_back({QRectF((from + to) / 2 - QPointF(8, 8), QSizeF(16, 16)),
                           QString("flow %1 %2").arg(hop.from).arg(hop.to),
                           [&run, hop = hop](QPointF) {
                             return bytes_text(hop.bytes) + " of it, some in\n" +
                                    operation_tip(run, hop.operation);
                           },
                           [&session = scene.session, id = hop.operation](QPointF) {
                             session.select_operation(id);
                           }});
  }
  const Rank selected = scene.session.selection().rank;
  for (const auto& [stop, box] : stops) {
    const int index = stop.second;
    const QColor color = graph.group == 1 ? rank_color(index) : theme().line;
    const Type type{10, text_on(color), true, Qt::AlignHCenter};
    ink.box(box, color, 5);
    const QString name = group_name(run, graph.group, index);
    if (!ink.label(box, name, type)) ink.label(box, name.section(' ', 1), type);
    if (selected >= 0 && selected / graph.group == index)
      ink.frame(box.adjusted(-1, -1, 1, 1), QPen(theme().text, 2), 6);
    if (graph.group == 1) {
      add_rank_spot(scene, box, index);
    } else {
      scene.spots.push_back({box, name, [text = name](QPointF) { return text; }});
    }
  }
}

}  // namespace restitch::gui
