#pragma once

#include <array>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "gui/data/curve.hpp"
#include "restitch/report/report.hpp"

// A plan and its trace, indexed once on a background thread so that painting never visits every
// operation.
namespace restitch::gui {

inline bool is_message(const Operation& operation) {
  return operation.kind == OpKind::transfer || operation.kind == OpKind::broadcast;
}

/// Calls `visit(from, to)` for each pair of ranks that the operation joins.
template <class Visit>
void each_hop(const Operation& operation, Visit visit) {
  if (!is_message(operation) && operation.kind != OpKind::signal) return;
  Rank from = operation.from.rank;
  for (const Place& to : operation.to) visit(std::exchange(from, to.rank), to.rank);
}

/// In seconds from the start of a run.
struct Interval {
  double begin = 0;
  double end = 0;

  [[nodiscard]] double seconds() const { return end - begin; }
  bool operator==(const Interval&) const = default;
};

/// The part of an operation that is drawn.
struct Bar {
  double start = 0;
  double end = 0;
  int operation = 0;
  Rank origin = 0;  // the rank that first held or finished its data
  Lane lane = Lane::network;
};

/// Bars that do not overlap, in order.
using Strip = std::vector<Bar>;

struct LaneBars {
  Strip merged;               // covers all the time that the lane is busy
  std::vector<Strip> strips;  // operations side by side; empty where `merged` shows them all
};

/// The positions that an operation writes to a rank's target.
struct Delivery {
  Range range;
  int operation = 0;
};

/// The part of a target that comes from one rank, in shares of the whole target.
struct Portion {
  double size = 0;
  Curve arriving;  // per second
};

/// The most ranks of a job whose targets are told apart by origin.
inline constexpr std::size_t most_ranks_in_detail = 400;

struct RankActivity {
  std::array<LaneBars, lane_count> lanes;
  std::vector<Delivery> deliveries;
  Curve arriving;                    // shares of the target per second
  std::map<Rank, Portion> portions;  // by origin
  Curve memory;                      // extra bytes that hold live data
  Index set_aside = 0;               // extra bytes that the plan allocates

  /// The share of the target that has arrived.
  [[nodiscard]] double filled(double time) const { return arriving.area(time); }
};

/// A node, or a group that begins with it. Rates are summed over the ports of the job's ranks.
struct NodeActivity {
  int node = 0;
  std::vector<Rank> ranks;
  Curve out, in, nvlink;
  double nic_bandwidth = 0;
  double nvlink_bandwidth = 0;
};

/// One direction of a link between sites that carries something.
struct SiteTraffic {
  LinkId link = 0;
  std::string name;  // "east → west"
};

/// All that one rank sends to another.
struct Traffic {
  Rank from = 0;
  Rank to = 0;
  Index bytes = 0;
};

/// The operations in flight between two ranks at one moment, with data of one origin.
struct Flow {
  Rank from = 0;
  Rank to = 0;
  int operation = 0;   // the first of them
  double rate = 0;     // each operation's bytes over its duration, summed
  bool terms = false;  // carries terms of a reduction rather than finished values
};

struct Run {
  Plan plan;
  Trace trace;
  Report report;
  std::optional<LinkId> bottleneck;
  Strip critical;
  std::vector<bool> on_critical_path;  // by operation
  std::vector<bool> carries_terms;     // by operation
  std::vector<Rank> origins;           // by operation
  std::vector<RankActivity> ranks;     // by rank
  std::vector<NodeActivity> nodes;     // those of the job, ascending
  std::vector<NodeActivity> groups;    // of `group_size` nodes each; none for a small job
  int group_size = 1;
  std::vector<Curve> links;            // bytes per second, by link
  Curve network, nvlink;               // bytes per second in all
  std::array<Curve, lane_count> work;  // bytes per second, by lane
  std::vector<Traffic> traffic;
  std::vector<Span> blocks;  // each covers a fixed number of consecutive operations

  [[nodiscard]] const Job& job() const { return *plan.job; }
  [[nodiscard]] const Operation& operation(int id) const { return plan.schedule.operations[id]; }
  [[nodiscard]] bool simulated() const { return trace.origin.starts_with("simulated"); }
  /// The rate that counts as fully loaded. A measured run did not use the scenario's links, so it
  /// is held against its own peak.
  [[nodiscard]] double full_rate(const Curve& curve, double nominal) const {
    return simulated() && nominal > 0 ? nominal : std::max(curve.peak(), 1.0);
  }
  /// From 0 to 1.
  [[nodiscard]] double load(LinkId link, double time) const;
  [[nodiscard]] std::vector<Flow> flows(double time) const;
  /// The first rank of the job that has the link, or -1.
  [[nodiscard]] Rank rank_at(LinkId id) const;
  [[nodiscard]] Rank bottleneck_rank() const { return bottleneck ? rank_at(*bottleneck) : -1; }
  [[nodiscard]] bool crosses(Rank from, Rank to, LinkId link) const;
  /// Null where the cluster has no pools.
  [[nodiscard]] const Cluster* pool_of(int node) const;
  /// The most consecutive ranks that can be grouped without joining two nodes.
  [[nodiscard]] int common_node_size() const;
  [[nodiscard]] bool every_node_has(int gpus) const;
  [[nodiscard]] std::vector<SiteTraffic> site_traffic() const;
};

using RunPtr = std::shared_ptr<const Run>;

/// The plan must be one that verifies.
RunPtr index_run(Plan plan, Trace trace, Report report);

}  // namespace restitch::gui
