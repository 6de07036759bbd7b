// SimGrid and our own solver against the plainest max-min solver.

#include <gmock/gmock.h>

#include <map>

#include "restitch/planner/strategy.hpp"
#include "restitch/program/groups.hpp"
#include "sim/replay.hpp"
#include "sim/simulate.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

/// Progressive filling, redone from nothing at every event.
class ProgressiveFilling : public sim::Network {
 public:
  explicit ProgressiveFilling(const Topology& topology) : topology_(topology) {}

  void start(int flow, std::span<const LinkId> links, Index bytes, double max_rate) override {
    flows_.push_back({flow, {links.begin(), links.end()}, static_cast<double>(bytes), max_rate});
  }

  void run(const Listener& listener) override {
    double now = 0;
    for (double deadline = listener(now, {}); deadline != unlimited || !flows_.empty();) {
      share_links();
      double next = deadline;
      for (const Flow& flow : flows_) next = std::min(next, now + flow.bytes / flow.rate);
      std::vector<int> ended;
      for (Flow& flow : flows_) {
        flow.bytes -= flow.rate * (next - now);
        if (flow.bytes / flow.rate < 1e-13) ended.push_back(flow.id);
      }
      std::erase_if(flows_,
                    [&](const Flow& flow) { return std::ranges::count(ended, flow.id) > 0; });
      deadline = listener(now = next, ended);
    }
  }

 private:
  struct Flow {
    int id;
    std::vector<LinkId> links;
    double bytes;
    double max_rate;
    double rate = 0;
  };

  void share_links() {
    std::vector<double> spare;
    for (const Link& link : topology_.links()) spare.push_back(link.rate);
    std::vector<Flow*> rising;
    for (Flow& flow : flows_) rising.emplace_back(&flow)->rate = 0;
    while (!rising.empty()) {
      std::map<LinkId, int> users;
      double rise = unlimited;
      for (const Flow* flow : rising) {
        rise = std::min(rise, flow->max_rate - flow->rate);
        for (const LinkId link : flow->links) ++users[link];
      }
      for (const auto& [link, count] : users) rise = std::min(rise, spare[link] / count);
      for (const auto& [link, count] : users) spare[link] -= rise * count;
      for (Flow* flow : rising) flow->rate += rise;
      std::erase_if(rising, [&](const Flow* flow) {
        return flow->max_rate - flow->rate < 1 ||
               std::ranges::any_of(flow->links, [&](LinkId link) { return spare[link] < 1; });
      });
    }
  }

  const Topology& topology_;
  std::vector<Flow> flows_;
};

class AgainstSolver : public testing::TestWithParam<const char*> {};

TEST_P(AgainstSolver, AllDriversGiveItsTimesWithinTheBounds) {
  for (unsigned seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE(seed);
    const Plan plan = make_plan(job_of(random_scenario(seed, 100'000)), GetParam());
    const Job& job = *plan.job;
    const Schedule issued = program::Groups::to_time(job, plan.schedule).schedule();
    std::vector<Span> wanted(issued.operations.size());
    std::atomic<int> started = 0;
    ProgressiveFilling solver(job.topology);
    sim::replay(job, issued, solver, wanted, started);
    for (const sim::Driver driver :
         {sim::best_driver(), sim::Driver::documented, sim::Driver::own}) {
      const Trace trace = sim::simulate(job, issued, driver);
      for (std::size_t id = 0; id < wanted.size(); ++id)
        ASSERT_NEAR(trace.spans[id].end, wanted[id].end, 1e-4 * trace.seconds) << id;
      EXPECT_GE(trace.seconds, job.floor.seconds * (1 - 1e-6));
      EXPECT_GE(trace.seconds, estimate_seconds(job, plan.schedule) * (1 - 1e-6));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Simulator, AgainstSolver,
                         testing::Values("etha", "direct", "gather-broadcast", "stripe-gather"));

TEST(Simulator, AutoIsNeverSlowerThanABaseline) {
  for (unsigned seed = 100; seed < 116; ++seed) {
    const std::vector<Comparison> rows =
        sim::compare(job_of(random_scenario(seed, seed % 2 == 0 ? 1 : 100'000)));
    for (const Comparison& row : rows) {
      if (!row.report || row.report->timed_as_library) continue;
      EXPECT_LE(rows[0].report->time_s, 1.01 * row.report->time_s) << seed << " " << row.strategy;
    }
  }
}

}  // namespace
}  // namespace restitch::test
