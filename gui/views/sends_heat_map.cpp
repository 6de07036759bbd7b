#include <cmath>
#include <numeric>

#include "gui/model/words.hpp"
#include "gui/views/sends_parts.hpp"

namespace restitch::gui {
namespace {

TrafficMatrix tally_traffic(const Run& run, int group, std::vector<int> rows,
                            std::vector<int> columns) {
  TrafficMatrix matrix{group, std::move(rows), std::move(columns)};
  matrix.bytes.resize(matrix.rows.size() * matrix.columns.size());
  for (const Traffic& pair : run.traffic) {
    if (const auto at = matrix.find(pair.from, pair.to)) matrix.bytes[*at] += pair.bytes;
  }
  return matrix;
}

/// Draws one matrix, with its axes.
class MatrixPicture {
 public:
  MatrixPicture(Scene& scene, const Run& run, const TrafficMatrix& matrix)
      : scene_(scene), ink_(scene.ink), run_(run), matrix_(matrix) {
    for (std::size_t at = 0; at < matrix.bytes.size(); ++at) {
      most_[is_nvlink(at)] = std::max(most_[is_nvlink(at)], matrix.bytes[at]);
    }
  }

  void draw(QRectF area, const QString& title, const std::vector<Flow>& flows, bool with_loads) {
    ink_.card(area);
    area.adjust(12, 8, -12, -6);
    QRectF row = cut_top(area, 22);
    ink_.word(row, title, {14, theme().text, true});
    ink_.label(row, "senders down, receivers across", small_print(Qt::AlignRight));
    if (matrix_.bytes.empty()) {
      ink_.text(area, "No rank sends to another", small_print(Qt::AlignHCenter));
      return;
    }
    row = cut_bottom(area, 22);
    for (const bool nvlink : {false, true}) {
      if (most_[nvlink] == 0) continue;
      ink_.ramp(row, nvlink ? "NVLink" : "network", bytes_text(most_[nvlink]),
                [&](double share) { return shade(nvlink, share); });
    }
    ink_.key(row, "in flight", [&](const QRectF& at) {
      ink_.dot({at.right() - 4, at.center().y()}, 2.5, theme().text);
    });
    area.adjust(30, 20, with_loads ? -16 : 0, with_loads ? -16 : 0);
    frame_ = area;
    cell_ = {area.width() / matrix_.columns.size(), area.height() / matrix_.rows.size()};
    draw_cells();
    draw_axis(matrix_.rows, true, with_loads);
    draw_axis(matrix_.columns, false, with_loads);
    std::vector<bool> flying(matrix_.bytes.size());
    for (const Flow& flow : flows) {
      if (const auto at = matrix_.find(flow.from, flow.to)) flying[*at] = true;
    }
    const double radius = std::clamp(std::min(cell_.width(), cell_.height()) * 0.2, 0.8, 2.5);
    for (std::size_t at = 0; at < flying.size(); ++at) {
      if (!flying[at]) continue;
      const QRectF cell = area_of(at);
      if (radius < 1.6) {
        ink_.fill({cell.center() - QPointF(radius, radius), QSizeF(radius, radius) * 2},
                  text_on(color_of(at)));
        continue;
      }
      ink_.dot(is_roomy() ? cell.topRight() + QPointF(-4.5, 4.5) : cell.center(),
               is_roomy() ? 2 : radius, text_on(color_of(at)));
    }
  }

  void outline(std::size_t at) {
    ink_.frame(area_of(at).adjusted(-1.5, -1.5, 1.5, 1.5), QPen(theme().text, 2), 2);
  }

  /// `click` gets the sending and the receiving group.
  void add_spot(const QString& name, const std::function<void(int, int)>& click) {
    if (matrix_.bytes.empty()) return;
    const auto locate = [frame = frame_, cell = cell_, rows = matrix_.rows,
                         columns = matrix_.columns](QPointF point) {
      const auto pick = [](const std::vector<int>& groups, double at) {
        return groups[std::min(static_cast<std::size_t>(at), groups.size() - 1)];
      };
      return std::pair(pick(rows, (point.y() - frame.top()) / cell.height()),
                       pick(columns, (point.x() - frame.left()) / cell.width()));
    };
    const auto tip = [&run = run_, locate, group = matrix_.group](QPointF point) {
      const auto [from, to] = locate(point);
      return group_name(run, group, from) + " → " + group_name(run, group, to) + ": " +
             bytes_text(tally_traffic(run, group, {from}, {to}).bytes.front());
    };
    scene_.spots.push_back(
        {frame_, name, tip, [=](QPointF point) { std::apply(click, locate(point)); }});
  }

 private:
  [[nodiscard]] bool is_roomy() const { return cell_.width() > 44 && cell_.height() > 20; }

  [[nodiscard]] bool is_nvlink(std::size_t at) const {
    const std::size_t width = matrix_.columns.size();
    return run_.job().topology.same_domain(matrix_.rows[at / width] * matrix_.group,
                                           matrix_.columns[at % width] * matrix_.group);
  }

