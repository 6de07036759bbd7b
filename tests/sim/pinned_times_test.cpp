// Simulated times repeat exactly, so these tests notice any change that makes `auto` worse.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "restitch/scenario/examples.hpp"
#include "sim/simulate.hpp"
#include "tests/support/harness.hpp"

namespace restitch {
namespace {

constexpr double allowed_loss = 1.01;

double pinned_seconds(const char* kind, const std::string& name) {
  static const std::vector<Json> pinned = test::json_lines("pinned_times.jsonl");
  const auto found =
      std::ranges::find(pinned, name, [&](const Json& line) { return line.value(kind, ""); });
  return found == pinned.end() ? 0 : found->at("time_s").get<double>();
}

TEST(PinnedTimes, AutoStaysNearIndependentFloors) {
  const std::vector<Json> lines = test::json_lines("floors.jsonl");
  double sum = 0;
  for (const Json& line : lines) {
    const JobPtr job = test::job_of(line.at("scenario").dump());
    const double seconds = sim::run(job, "auto").trace.seconds;
    const double ratio = seconds / line.at("floor_s").get<double>();
    EXPECT_LE(seconds, allowed_loss * pinned_seconds("floors", job->name())) << job->name();
    EXPECT_GE(ratio, 1 - 1e-9) << job->name();
    EXPECT_LE(ratio, 1.05) << job->name();
    sum += ratio;
  }
  EXPECT_LE(sum / static_cast<double>(lines.size()), 1.015);
}

TEST(PinnedTimes, OurOwnSolverGivesSimGridsTimes) {
  for (const char* name : {"walkthrough", "models/llama-8b"}) {
    const auto example = std::ranges::find(examples(), name, &Example::name);
    const sim::Run run = sim::run(test::job_of(example->text), "auto");
    const Trace estimate = sim::simulate(*run.plan.job, run.plan.schedule, sim::Driver::own);
    EXPECT_GE(estimate.seconds, run.plan.job->floor.seconds);
    EXPECT_NEAR(estimate.seconds / run.trace.seconds, 1, 1e-4) << name;
  }
}

TEST(PinnedTimes, NoExampleGetsSlower) {
  int timed = 0;
  for (const Example& example : examples()) {
    const double pinned = pinned_seconds("example", std::string(example.name));
    if (pinned == 0) continue;
    const JobPtr job = test::job_of(example.text);
    EXPECT_LE(sim::run(job, job->options().strategy).trace.seconds, allowed_loss * pinned)
        << example.name;
    ++timed;
  }
  EXPECT_EQ(timed, std::ssize(test::json_lines("pinned_times.jsonl")) -
                       std::ssize(test::json_lines("floors.jsonl")));
}

}  // namespace
}  // namespace restitch
