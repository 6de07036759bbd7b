// A barrier is over once every rank has heard, at first or second hand, from every other.
#include <bit>

#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/collective/group.hpp"
#include "restitch/planner/collective/spread.hpp"
#include "restitch/schedule/builder.hpp"

namespace restitch::collective {
namespace {

class Signals {
 public:
  Signals(const Job& job, Index max_operations) : job_(job), builder_(job, max_operations) {}

  void send(int round, Rank from, Rank to) {
    if (from == to) return;
    require_path(job_.topology, from, to);
    builder_.signal(round, from, to);
  }

  /// Each member signals the one 1, 2, 4, ... places on. Returns the first round after.
  int disseminate(int round, std::span<const Rank> group) {
    for (std::size_t distance = 1; distance < group.size(); distance *= 2, ++round) {
      for (std::size_t i = 0; i < group.size(); ++i) {
        send(round, group[i], group[(i + distance) % group.size()]);
      }
    }
    return round;
  }

  Schedule finish(std::string method) { return std::move(builder_).finish(std::move(method)); }

 private:
  const Job& job_;
  Builder builder_;
};

}  // namespace

Schedule ring_barrier(const Job& job, Index max_operations) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  const int size = static_cast<int>(ranks.size());
  Signals signals(job, max_operations);
  for (int hop = 0; hop < 2 * (size - 1); ++hop) {
    signals.send(hop, ranks[hop % size], ranks[(hop + 1) % size]);
  }
  return signals.finish("a token, twice round a ring");
}

Schedule tree_barrier(const Job& job, Index max_operations) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  const auto level = [](std::size_t label) { return static_cast<int>(std::bit_width(label)); };
  const int levels = level(ranks.size());
  Signals signals(job, max_operations);
  for (std::size_t label = 2; label <= ranks.size(); ++label) {
    const Rank child = ranks[label - 1];
    const Rank parent = ranks[label / 2 - 1];
    signals.send(levels - level(label), child, parent);
    signals.send(levels + level(label) - 3, parent, child);
  }
  return signals.finish("up and down a binary tree");
}

Schedule doubling_barrier(const Job& job, Index max_operations) {
  Signals signals(job, max_operations);
  signals.disseminate(0, job.workload().ranks);
  return signals.finish("signals at doubling distances");
}

Schedule direct_barrier(const Job& job, Index max_operations) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  require_room(job, std::ssize(ranks) * (std::ssize(ranks) - 1), max_operations);
  Signals signals(job, max_operations);
  for (const Rank from : ranks) {
    for (const Rank to : ranks) signals.send(0, from, to);
  }
  return signals.finish("every rank signals every other");
}

Schedule hierarchical_barrier(const Job& job, Index max_operations) {
  const std::vector<Domain> domains = domains_of(job.topology, job.workload().ranks);
  Signals signals(job, max_operations);
  std::vector<Rank> leaders;
  for (const Domain& domain : domains) {
    leaders.push_back(domain.gateway(0));
    for (const Rank rank : domain.members) signals.send(0, rank, leaders.back());
  }
  const int round = signals.disseminate(1, leaders);
  for (const Domain& domain : domains) {
    for (const Rank rank : domain.members) signals.send(round, domain.gateway(0), rank);
  }
  return signals.finish("signals through a leader in each domain");
}

}  // namespace restitch::collective
