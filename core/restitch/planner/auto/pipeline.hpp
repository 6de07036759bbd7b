#pragma once

#include "restitch/planner/auto/routes.hpp"
#include "restitch/schedule/schedule.hpp"

// The general planner: cut, route, order, emit.
namespace restitch {

/// The figures of a job that chunk sizes follow from.
struct Pace {
  double rate = 0;             // of a healthy NIC port, or of NVLink if nothing leaves a domain
  double round_overhead = 0;   // latency and host time
  double horizon = 0;          // the floor at effective rates
  double delivered_bytes = 0;  // all that must be received, terms included
  /// The most domains that a stream must reach or be reduced from, leaving aside a tenth of the
  /// bytes.
  int longest_ring = 0;
  bool passes_on = false;   // whether anything has more than one hop
  bool mixed = false;       // see mixed.hpp, which then sets the rate and the horizon
  double long_latency = 0;  // of a link between sites that the job uses
};

Pace pace_of(const Job& job);

/// Throws NotApplicable past the limit on operations.
Schedule plan_pipeline(const Job& job, const Pace& pace, const Tuning& tuning);

}  // namespace restitch