  static QColor shade(bool nvlink, double share) {
    return theme().tint(nvlink ? theme().nvlink : theme().outbound, 0.18 + 0.82 * std::sqrt(share));
  }

  [[nodiscard]] QColor color_of(std::size_t at) const {
    if (matrix_.bytes[at] == 0) return theme().paper;
    return shade(is_nvlink(at), static_cast<double>(matrix_.bytes[at]) / most_[is_nvlink(at)]);
  }

  [[nodiscard]] QRectF area_of(std::size_t at) const {
    const std::size_t row = at / matrix_.columns.size();
    const std::size_t column = at % matrix_.columns.size();
    return {frame_.topLeft() + QPointF(column * cell_.width(), row * cell_.height()), cell_};
  }

  void draw_cells() {
    const bool gaps = std::min(cell_.width(), cell_.height()) > 9;
    if (!gaps) ink_.fill(frame_, theme().paper);
    for (std::size_t at = 0; at < matrix_.bytes.size(); ++at) {
      if (gaps) {
        ink_.box(inset(area_of(at), 0.7), color_of(at), 2);
      } else if (matrix_.bytes[at] > 0) {
        ink_.fill(area_of(at), color_of(at));
      }
      if (is_roomy() && matrix_.bytes[at] > 0) {
        ink_.label(area_of(at), bytes_text(matrix_.bytes[at]),
                   {10, text_on(color_of(at)), false, Qt::AlignHCenter});
      }
    }
  }

  /// The labels on one side, and on the other the load of each group's NICs.
  void draw_axis(const std::vector<int>& groups, bool senders, bool with_loads) {
    const double pitch = senders ? cell_.height() : cell_.width();
    const double needed =
        senders ? 13 : Ink::width(QString::number(groups.back()), {.size = 10}) + 5;
    std::size_t every = 1;
    while (every * pitch < needed * (every > 1 ? 1.5 : 1)) every *= 2;
    const Rank bottleneck = with_loads ? run_.bottleneck_rank() : -1;
    std::optional<QPointF> mark;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const auto strip = [&](double offset, double size) {
        return senders ? QRectF(frame_.left() + offset, frame_.top() + i * pitch, size, pitch)
                       : QRectF(frame_.left() + i * pitch, frame_.top() + offset, pitch, size);
      };
      const QRectF label = senders ? strip(-30, 27) : strip(-17, 14);
      const bool colored = matrix_.group == 1 && every == 1;
      const QColor color = rank_color(groups[i]);
      if (colored) ink_.box(inset(label, 0.7), color, 3);
      if (i % every == 0) {
        ink_.text(label.adjusted(-20, 0, 20, 0), QString::number(groups[i]),
                  {10, colored ? text_on(color) : theme().muted, colored, Qt::AlignHCenter});
      }
      if (!with_loads) continue;
      const Direction way = senders ? Direction::out : Direction::in;
      const QRectF meter = strip((senders ? frame_.width() : frame_.height()) + 5, 9);
      ink_.fill(meter, theme().load(group_load(groups[i], way)));
      if (bottleneck >= 0 && bottleneck / matrix_.group == groups[i] &&
          run_.job().topology.links()[*run_.bottleneck].direction == way) {
        mark = meter.center();
      }
    }
    if (mark) add_bottleneck_mark(scene_, *mark);
  }

  [[nodiscard]] double group_load(int index, Direction way) const {
    const std::vector<Rank>& ranks = run_.job().workload().ranks;
    const auto first = std::lower_bound(ranks.begin(), ranks.end(), index * matrix_.group);
    const auto last = std::lower_bound(first, ranks.end(), (index + 1) * matrix_.group);
    double sum = 0;
    for (auto rank = first; rank != last; ++rank) {
      sum += run_.load(run_.job().topology.nic(*rank, way), scene_.session.playhead());
    }
    return sum / std::max<Index>(1, last - first);
  }

