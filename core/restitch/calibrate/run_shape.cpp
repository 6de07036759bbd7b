#include "restitch/calibrate/run_shape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "restitch/base/limits.hpp"
#include "restitch/calibrate/log_text.hpp"
#include "restitch/calibrate/names.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

/// By rank: the node, and the GPU in it.
std::vector<std::pair<int, int>> listed_places(const LogRun& run) {
  std::map<std::string, std::pair<int, int>> next;
  std::vector<std::pair<int, int>> places;
  for (const std::string& host : run.hosts) {
    auto& place = next.try_emplace(host, static_cast<int>(next.size()), 0).first->second;
    places.emplace_back(place.first, place.second++);
  }
  return places;
}

/// The number of ranks that the list of devices or the cluster states, or 0.
int stated_ranks(const LogRun& run, const Cluster& cluster, int per_node) {
  if (!run.hosts.empty()) return static_cast<int>(run.hosts.size());
  if (!run.devices.empty() && !run.more_devices) return run.devices.back().rank + 1;
  return cluster.nodes * per_node;
}

/// The number of ranks, if the rows allow `op` and leave no doubt of it.
std::optional<int> count_ranks(const LogRun& run, CollectiveOp op, const Cluster& cluster,
                               int per_node) {
  const int stated = stated_ranks(run, cluster, per_node);
  const bool listed = !run.devices.empty() && !run.more_devices;
  if (stated > 0 && has_bus_factor(run, op, stated, !listed)) return stated;
  if (listed) return std::nullopt;
  const int least = run.devices.empty() ? 2 : run.devices.back().rank + 1;
  std::vector<int> counts;
  for (int ranks = per_node; ranks <= limits::ranks && counts.size() < 2; ranks += per_node) {
    if (ranks >= least && has_bus_factor(run, op, ranks, true)) counts.push_back(ranks);
  }
  if (counts.size() == 1) return counts.front();
  if (stated > 0 && has_bus_factor(run, op, stated, false)) return stated;
  return std::nullopt;
}

/// nccl-tests prints a redop for send/recv too.
bool columns_allow(const LogRun& run, CollectiveOp op) {
  return (op == CollectiveOp::send_recv || run.has_redop.value_or(reduces(op)) == reduces(op)) &&
         run.has_root.value_or(has_root(op)) == has_root(op);
}

CollectiveOp infer_op(const LogRun& run, const Cluster& cluster, int per_node,
                      std::vector<std::string>& notes) {
  using enum CollectiveOp;
  const auto take = [&](CollectiveOp op, std::string_view source) {
    notes.push_back(fmt::format("{} is taken for {}, from {}.", run.origin, name_of(op), source));
    return op;
  };
  const std::optional<CollectiveOp> named = op_in_file_name(run.origin);
  if (named && count_ranks(run, *named, cluster, per_node)) return take(*named, "its name");
  if (const LogRow& row = fastest_row(run); row.bus_bandwidth > 1.3 * row.algorithm_bandwidth)
    return take(all_reduce, "its bus bandwidth");
  if (named) return *named;  // the caller says what is amiss
  std::vector<std::string_view> names;
  for (const CollectiveOp op : {all_reduce, reduce_scatter, all_gather, all_to_all, broadcast,
                                reduce, gather, scatter, send_recv}) {
    if (columns_allow(run, op) && count_ranks(run, op, cluster, per_node))
      names.push_back(name_of(op));
  }
  if (names.size() == 1 && stated_ranks(run, cluster, per_node) > 0)
    return take(parse_collective_op(names.front()), "its bus bandwidth and columns");
  throw InputError(
      fmt::format("{}: the log does not name its collective{}{}; give it with --op, as in --op {}",
                  run.origin, names.size() < 2 ? "" : ", and its rows fit ",
                  names.size() < 2 ? "" : fmt::to_string(fmt::join(names, " and ")),
                  names.empty() ? "all_reduce" : names.front()));
}

[[noreturn]] void fail_to_count(const LogRun& run, CollectiveOp op, int stated) {
  if (stated == 0) {
    throw InputError(fmt::format(
        "{}: the log lists {} devices; give the run's shape with --set cluster.nodes=N --set "
        "cluster.gpus_per_node=G",
        run.origin, run.devices.empty() ? "no" : "only its first"));
  }
  const LogRow& row = fastest_row(run);
  throw InputError(fmt::format(
      "{}: busbw is {:.3f} times algbw, but {} on {} ranks would give {:.3f}; check --op, "
      "cluster.nodes and cluster.gpus_per_node",
      run.origin, row.bus_bandwidth / row.algorithm_bandwidth, name_of(op), stated,
      bus_factor(op, stated)));
}

}  // namespace

int gpus_per_node_of(const LogRun& run) {
  int widest = 0;
  for (const auto& [node, gpu] : listed_places(run)) widest = std::max(widest, gpu + 1);
  if (widest > 0 || run.devices.empty()) return widest;
  // A shortened list tells only if it reaches a second node, and numbers the devices as the ranks.
  const int last = std::ranges::max(run.devices, {}, &LogDevice::device).device;
  if (last < 0 || last >= run.devices.back().rank) return 0;
  const LogDevice& first = run.devices.front();
  const bool regular = std::ranges::all_of(run.devices, [&](const LogDevice& each) {
    return each.device == each.rank % (last + 1) &&
           (each.host == first.host) == (each.rank / (last + 1) == first.rank / (last + 1));
  });
  // Only the end of the list, or the end of a node, shows a node's last GPU.
  const bool ends = !run.more_devices && run.devices.back().device == last;
  const bool wraps = std::ranges::count(run.devices, last + 1, &LogDevice::rank) > 0;
  return regular && (ends || wraps) ? last + 1 : 0;
}

Collective collective_of(const LogRun& run, const Cluster& cluster,
                         std::vector<std::string>& notes) {
  const int listed_per_node = gpus_per_node_of(run);
  const int per_node = listed_per_node > 0 ? listed_per_node : cluster.gpus_per_node;
  const int stated = stated_ranks(run, cluster, per_node);
  if (stated == 1)
    throw InputError(fmt::format("{}: a run on one GPU says nothing about links", run.origin));
  Collective collective{.op = run.op ? *run.op : infer_op(run, cluster, per_node, notes)};
  if (collective.op == CollectiveOp::all_to_all_v || collective.op == CollectiveOp::barrier) {
    throw InputError(fmt::format("{}: the rows of a log do not say what {} moves", run.origin,
                                 name_of(collective.op)));
  }
  const std::optional<int> count = count_ranks(run, collective.op, cluster, per_node);
  if (!count) fail_to_count(run, collective.op, stated);
  if (*count != stated) {
    notes.push_back(
        fmt::format("{} is taken to have {} ranks, from its bus bandwidth.", run.origin, *count));
  }
  std::vector<std::pair<int, int>> places = listed_places(run);
  for (auto rank = static_cast<int>(places.size()); rank < *count; ++rank)
    places.emplace_back(rank / per_node, rank % per_node);
  for (const auto& [node, gpu] : places) {
    if (gpu >= cluster.gpus_per_node || (cluster.nodes > 0 && node >= cluster.nodes) ||
        Index{node + 1} * cluster.gpus_per_node > limits::ranks) {
      throw InputError(
          fmt::format("{}: the run, of {} ranks, has more GPUs or nodes than the cluster given",
                      run.origin, *count));
    }
    collective.ranks.push_back(node * cluster.gpus_per_node + gpu);
  }
  return collective;
}

}  // namespace restitch
