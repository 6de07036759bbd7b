#include "gui/views/sends_view.hpp"

#include <QComboBox>

#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

constexpr std::size_t most_arrows_in_diagram = 160;
constexpr double least_diagram_height = 340;  // to show arrows between its rows

enum class SendsMode : std::uint8_t { cluster, by_node, by_rank };

/// How many ranks share a row, so that a row keeps about two pixels.
int heat_group(const Run& run, SendsMode mode) {
  const Index ranks = std::ssize(run.job().workload().ranks);
  const bool by_rank = mode == SendsMode::by_rank || (mode == SendsMode::cluster && ranks <= 72);
  int group = by_rank ? 1 : run.common_node_size();
  while (ranks / group > 256) group *= 2;
  return group;
}

/// A meter for each link between sites that is in use.
void draw_site_links(Scene& scene, QRectF& area, const Run& run) {
  Ink& ink = scene.ink;
  const double time = scene.session.playhead();
  const std::vector<SiteTraffic> links = run.site_traffic();
  if (links.empty()) return;
  QRectF row = cut_top(area, 20);
  cut_top(area, 8);
  const double width = std::min(260.0, row.width() / links.size());
  for (const auto& [link, name] : links) {
    const QRectF meter = cut_left(row, width).adjusted(0, 0, -12, 0);
    const double share = run.load(link, time);
    const QColor color = theme().load(share);
    const Type type{11, text_on(color), false, Qt::AlignHCenter};
    const QString text = qs(name) + ": " + percent_text(share);
    ink.box(meter, color, 5);
    if (!ink.label(meter, text + " of " + rate_text(run.job().topology.links()[link].bandwidth),
                   type))
      ink.text(meter, text, type);
    if (scene.session.selection().link == link) ink.frame(meter, QPen(theme().text, 2), 5);
    scene.spots.push_back({meter, qs(name), {}, [&session = scene.session, id = link](QPointF) {
                             session.select_link(id);
                           }});
    if (run.bottleneck == link) add_bottleneck_mark(scene, meter.topRight());
  }
}

}  // namespace

QString group_name(const Run& run, int group, int index) {
  if (group == 1) return QString("rank %1").arg(index);
  if (run.every_node_has(group)) return QString("node %1").arg(index);
  return QString("ranks %1-%2").arg(index * group).arg((index + 1) * group - 1);
}

void add_bottleneck_mark(Scene& scene, QPointF at) {
  draw_bottleneck_mark(scene.ink, at);
  scene.spots.push_back({{at - QPointF(9, 9), QSizeF(18, 18)},
                         "bottleneck mark",
                         [](QPointF) { return "The bottleneck. Click to select it (B)"; },
                         [&session = scene.session](QPointF) { session.select_bottleneck(); }});
}

void add_rank_spot(Scene& scene, const QRectF& area, Rank rank) {
  Session& session = scene.session;
  const auto tip = [&session, rank](QPointF) {
    const Run& run = *session.run();
    const Footprint& footprint = run.job().footprints[rank];
    const RankActivity& activity = run.ranks[rank];
    return QString(
               "Rank %1, on node %2\nSource: %3\nTarget: %4, %5 arrived\nExtra: %6 live of "
               "%7\nReserved for other things: %8")
        .arg(rank)
        .arg(run.job().topology.node_of(rank))
        .arg(bytes_text(footprint.source_bytes), bytes_text(footprint.target_bytes),
             percent_text(activity.filled(session.playhead())),
             bytes_text(activity.memory.level(session.playhead())), bytes_text(activity.set_aside),
             bytes_text(footprint.reserved_bytes));
  };
  scene.spots.push_back({area, QString("rank %1").arg(rank), tip,
                         [&session, rank](QPointF) { session.select_rank(rank); }});
}

SendsView::SendsView(Session& session) : View(session), mode_(new QComboBox), card_(session, this) {
  mode_->addItems({"Cluster, if it fits", "Heat map by node", "Heat map by rank"});
  add_control(mode_, "picture", "How to draw the sends");
  connect(mode_, &QComboBox::currentIndexChanged, this, [this] { update(); });
  session.watch(this, [this](Change change) {
    if (change == Change::run) heat_map_.reset();
    if (change == Change::trail) mode_->setEnabled(!this->session().trail());
  });
}

void SendsView::draw(Scene& scene, QRectF area) {
  Ink& ink = scene.ink;
  if (!session().run()) return draw_placeholder(ink, area);
  const Run& run = *session().run();
  const TrailPtr& trail = session().trail();
  draw_run_heading(scene, area);
  if (!card_.empty()) {
    card_.draw(scene, cut_bottom(area, DetailCard::height));
    cut_bottom(area, 6);
  } else {
    draw_pauses(scene, area, {&run});
  }
  draw_trail_line(scene, area, {});
  if (trail && !trail->hops.empty()) {
    const HopGraph& finest = trail->graphs.front();
    const bool fits = area.height() >= least_diagram_height && finest.group == 1 &&
                      finest.arrows.size() <= most_arrows_in_diagram &&
                      diagram_fits(run, area.width());
    return fits ? draw_diagram(scene, area, run) : draw_hop_graph(scene, area, run, *trail);
  }
  QRectF row = cut_top(area, 20);
  cut_top(area, 8);
  ink.pill(row, "at " + seconds_text(session().playhead()), theme().text);
  cut_left(row, 10);
  if (run.plan.schedule.library) {
    ink.text(row, "NCCL's own call is predicted as a whole, so it has no single sends to show.");
  } else {
    draw_bottleneck_line(scene, row);
  }
  draw_site_links(scene, area, run);

  const auto mode = static_cast<SendsMode>(mode_->currentIndex());
  if (mode == SendsMode::cluster && diagram_fits(run, area.width())) {
    return draw_diagram(scene, area, run);
  }
  const int group = heat_group(run, mode);
  if (!heat_map_ || heat_map_->matrix.group != group) heat_map_ = {traffic_matrix(run, group)};
  draw_heat_map(scene, area, run, *heat_map_);
}

}  // namespace restitch::gui
