// Both ends of a message get its round from the one schedule, so all ranks issue their groups in
// one order. Whatever a step waited for, all of its groups wait for.
#include "restitch/program/groups.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "restitch/program/group_size.hpp"
#include "restitch/schedule/steps.hpp"

namespace restitch::program {
namespace {

/// A chain of h hops in s slices takes (s + h - 1) / s times as long as one hop.
constexpr Index slices_per_relay = 32;
constexpr Index max_slices = 256;
constexpr Index least_slice_bytes = Index{64} << 10;
/// Slicing stops at about so many messages in a plan.
constexpr Index most_sliced_messages = 500'000;

/// The operations of one round and lane, on all ranks.
using Wave = std::span<const Operation>;

std::vector<Wave> waves_of(const Schedule& schedule) {
  std::vector<Wave> waves;
  for (Wave rest = schedule.operations; !rest.empty(); rest = rest.subspan(waves.back().size())) {
    waves.emplace_back(rest.begin(), std::ranges::find_if(rest, [&](const Operation& op) {
                         return op.round != rest[0].round || op.lane != rest[0].lane;
                       }));
  }
  return waves;
}

bool is_chain(const Operation& op) { return op.kind == OpKind::broadcast; }

/// In this order the messages of a group between two ranks are neighbours, and so one flow.
auto issue_order(const Operation& op) {
  return std::tuple{op.round, op.lane, op.from.rank, op.to[0].rank};
}

/// More slices fill a chain sooner, and each costs a group: the sum is least at the square root.
/// Other messages of the wave get as many, or they would hold up a whole group.
Index slices_for(const Topology& topology, Wave wave) {
  const double per_group = topology.host().per_bucket + 2 * topology.host().per_message;
  double slices = 1;
  for (const Operation& op : wave) {
    if (op.to.size() < 2) continue;
    double rate = unlimited;
    double latency = 0;
    Rank from = op.from.rank;
    for (const Place& place : op.to) {
      const Wire wire = topology.joint_wire(std::exchange(from, place.rank), place.rank);
      rate = std::min({rate, wire.bandwidth * wire.efficiency, wire.pair_rate});
      latency = std::max(latency, wire.latency);
    }
    const auto relays = static_cast<double>(op.to.size() - 1);
    const double best =
        std::sqrt(relays * static_cast<double>(op.bytes()) / rate / (per_group + latency));
    slices = std::max(slices, std::min(best, relays * slices_per_relay));
  }
  return std::min<Index>(std::llround(slices), max_slices);
}

/// Part of an operation, at one of its ends.
Place advanced_by(Place place, Index elements) {
  if (place.space == Space::scratch) place.offset += elements * size_of(place.dtype);
  return place;
}

class GroupCutter {
 public:
  GroupCutter(const Job& job, const Schedule& given, const std::vector<Wave>& waves,
              GroupSize& size)
      : topology_(job.topology),
        given_(given),
        size_(size),
        steps_(given, topology_.gpus()),
        rounds_(steps_.all().size()) {
    Index hops = 1;
    for (const Wave wave : waves) {
      if (std::ranges::none_of(wave, is_chain)) continue;
      for (const Operation& op : wave) hops += std::ssize(op.to);
    }
    const Index affordable = std::max<Index>(1, most_sliced_messages / hops);
    for (const Wave wave : waves) {
      if (is_communication(wave[0].lane)) {
        add_messages(wave, std::min(affordable, slices_for(topology_, wave)));
      } else {
        add_local(wave);
      }
    }
    add_step_waits();
  }

  Schedule schedule;
  std::vector<int> origins;

 private:
  /// One hop of one slice.
  struct Piece {
    Operation message;  // its round counts from the start of the wave
    int origin = 0;
    int hop = 0;
    int arrival = -1;  // the piece that brings what this one passes on
  };
  /// For each lane, the first and last new round of an old step.
  using Rounds = std::array<std::optional<std::pair<int, int>>, lane_count>;

  [[nodiscard]] int id_of(const Operation& op) const {
    return static_cast<int>(&op - given_.operations.data());
  }

  void note_round(int step, const Operation& op) {
    auto& rounds = rounds_[step][static_cast<int>(op.lane)];
    rounds = {rounds ? rounds->first : op.round, op.round};
  }

  void add_local(Wave wave) {
    for (const Operation& op : wave) {
      origins.push_back(id_of(op));
      schedule.operations.emplace_back(op).round = next_round_;
      note_round(steps_.of_operation(id_of(op))[0], schedule.operations.back());
    }
    ++next_round_;
  }

  /// Nothing in a group may depend on another call in it, so slice s makes hop h in round s + h.
  void cut(const Operation& op, Index most_slices, std::vector<Piece>& pieces) const {
    const Index slices = std::clamp<Index>(op.bytes() / least_slice_bytes, 1, most_slices);
    const Index size = ceil_div(ceil_div(op.range.size(), slices), 16) * 16;
    for (int slice = 0; slice == 0 || slice * size < op.range.size(); ++slice) {
      const Index skipped = slice * size;
      const Range range =
          intersect(op.range, {op.range.begin + skipped, op.range.begin + skipped + size});
      for (int hop = 0; hop < std::ssize(op.to); ++hop) {
        const Place& from = hop == 0 ? op.from : op.to[hop - 1];
        const Place& to = op.to[hop];
        const Lane lane = topology_.same_domain(from.rank, to.rank) ? Lane::nvlink : Lane::network;
        pieces.push_back({{is_chain(op) ? OpKind::transfer : op.kind,
                           lane,
                           slice + hop,
                           range,
                           advanced_by(from, skipped),
                           {advanced_by(to, skipped)}},
                          id_of(op),
                          hop,
                          hop == 0 ? -1 : static_cast<int>(pieces.size()) - 1});
      }
    }
  }