  Scene& scene_;
  Ink& ink_;
  const Run& run_;
  const TrafficMatrix& matrix_;
  std::array<Index, 2> most_{};  // in a network cell, and in an NVLink cell
  QRectF frame_;
  QSizeF cell_;
};

/// Every target rank as a small square that fills up.
void draw_target_fill(Scene& scene, QRectF area, const Run& run) {
  Ink& ink = scene.ink;
  ink.card(area);
  area.adjust(12, 8, -12, -10);
  std::vector<std::pair<Rank, double>> targets;
  double sum = 0;
  for (const Rank rank : run.job().workload().ranks) {
    if (run.ranks[rank].deliveries.empty()) continue;
    sum += targets.emplace_back(rank, run.ranks[rank].filled(scene.session.playhead())).second;
  }
  QRectF title = cut_top(area, 26).adjusted(0, 0, 0, -4);
  ink.word(title, "Targets", {14, theme().text, true});
  if (targets.empty()) return;
  const Index count = std::ssize(targets);
  ink.text(title,
           QString("ranks %1 to %2, %3 full")
               .arg(targets.front().first)
               .arg(targets.back().first)
               .arg(percent_text(sum / count)),
           small_print(Qt::AlignRight));
  // Whole nodes to a line.
  const Index per_node = std::min<Index>(run.common_node_size(), count);
  const double square = std::sqrt(area.width() * area.height() / count);
  const Index columns =
      per_node * std::max<Index>(1, std::lround(area.width() / square / per_node));
  const QSizeF size(area.width() / columns, area.height() / ceil_div(count, columns));
  for (Index i = 0; i < count; ++i) {
    const auto [rank, filled] = targets[i];
    const Index line = i / columns;
    const QRectF whole(area.topLeft() + QPointF(i % columns * size.width(), line * size.height()),
                       size);
    QRectF cell = inset(whole, size.width() > 5 ? 0.8 : 0);

    const bool labelled = size.height() > 26 && size.width() > 20;
    const QColor color = labelled ? rank_color(rank) : theme().inbound;
    ink.fill(cell, theme().tint(color, 0.18));
    if (labelled)
      ink.label(cut_top(cell, 13), QString::number(rank),
                {9, theme().text, false, Qt::AlignHCenter});
    if (filled > 0) ink.fill(cut_bottom(cell, cell.height() * filled), color);
    if (rank == scene.session.selection().rank) ink.frame(whole, QPen(theme().text, 2));
    add_rank_spot(scene, whole, rank);
  }
}

/// The busiest pair over the network if there is one, among the selected rank's if it has any.
std::pair<int, int> busiest_pair(const TrafficMatrix& matrix, Rank selected) {
  std::pair<int, int> best;
  std::tuple<bool, bool, Index> most{};
  auto bytes = matrix.bytes.begin();
  for (const int row : matrix.rows) {
    for (const int column : matrix.columns) {
      const int own = selected < 0 ? -1 : selected / matrix.group;
      const std::tuple score{row == own || column == own, row != column, *bytes};
      if (*bytes++ > 0 && score > most)
        std::tie(best, most) = std::pair(std::pair(row, column), score);
    }
  }
  return best;
}

}  // namespace

std::optional<std::size_t> TrafficMatrix::find(Rank from, Rank to) const {
  const auto row = std::lower_bound(rows.begin(), rows.end(), from / group);
  if (row == rows.end() || *row != from / group) return std::nullopt;
  const auto column = std::lower_bound(columns.begin(), columns.end(), to / group);
  if (column == columns.end() || *column != to / group) return std::nullopt;
  return (row - rows.begin()) * columns.size() + (column - columns.begin());
}

TrafficMatrix traffic_matrix(const Run& run, int group) {
  std::vector<bool> sends(run.ranks.size());
  std::vector<bool> receives(run.ranks.size());
  for (const Traffic& pair : run.traffic)
    sends[pair.from / group] = receives[pair.to / group] = true;
  std::vector<int> rows;
  std::vector<int> columns;
  for (int i = 0; i < std::ssize(sends); ++i) {
    if (sends[i]) rows.push_back(i);
    if (receives[i]) columns.push_back(i);
  }
  return tally_traffic(run, group, std::move(rows), std::move(columns));
}

void draw_heat_map(Scene& scene, QRectF area, const Run& run, HeatMap& map) {
  const TrafficMatrix& matrix = map.matrix;
  const int group = matrix.group;
  const std::vector<Flow> flows = run.flows(scene.session.playhead());
  const auto select_receiver = [&session = scene.session](int, Rank to) {
    session.select_rank(to);
  };
  QRectF legend = cut_bottom(area, 18);
  cut_bottom(area, 8);
  scene.ink.word(legend, "Cells hold the bytes of the whole run. Edges show NICs at the playhead:",
                 small_print());
  scene.ink.ramp(legend, "idle", "full", [](double share) { return theme().load(share); });

  QRectF side = cut_right(area, area.width() * 0.41);
  cut_right(area, 14);
  MatrixPicture whole(scene, run, matrix);
  whole.draw(area,
             group == 1                  ? "Rank to rank"
             : run.every_node_has(group) ? "Node to node"
                                         : QString("In groups of %1 ranks").arg(group),
             flows, true);
  if (group == 1 || matrix.bytes.empty()) {
    whole.add_spot("matrix", select_receiver);
    return draw_target_fill(scene, side, run);
  }
  whole.add_spot("matrix", [&map](int from, int to) { map.opened = {from, to}; });
  const auto [from, to] = map.opened.value_or(busiest_pair(matrix, scene.session.selection().rank));
  if (const auto at = matrix.find(from * group, to * group)) whole.outline(*at);
  const auto ranks_of = [&](int index) {
    std::vector<int> ranks(std::min<Index>(group, std::ssize(run.ranks) - Index{index} * group));
    std::iota(ranks.begin(), ranks.end(), index * group);
    return ranks;
  };
  const TrafficMatrix ranks = tally_traffic(run, 1, ranks_of(from), ranks_of(to));
  MatrixPicture detail(scene, run, ranks);
  detail.draw(cut_top(side, side.height() * 0.55),
              group_name(run, group, from) + " → " + group_name(run, group, to), flows, false);
  detail.add_spot("ranks", select_receiver);
  cut_top(side, 12);
  draw_target_fill(scene, side, run);
}

}  // namespace restitch::gui
