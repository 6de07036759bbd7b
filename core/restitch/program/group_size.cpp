// The figures are those of NCCL 2.28 (src/enqueue.cc). A call takes at most one work batch on each
// channel that it uses. Where a device has one call for each peer and direction, NCCL keeps the
// order of its calls across kernels, so only the number of calls is bounded.
#include "restitch/program/group_size.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>

namespace restitch::program {
namespace {

constexpr int kernel_batches = 254;
constexpr int most_calls = 256;
constexpr int nvlink_channels = 32;  // for each peer
constexpr int network_channels = 2;
constexpr Index least_channel_bytes = Index{64} << 10;
constexpr Index most_nvlink_channel_bytes = Index{16} << 20;

/// What one device has in one group.
struct GroupLoad {
  int calls = 0;
  int batches = 0;
  bool repeats = false;  // a peer, in one direction
};

}  // namespace

GroupSize::GroupSize(const Job& job, const Seating& seating)
    : topology_(job.topology),
      seating_(seating),
      domain_devices_(topology_.domains()),
      batches_(topology_.gpus()) {
  std::set<std::pair<int, int>> seen;
  for (const Rank rank : job.workload().ranks) {
    const int domain = topology_.domain_of(rank);
    if (seen.emplace(domain, seating.device(rank)).second) ++domain_devices_[domain];
    devices_ = std::max(devices_, seating.device(rank) + 1);
  }
}

bool GroupSize::over_nvlink(const Operation& message) const {
  return message.lane == Lane::nvlink || seating_.one_domain;
}

int GroupSize::channels(const Operation& message) const {
  const Index parts = std::max<Index>(1, ceil_div(message.bytes(), least_channel_bytes));
  if (!over_nvlink(message)) return static_cast<int>(std::min<Index>(parts, network_channels));
  const int members = message.lane == Lane::nvlink
                          ? domain_devices_[topology_.domain_of(message.from.rank)]
                          : devices_;
  const auto fair_share = std::bit_floor<unsigned>(std::max(1, nvlink_channels / members));
  const auto by_size =
      std::bit_ceil<std::uint64_t>(ceil_div(message.bytes(), most_nvlink_channel_bytes));
  return static_cast<int>(std::clamp<Index>(static_cast<Index>(by_size),
                                            std::min<Index>(parts, fair_share), nvlink_channels));
}

/// NCCL stops while there is still room for a call on all channels.
int GroupSize::budget(const Operation& message) const {
  return kernel_batches - (over_nvlink(message) ? nvlink_channels : network_channels);
}

bool GroupSize::fit_one_kernel(std::span<const Operation> messages) {
  bool fits = true;
  for (const Operation& message : messages) {
    for (const Rank rank : {message.from.rank, message.to[0].rank}) {
      fits &= (batches_[seating_.device(rank)] += channels(message)) <= budget(message);
    }
  }
  for (const Operation& message : messages) {
    batches_[seating_.device(message.from.rank)] = batches_[seating_.device(message.to[0].rank)] =
        0;
  }
  return fits;
}

std::vector<int> GroupSize::split(std::span<const Operation> messages) {
  std::vector<int> groups(messages.size());
  if (fit_one_kernel(messages)) return groups;
  const auto pair_of = [&](int id) {
    return std::pair{seating_.device(messages[id].from.rank),
                     seating_.device(messages[id].to[0].rank)};
  };
  // First fit, a diagonal of the sender-by-receiver table at a time, keeps the groups even.
  std::map<std::pair<int, int>, int> turns;
  std::vector<std::tuple<int, int, int>> order;  // turn of the pair, diagonal, message
  order.reserve(messages.size());
  for (int id = 0; id < std::ssize(messages); ++id) {
    const auto [from, to] = pair_of(id);
    order.emplace_back(turns[{from, to}]++, (to - from + devices_) % devices_, id);
  }
  std::ranges::sort(order);

  std::map<std::pair<int, int>, int> latest;       // group, by pair
  std::map<std::pair<int, int>, GroupLoad> loads;  // by device and group
  for (const auto& [turn, diagonal, id] : order) {
    const auto [from, to] = pair_of(id);
    const int first = latest[{from, to}];
    const auto with_it = [&, turn = turn, id = id, ends = from == to ? 2 : 1](int device,
                                                                              int group) {
      const GroupLoad load = loads[{device, group}];
      return GroupLoad{load.calls + ends, load.batches + ends * channels(messages[id]),
                       load.repeats || (turn > 0 && group == first)};
    };
    const auto safe = [most = budget(messages[id])](GroupLoad load) {
      return load.calls <= most_calls && (load.batches <= most || !load.repeats);
    };
    int group = first;
    while (!safe(with_it(from, group)) || !safe(with_it(to, group))) ++group;
    loads[{from, group}] = with_it(from, group);
    if (from != to) loads[{to, group}] = with_it(to, group);
    groups[id] = latest[{from, to}] = group;
  }
  return groups;
}

}  // namespace restitch::program
