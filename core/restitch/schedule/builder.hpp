#pragma once

#include <span>
#include <string>
#include <vector>

#include "restitch/base/limits.hpp"
#include "restitch/demand/job.hpp"
#include "restitch/schedule/schedule.hpp"

namespace restitch {

/// A handle to memory of one rank for one range of positions.
enum class Slot : int {};

/// Lets a planner say only which ranges go where in which round, in any order. The builder adds the
/// packing and casts that messages need, the copies of what ranks already hold, zero-fills and
/// quantisation, lays slots out in scratch, and derives every wait.
///
/// Each part of a slot is written once, but for `reduce`. What arrives in round r can be copied or
/// reduced in round r, and sent on from round r + 1. Calls that copy or reduce within one round run
/// in the order made.
///
/// Only copies touch host memory. Those from it are on the `pack` lane and those to it on `local`,
/// so each lane is one direction of the rank's PCIe link.
class Builder {
 public:
  /// Throws NotApplicable once the schedule has more than `max_operations`.
  explicit Builder(const Job& job, Index max_operations = limits::operations);

  /// What the rank holds. Messages of the same range from one such slot share their packing.
  Slot source(Rank rank, Range range);
  /// For finished values. Once it is full, what the rank lacks of it goes to the rank's target;
  /// where it can, the slot is the target itself.
  Slot inbox(Rank rank, Range range);
  /// For finished values that only pass through.
  Slot relay(Rank rank, Range range);
  /// For terms and sums of a Partial.
  Slot partial(Rank rank, Range range);

  // `range` lies within both slots.
  /// A transfer, or a copy where both slots are on one rank.
  void send(int round, Slot from, Slot to, Range range);
  void broadcast(int round, Slot from, std::span<const Slot> chain, Range range);
  /// Adds `from` to what the partial slot `into` of the same rank has.
  void reduce(int round, Slot from, Slot into, Range range);
  /// Turns a partial slot with every term into finished values (dividing and casting), and returns
  /// their slot. With `deliver` that acts as an inbox, otherwise as a relay.
  Slot complete(int round, Slot sum, bool deliver = true);
  /// Follows every signal that `from` took part in during earlier rounds.
  void signal(int round, Rank from, Rank to);

  /// The planner delivers even what a rank holds itself. Call it before any `inbox`.
  void leave_local_copies() { copies_locally_ = false; }

  [[nodiscard]] Rank rank_of(Slot slot) const;

  /// Scratch is always double-buffered, and is reused only after `idle_rounds` more. More lets the
  /// lanes drift further apart, and takes more memory.
  Schedule finish(std::string method, int idle_rounds = 0) &&;

  // The draft, for the passes of `finish`.
  struct SlotInfo {
    Place place;
    Range range;
    bool deliver = false;
    int last_write = -1;  // round
    int packed = -1;      // the slot that last staged a message from this one
  };
  struct Draft {
    Operation operation;  // scratch offsets count from the start of the slot
    int from = -1;        // slots; -1 where there is none
    std::vector<int> to;
  };

 private:
  Slot add_slot(Place place, Range range, bool deliver);
  void add(OpKind kind, Lane lane, int round, Range range, Slot from, std::span<const Slot> to);
  void add_bare(OpKind kind, Lane lane, int round, Place from, Place to);
  void add_message(OpKind kind, int round, Slot from, std::span<const Slot> to, Range range);
  Slot staged(int round, Slot from, Range range, DType dtype);
  Slot target(Rank rank, Range range);
  [[nodiscard]] std::vector<Range> lacking(Rank rank, Range range) const;
  void add_deliveries();
  [[nodiscard]] bool on_host(Slot slot) const;
  int add_local_copies(int rounds);
  void add_whole_rank_work(int rounds);

  const Job& job_;
  Index max_operations_;
  Index operations_ = 0;
  bool copies_locally_ = true;
  std::vector<SlotInfo> slots_;
  std::vector<Draft> drafts_;
};

}  // namespace restitch
