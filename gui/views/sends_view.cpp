#include "gui/views/sends_view.hpp"

#include <QComboBox>

#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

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
void draw_site_links(Ink& ink, QRectF& area, const Run& run, double time) {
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
    if (run.bottleneck == link) draw_bottleneck_mark(ink, meter.topRight());
  }
}

}  // namespace

void draw_bottleneck_mark(Ink& ink, QPointF at) {
  ink.dot(at, 8.5, theme().paper);
  ink.dot(at, 7, theme().danger);
  ink.text({at - QPointF(7, 7), QSizeF(14, 14)}, "!", {11, theme().paper, true, Qt::AlignHCenter});
}

void add_rank_spot(Scene& scene, const QRectF& area, Rank rank) {
  Session& session = scene.session;
  const auto tip = [&session, rank](QPointF) {
    const Run& run = *session.run();
    const Footprint& footprint = run.job().footprints[rank];
    const RankActivity& activity = run.ranks[rank];
    return QString("Rank %1, on node %2\nSource: %3\nTarget: %4, %5 arrived\nExtra: %6 live of %7")
        .arg(rank)
        .arg(run.job().topology.node_of(rank))
        .arg(bytes_text(footprint.source_bytes), bytes_text(footprint.target_bytes),
             percent_text(activity.filled(session.playhead())),
             bytes_text(activity.memory.level(session.playhead())), bytes_text(activity.reserved));
  };
  scene.spots.push_back({area, QString("rank %1").arg(rank), tip,
                         [&session, rank](QPointF) { session.select_rank(rank); }});
}

SendsView::SendsView(Session& session) : View(session), mode_(new QComboBox) {
  mode_->addItems({"Cluster, if it fits", "Heat map by node", "Heat map by rank"});
  add_control(mode_, "picture", "How to draw the sends");
  connect(mode_, &QComboBox::currentIndexChanged, this, [this] { update(); });
  session.watch(this, [this](Change change) {
    if (change == Change::run) heat_map_.reset();
  });
}

void SendsView::draw(Scene& scene, QRectF area) {
  Ink& ink = scene.ink;
  if (!draw_run_heading(ink, area)) return;
  const Run& run = *session().run();
  QRectF row = cut_top(area, 20);
  cut_top(area, 8);
  ink.pill(row, "at " + seconds_text(session().playhead()), theme().text);
  cut_left(row, 10);
  if (run.bottleneck) draw_bottleneck_mark(ink, cut_left(row, 22).center());
  ink.text(row, run.plan.schedule.library
                    ? "NCCL's own call is predicted as a whole, so it has no single sends to show."
                    : "Bottleneck: " + qs(run.report.bottleneck));
  draw_site_links(ink, area, run, session().playhead());

  const auto mode = static_cast<SendsMode>(mode_->currentIndex());
  if (mode == SendsMode::cluster && diagram_fits(run, area.width())) {
    return draw_diagram(scene, area, run);
  }
  const int group = heat_group(run, mode);
  if (!heat_map_ || heat_map_->matrix.group != group) heat_map_ = {traffic_matrix(run, group)};
  draw_heat_map(scene, area, run, *heat_map_);
}

}  // namespace restitch::gui