  /// Gives the pieces their final rounds: more than one for those that crowd a group.
  void split_crowded(std::vector<Piece>& pieces, const std::vector<int>& order) {
    for (std::size_t first = 0, last = 0; first < order.size(); first = last) {
      const int round = pieces[order[first]].message.round;
      int groups = 1;
      for (const Lane lane : {Lane::network, Lane::nvlink}) {
        const std::size_t begin = last;
        std::vector<Operation> messages;
        for (; last < order.size(); ++last) {
          Operation& message = pieces[order[last]].message;
          if (message.round != round || message.lane != lane) break;
          messages.push_back(std::move(message));
        }
        const std::vector<int> group_of = size_.split(messages);
        for (std::size_t i = 0; i < messages.size(); ++i) {
          groups = std::max(groups, group_of[i] + 1);
          messages[i].round = next_round_ + group_of[i];
          pieces[order[begin + i]].message = std::move(messages[i]);
        }
      }
      next_round_ += groups;
    }
  }

  void add_messages(Wave wave, Index slices) {
    std::vector<Piece> pieces;
    for (const Operation& op : wave) cut(op, slices, pieces);
    std::vector<int> order(pieces.size());
    std::iota(order.begin(), order.end(), 0);
    const auto key = [&](int piece) { return issue_order(pieces[piece].message); };
    std::ranges::stable_sort(order, {}, key);
    split_crowded(pieces, order);
    if (!std::ranges::is_sorted(order, {}, key)) std::ranges::stable_sort(order, {}, key);

    for (const int index : order) {
      Piece& piece = pieces[index];
      const Operation& message = piece.message;
      for (const int step : steps_.of_operation(piece.origin).subspan(piece.hop, 2)) {
        note_round(step, message);
      }
      if (piece.arrival >= 0 && pieces[piece.arrival].message.lane != message.lane) {
        const Operation& arrival = pieces[piece.arrival].message;
        schedule.waits.push_back(
            {message.from.rank, message.round, message.lane, arrival.lane, arrival.round});
      }
    }
    for (const int index : order) {
      origins.push_back(pieces[index].origin);
      schedule.operations.push_back(std::move(pieces[index].message));
    }
  }

  void add_step_waits() {
    for (std::size_t step = 0; step < rounds_.size(); ++step) {
      for (const int awaited : steps_.all()[step].after) {
        if (awaited != no_step) add_waits(steps_.all()[step].rank, rounds_[step], rounds_[awaited]);
      }
    }
  }

  void add_waits(Rank rank, const Rounds& own, const Rounds& awaited) {
    for (int lane = 0; lane < lane_count; ++lane) {
      for (int on = 0; on < lane_count; ++on) {
        if (lane == on || !own[lane] || !awaited[on]) continue;
        schedule.waits.push_back({rank, own[lane]->first, static_cast<Lane>(lane),
                                  static_cast<Lane>(on), awaited[on]->second});
      }
    }
  }

  const Topology& topology_;
  const Schedule& given_;
  GroupSize& size_;
  Steps steps_;
  std::vector<Rounds> rounds_;  // by old step
  int next_round_ = 0;
};

}  // namespace

Groups::Groups(const Job& job, const Schedule& schedule, const Seating& seating)
    : given_(schedule) {
  if (schedule.library) return;
  const std::vector<Wave> waves = waves_of(schedule);
  GroupSize size(job, seating);
  const auto is_one_group = [&](Wave wave) {
    return !is_communication(wave[0].lane) ||
           (std::ranges::none_of(wave, is_chain) && std::ranges::is_sorted(wave, {}, issue_order) &&
            size.fit_one_kernel(wave));
  };
  if (std::ranges::all_of(waves, is_one_group)) return;
  GroupCutter cutter(job, schedule, waves, size);
  cut_ = std::move(cutter.schedule);
  origins_ = std::move(cutter.origins);
}

Groups Groups::to_time(const Job& job, const Schedule& schedule) {
  if (schedule.timed_as_library) return Groups(schedule);
  Groups groups(job, schedule);
  if (job.topology.graph().nccl.defaults) groups.share_one_stream(job.topology.gpus());
  return groups;
}

void Groups::share_one_stream(int gpus) {
  if (!cut_) {
    cut_ = given_;
    origins_.resize(given_.operations.size());
    std::iota(origins_.begin(), origins_.end(), 0);
  }
  const Steps steps(*cut_, gpus);
  std::vector<const restitch::Step*> latest(gpus);
  for (const restitch::Step& step : steps.all()) {
    if (!is_communication(step.lane)) continue;
    const restitch::Step* before = std::exchange(latest[step.rank], &step);
    if (before != nullptr && before->lane != step.lane)
      cut_->waits.push_back({step.rank, step.round, step.lane, before->lane, before->round});
  }
}

}  // namespace restitch::program
