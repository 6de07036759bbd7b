#pragma once

#include <optional>
#include <set>

#include "restitch/planner/auto/candidates.hpp"
#include "restitch/planner/auto/pipeline.hpp"

namespace restitch {

/// Offers plans of the general planner. It starts from the chunk size that balances latency against
/// the filling of the pipeline, and varies one choice at a time while that helps. Its effort is
/// counted in operations, never by the clock, so the result is repeatable.
class Tuner {
 public:
  static constexpr Index least_chunk_bytes = Index{64} << 10;  // about where latency takes over
  static constexpr double most_rounds = 256;                   // one lost round then costs 0.4%
  static constexpr double most_hops = 600'000;  // of one plan; raises a large job's least chunk

  /// Where the job is one of several `waves`, it has only its share of the effort.
  Tuner(const Job& job, const Pace& pace, Candidates& candidates, int waves);

  void search();
  /// Shrinks the chunks as far as the caps demand. Returns whether the plan gained enough to go on
  /// that way.
  bool offer(Tuning tuning);

  /// Whether what is left to gain is worth building a plan of so many operations.
  [[nodiscard]] bool is_worth(double operations) const;
  /// Of the first plan, roughly.
  [[nodiscard]] double expected_operations() const;
  [[nodiscard]] const Tuning& best() const { return best_; }
  [[nodiscard]] Index least_chunk() const { return least_chunk_; }

 private:
  [[nodiscard]] Index affordable_chunk(double bytes) const;
  [[nodiscard]] Tuning uniform_tuning() const;
  [[nodiscard]] Tuning mixed_tuning(double rounds, int shifts) const;
  void search_periodic();  // in tuner_periodic.cpp
  void search_uniform();
  void search_mixed();

  /// Offers a variant of the best tuning, if that is worth its size.
  bool offer_variant(const Tuning& tuning);
  template <class Choice>
  void vary(Choice Tuning::* member, std::initializer_list<Choice> choices);
  bool scale(double chunk_bytes, double chunks_per_round = 1);

  const Job& job_;
  const Pace& pace_;
  Candidates& candidates_;
  int waves_;
  Index least_chunk_;
  Tuning best_;  // of the ordered plans
  double best_seconds_ = unlimited;
  std::set<Tuning> tried_;
  bool cap_binds_ = false;  // then chunks are small, and each plan is dear
  double effort_ = 0;
  double last_operations_ = 0;
};

}  // namespace restitch
