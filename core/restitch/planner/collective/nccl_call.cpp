#include <algorithm>
#include <map>

#include "restitch/planner/collective/group.hpp"
#include "restitch/planner/collective/nccl.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

/// As `ncclNvlsSupported` has it.
bool switch_supports(DType dtype, ReduceOp op) {
  using enum DType;
  if (dtype == float32 || dtype == float64) return op == ReduceOp::sum;
  return (dtype == float16 || dtype == bfloat16 || dtype == int32 || dtype == int64) &&
         (op == ReduceOp::sum || op == ReduceOp::min || op == ReduceOp::max);
}

/// Adds up the messages of a group of sends and receives.
class LoadCounter {
 public:
  LoadCounter(const Topology& topology, std::span<const Rank> ranks)
      : topology_(topology),
        link_bytes_(topology.links().size()),
        peers_(2 * topology.gpus()),
        nic_peers_(peers_.size()) {
    for (const Rank rank : ranks) on_rail_.try_emplace(rail_in_node(rank, rank), rank);
  }

  void add(Rank from, Rank to, Index bytes) {
    if (from == to) load_.own_message = std::max(load_.own_message, bytes);
    if (from == to || bytes == 0) return;
    note_peers(2 * to + 1, 1, !topology_.same_domain(from, to));
    send(from, to, {bytes, bytes, 1});
    if (!topology_.same_domain(from, to)) link_bytes_[topology_.nic(to, Direction::in)] += bytes;
  }

  /// Every rank sends `bytes[i]` to `ranks[i]`. The routes to the ranks of one leaf differ only in
  /// their last link, so a sender in another domain takes them all as one.
  void add_all_to_all(std::span<const Rank> ranks, std::span<const Index> bytes) {
    std::map<std::pair<int, int>, std::vector<int>> leaves;  // with the rail
    for (int i = 0; i < std::ssize(ranks); ++i) {
      if (bytes[i] > 0)
        leaves[{topology_.leaf_of(ranks[i]), topology_.rail_of(ranks[i])}].push_back(i);
    }
    for (const auto& [leaf, members] : leaves) {
      Messages all{.count = static_cast<int>(members.size())};
      std::vector<bool> near(topology_.domains());
      for (const int i : members) {
        all.bytes += bytes[i];
        all.largest = std::max(all.largest, bytes[i]);
        near[topology_.domain_of(ranks[i])] = true;
      }
      int far_senders = 0;
      Rank far = 0;
      for (const Rank from : ranks) {
        if (near[topology_.domain_of(from)]) {
          for (const int i : members) add(from, ranks[i], bytes[i]);
        } else {
          send(far = from, ranks[members[0]], all);
          ++far_senders;
        }
      }
      for (const int i : far_senders > 0 ? members : std::vector<int>()) {
        collective::require_path(topology_, relay_for(far, ranks[i]), ranks[i]);
        note_peers(2 * ranks[i] + 1, far_senders, true);
        link_bytes_[topology_.nic(ranks[i], Direction::in)] += bytes[i] * far_senders;
      }
    }
  }

  SendRecvLoad total() {
    for (std::size_t id = 0; id < link_bytes_.size(); ++id) {
      if (link_bytes_[id] == 0) continue;
      const Link& link = topology_.links()[id];
      double& most = link.kind == Link::Kind::nvlink ? load_.nvlink_seconds : load_.nic_seconds;
      most = std::max(most, link_bytes_[id] / link.bandwidth);
    }
    return load_;
  }

 private:
  struct Messages {
    Index bytes = 0;
    Index largest = 0;
    int count = 0;
  };

  void note_peers(int end, int count, bool over_network) {
    load_.peers = std::max(load_.peers, peers_[end] += count);
    if (over_network) load_.nic_peers = std::max(load_.nic_peers, nic_peers_[end] += count);
  }

  /// NCCL sends through the NIC of its node that is on the receiver's rail (PXN).
  [[nodiscard]] Rank relay_for(Rank from, Rank to) const {
    const auto found = on_rail_.find(rail_in_node(from, to));
    const bool own_nic =
        found == on_rail_.end() || topology_.rail_of(from) == topology_.rail_of(to);
    return own_nic ? from : found->second;
  }

