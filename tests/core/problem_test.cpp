// Problems that a program makes, with no scenario behind them.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

/// Two GPUs, each under a leaf, a second tier and a top switch of its own, and a bridge.
LinkGraph two_towers() {
  LinkGraph graph;
  for (const int side : {0, 1}) {
    const double nic = side == 0 ? 50e9 : 25e9;
    graph.gpus.push_back({side, side, side, {.bandwidth = 450e9}, Index{1} << 34});
    graph.ports.push_back({3 * side, 0, {nic, 2e-6}, 1, nic});
    graph.switches.push_back({3 * side + 1, {40e9}, true, side});
    graph.switches.push_back({3 * side + 2, {30e9, 1e-6}});
    graph.switches.emplace_back();
  }
  graph.bridges.push_back({5, 2, {10e9, 1e-3}});
  return graph;
}

Problem one_vector(Index elements) {
  const auto on = [&](Rank rank) {
    const Shard shard{
        .ranks = {rank}, .tiles = {{{{0, elements}}, 0, {1}}}, .buffer_elements = elements};
    return Holding{std::make_shared<Layout>(Shape{elements}, std::vector{shard}), DType::uint8,
                   "v"};
  };
  return {"towers", {.tensors = {{"v", 1, on(0), on(1)}}, .ranks = {0, 1}}, two_towers()};
}

Holding with_tiles(const Holding& holding, std::vector<Tile> tiles, Shape shape) {
  Shard shard = holding.layout->shards()[0];
  shard.tiles = std::move(tiles);
  return {Layout::partial(std::move(shape), {shard}), holding.dtype, holding.buffer_prefix};
}

TEST(Problem, ARouteHasAnyLength) {
  const JobPtr job = make_job(one_vector(1'000'000'000));
  std::vector<LinkId> route;
  job->topology.append_route(0, 1, route);
  std::vector<std::string> names;
  names.reserve(route.size());
  for (const LinkId link : route) names.push_back(job->topology.describe(link));
  EXPECT_THAT(names, testing::ElementsAre(
                         "NIC 0 of node 0, outbound", "spine uplink of leaf 0 (rail 0), outbound",
                         "uplink of switch 1, outbound", "link from switch 2 to switch 5",
                         "uplink of switch 4, inbound", "spine uplink of leaf 3 (rail 0), inbound",
                         "NIC 0 of node 1, inbound"));
  // 1 GB over the bridge's 10 GB/s, after the latencies of a NIC, two uplinks and the bridge.
  const double seconds = 0.1 + 2e-6 + 2 * 1e-6 + 1e-3;
  EXPECT_NEAR(estimate_seconds(*job, make_plan(job, "direct").schedule), seconds, 1e-9);
  EXPECT_NEAR(estimate_seconds(*job, make_plan(job, "auto").schedule), seconds, 0.01 * seconds);
  EXPECT_DOUBLE_EQ(job->floor.seconds, 1e9 / 10e9);
}

TEST(Problem, IsSavedWholeAndItsDigestCoversAllOfIt) {
  const Plan plan = make_plan(make_job(one_vector(6)), "direct");
  std::ostringstream out;
  write_saved(out, plan);
  const Plan loaded = parse_saved(nlohmann::json::parse(out.str()).dump(2), "plan.json").plan;
  EXPECT_EQ(loaded.job->topology.graph(), two_towers());
  EXPECT_EQ(digest_of(loaded), digest_of(plan));
  EXPECT_EQ(Json::parse(out.str())["digest"], digest_of(plan));
  EXPECT_EQ(naive_run(loaded), "");

  const auto digest_after = [&](const std::function<void(Problem&)>& change) {
    Problem problem = one_vector(6);
    change(problem);
    return digest_of({make_job(problem), plan.strategy, plan.schedule});
  };
  const std::set<std::string> digests{
      digest_of(plan),
      digest_of({plan.job, plan.strategy, {}}),
      digest_after([](Problem& p) { p.workload.tensors[0].name = "w"; }),
      digest_after([](Problem& p) { p.workload.tensors[0].target.buffer_prefix = "w"; }),
      digest_after([](Problem& p) { p.links.bridges[0].wire.latency = 0; }),
      digest_after([](Problem& p) { p.options.bucket = 64; }),
      digest_after([](Problem& p) {
        Holding& target = p.workload.tensors[0].target;
        target = with_tiles(target, {{{{0, 3}}, 0, {2}}, {{{3, 6}}, 1, {2}}}, {6});
      })};
  EXPECT_EQ(digests.size(), 7);

  Json edited = Json::parse(out.str());
  edited["problem"]["tensors"][0][4][2] = "another buffer";
  EXPECT_THAT(error_of([&] { parse_saved(edited.dump(), "plan.json"); }),
              HasSubstr("plan.json: checksum"));
}

TEST(Problem, TheDoorAndTheVerifierEachFindAFaultInTheLayouts) {
  const Plan plan = make_plan(make_job(one_vector(6)), "direct");
  const std::vector<std::tuple<Side, std::vector<Tile>, std::string>> faults{
      {Side::source,
       {{{{0, 3}}, 0, {1}}, {{{2, 5}}, 3, {1}}},
       "needs [5:6] of tensor 'v', which no source holds"},
      {Side::target, {{{{0, 3}}, 0, {2}}, {{{3, 6}}, 2, {1}}}, "two pieces lie at one address"},
      {Side::target, {{{{0, 6}}, 0, {0}}}, "two pieces lie at one address"},
      {Side::target, {{{{0, 6}}, 1, {1}}}, "[0:6] of tensor 'v' lies outside its 6 elements"},
      {Side::source, {{{{1, 7}}, 0, {1}}}, "[1:7] of tensor 'v' lies outside that tensor"}};
  for (const auto& [side, tiles, message] : faults) {
    Job job = *plan.job;
    Tensor& tensor = job.scenario.workload.tensors[0];
    Holding& holding = side == Side::source ? tensor.source : tensor.target;
    holding = with_tiles(holding, tiles, {6});
    EXPECT_THAT(error_of([&] { make_job(job.problem()); }), HasSubstr(message));
    EXPECT_THAT(verify(job, plan.schedule), testing::ElementsAre(HasSubstr(message)));
  }
}

TEST(Problem, LinksThatCannotBeAreRefused) {
  const auto error_after = [](const std::function<void(LinkGraph&)>& change) {
    Problem problem = one_vector(6);
    change(problem.links);
    return error_of([&] { make_job(problem); });
  };
  EXPECT_THAT(error_after([](LinkGraph& g) { g.bridges.clear(); }),
              HasSubstr("site switch 5 cannot be reached"));
  EXPECT_THAT(error_after([](LinkGraph& g) { g.switches[1].parent = 0; }),
              HasSubstr("switch 1 needs a later switch"));
  EXPECT_THAT(error_after([](LinkGraph& g) { g.gpus[1].port = 2; }),
              HasSubstr("GPU 1 names a port"));
  EXPECT_THAT(error_after([](LinkGraph& g) { g.gpus.pop_back(); }), HasSubstr("among the 1 GPUs"));
}

}  // namespace
}  // namespace restitch::test
