#pragma once

#include <map>
#include <optional>

#include "gui/views/heading.hpp"

// The pictures of the sends view.
namespace restitch::gui {

/// Whether the job's GPUs are few enough to draw one by one.
bool diagram_fits(const Run& run, double width);
/// Nodes, GPUs, NICs and switches, with what is in flight at the playhead.
void draw_diagram(Scene& scene, QRectF area, const Run& run);

/// Where the diagram has put the GPUs' ports.
struct FlowEnds {
  struct Ports {
    QPointF nic;
    QPointF nvlink;
    double reach = 0;  // how far NVLink arcs may go, signed like y
    int inward = 1;    // the sign of y towards the fabric
  };
  std::map<Rank, Ports> gpus;
  double pitch = 0;  // from one GPU to the next
  double fabric_height = 0;
};

/// Network sends as ribbons as wide as their rate, and NVLink traffic as thin arcs. With a trail,
/// all its hops are drawn instead, whenever they run; its first graph must be of single ranks.
void draw_flows(Scene& scene, const Run& run, const FlowEnds& ends);

/// Bytes from groups of consecutive ranks to groups of consecutive ranks.
struct TrafficMatrix {
  int group = 1;                   // ranks in a row or column
  std::vector<int> rows, columns;  // the groups that send and receive, ascending
  std::vector<Index> bytes;        // row-major

  /// The index into `bytes`, where both ranks' groups are in the matrix.
  [[nodiscard]] std::optional<std::size_t> find(Rank from, Rank to) const;
};

/// Only the groups that take part get a row or column.
TrafficMatrix traffic_matrix(const Run& run, int group);

struct HeatMap {
  TrafficMatrix matrix;
  /// The sending and receiving group whose ranks are shown; by default the pair with most bytes.
  std::optional<std::pair<int, int>> opened;
};

void draw_heat_map(Scene& scene, QRectF area, const Run& run, HeatMap& map);

/// A trail hop by hop, with only its own ranks. It must have a hop.
void draw_hop_graph(Scene& scene, QRectF area, const Run& run, const Trail& trail);

/// "rank 3", "node 3" or "ranks 48-63", for the `index`-th group of `group` ranks.
QString group_name(const Run& run, int group, int index);
/// A warning sign that selects the bottleneck on a click.
void add_bottleneck_mark(Scene& scene, QPointF at);
/// Tells what the rank holds, and selects it on a click.
void add_rank_spot(Scene& scene, const QRectF& area, Rank rank);

}  // namespace restitch::gui