  /// Counts all but the receiver's peers and its NIC.
  void send(Rank from, Rank to, Messages messages) {
    const bool over_network = !topology_.same_domain(from, to);
    note_peers(2 * from, messages.count, over_network);
    Index& largest = over_network ? load_.nic_message : load_.nvlink_message;
    largest = std::max(largest, messages.largest);
    const Rank relay = over_network ? relay_for(from, to) : from;
    collective::require_path(topology_, relay, to);
    if (relay != from) cross(from, relay, messages.bytes);
    cross(relay, to, messages.bytes);
  }

  [[nodiscard]] std::pair<int, int> rail_in_node(Rank node_mate, Rank rail_mate) const {
    return {topology_.node_of(node_mate), topology_.rail_of(rail_mate)};
  }

  void cross(Rank from, Rank to, Index bytes) {
    (topology_.same_domain(from, to) ? load_.nvlink_bytes : load_.network_bytes) += bytes;
    route_.clear();
    topology_.append_route(from, to, route_);
    if (!topology_.same_domain(from, to)) route_.pop_back();
    for (const LinkId link : route_) link_bytes_[link] += bytes;
  }

  const Topology& topology_;
  SendRecvLoad load_;
  std::map<std::pair<int, int>, Rank> on_rail_;
  std::vector<Index> link_bytes_;
  std::vector<int> peers_;  // two for each rank: as a sender, and as a receiver
  std::vector<int> nic_peers_;
  std::vector<LinkId> route_;
};

SendRecvLoad send_recv_load(const Topology& topology, const Collective& collective) {
  using enum CollectiveOp;
  const std::vector<Rank>& ranks = collective.ranks;
  const Index size = std::ssize(ranks);
  const int element = size_of(collective.dtype);
  const auto part = [&](Index i) {
    return torch_chunk({0, collective.bytes / element}, size, i).size() * element;
  };
  LoadCounter counter(topology, ranks);
  if (collective.op == all_to_all) {
    std::vector<Index> parts(size);
    for (Index i = 0; i < size; ++i) parts[i] = part(i);
    counter.add_all_to_all(ranks, parts);
    return counter.total();
  }
  for (Index i = 0; i < size; ++i) {
    if (collective.op == send_recv) {
      counter.add(ranks[i], ranks[(i + 1) % size], collective.bytes);
    } else if (collective.op == gather) {
      counter.add(ranks[i], collective.root, part(i));
    } else if (collective.op == scatter) {
      counter.add(collective.root, ranks[i], part(i));
    } else {
      for (Index j = 0; j < size; ++j)
        counter.add(ranks[i], ranks[j], collective.counts[i][j] * element);
    }
  }
  return counter.total();
}

}  // namespace

NcclCall describe_call(const Topology& topology, const Collective& collective) {
  std::vector<Rank> ranks = collective.ranks;
  std::ranges::sort(ranks);
  const std::vector<collective::Domain> domains = collective::domains_of(topology, ranks);
  NcclCall call{.op = collective.op,
                .bytes = collective.bytes,
                .switch_can_reduce =
                    !reduces(collective.op) || switch_supports(collective.dtype, collective.reduce),
                .ranks = static_cast<int>(ranks.size()),
                .domains = static_cast<int>(domains.size()),
                .nics = collective::stripe_count(domains)};
  for (const collective::Domain& domain : domains) {
    const int members = static_cast<int>(domain.members.size());
    call.widest_domain = std::max(call.widest_domain, members);
    if (members > 1) call.narrowest_domain = std::min(call.narrowest_domain, members);
    if (domains.size() == 1) break;
    collective::require_path(topology, domains.front().gateway(0), domain.gateway(0));
    // NCCL gives every NIC the same share, so the slowest sets the pace.
    double slowest = unlimited;
    for (const Rank rank : domain.gateways) {
      slowest = std::min(slowest, topology.links()[topology.nic(rank, Direction::out)].bandwidth);
    }
    call.nic_bandwidth = std::min(call.nic_bandwidth, slowest * domain.gateways.size());
  }
  if (is_point_to_point(collective.op)) call.load = send_recv_load(topology, collective);
  if (collective.op == CollectiveOp::barrier) {
    // NCCL has no barrier; PyTorch all-reduces one element.
    call.op = CollectiveOp::all_reduce;
    call.bytes = size_of(DType::float32);
  }
  return call;
}

}  // namespace restitch
