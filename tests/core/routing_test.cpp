// The general planner's passes, each by itself.
#include <gmock/gmock.h>

#include <map>

#include "restitch/planner/auto/periodic.hpp"
#include "restitch/planner/auto/rounds.hpp"
#include "restitch/planner/auto/shares.hpp"
#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

/// Rank 0 has 800 MB that the 16 ranks of two other nodes need. Its 7 neighbours have none of it.
constexpr std::string_view one_sender = R"(
cluster: {preset: ideal}
redistribute:
  source: {mesh: [8], placements: [Shard(0)]}
  target: {mesh: [16], placements: [Replicate()]}
  tensors: [{name: w, shape: [1, 800000000], dtype: int8}]
)";

Routes routes_of(const Job& job, const Tuning& tuning) {
  return route_chunks(job, cut_chunks(job, tuning.chunk_bytes), tuning, job.floor.seconds);
}

TEST(Routing, BorrowsTheNeighboursNicsAndEntersEachNodeOnce) {
  const JobPtr job = job_of(one_sender);
  const Routes routes = routes_of(*job, {.chunk_bytes = 5'000'000, .second_copies = false});
  // One NIC would take 16 ms; the node's eight take 2 ms.
  EXPECT_NEAR(routes.busiest_seconds, 0.002, 0.0001);
  for (const ChunkRoute& route : routes.chunks) {
    std::map<int, int> entries;
    for (const Hop& hop : route.hops) {
      const Rank to = route.stops[hop.to].rank;
      if (!job->topology.same_domain(route.stops[hop.from].rank, to)) ++entries[to / 8];
    }
    EXPECT_EQ(entries, (std::map<int, int>{{1, 1}, {2, 1}}));
  }
}

TEST(Routing, LevelsTheUplinksOfAThinSpine) {
  const JobPtr job =
      job_of(one_sender, {"cluster.fabric={nodes_per_leaf: 1, oversubscription: 4}"});
  EXPECT_NEAR(routes_of(*job, {.chunk_bytes = 5'000'000}).busiest_seconds, 4 * 0.002, 0.0004);
}

TEST(Routing, GivesTheRouteOverASlowLinkLess) {
  const JobPtr job = job_of(one_sender, {"cluster.nic.bandwidth=50 GB/s"});
  const Chunks chunks = cut_chunks(*job, 400'000'000);
  Routes routes{.busiest_seconds = 0.016};
  // The first half loads one NIC twice, and the second half another NIC once.
  for (const auto& [chunk, receivers] : {std::pair{0, std::vector{8, 16}}, {1, std::vector{9}}}) {
    const Range range = chunks.all[chunk].range;
    ChunkRoute& route = routes.chunks.emplace_back(ChunkRoute{{{range, chunk}}});
    for (const Rank to : receivers) {
      route.hops.push_back({0, static_cast<int>(route.stops.size()), range.size()});
      route.stops.push_back({range, to, Stop::Kind::inbox});
    }
  }
  level_shares(*job, Ways(*job, {}), chunks, routes);
  EXPECT_NEAR(static_cast<double>(routes.chunks[0].stops[0].range.size()), 800e6 / 3, 4e6);
  EXPECT_EQ(routes.chunks[1].stops[0].range.end, 800'000'000);
  EXPECT_NEAR(routes.busiest_seconds, 0.016 * 2 / 3, 0.0001);
}

TEST(Ordering, PutsEachHopAfterItsInputsAndOverfillsNoLink) {
  const JobPtr job = job_of(one_sender);
  const Tuning tuning{.chunk_bytes = 5'000'000, .chunks_per_round = 2};
  const Routes routes = routes_of(*job, tuning);
  const double round_seconds = 2 * 5e6 / 50e9;
  const auto rounds = assign_rounds(job->topology, routes, round_seconds, tuning);
  std::map<std::pair<int, LinkId>, double> busy;
  int last = 0;
  for (std::size_t c = 0; c < rounds.size(); ++c) {
    const ChunkRoute& route = routes.chunks[c];
    std::vector<int> arrival(route.stops.size(), -1);
    for (std::size_t h = 0; h < route.hops.size(); ++h) {
      const Hop& hop = route.hops[h];
      EXPECT_GT(rounds[c][h], arrival[hop.from]);
      last = std::max(last, arrival[hop.to] = rounds[c][h]);
      std::vector<LinkId> links;
      job->topology.append_route(route.stops[hop.from].rank, route.stops[hop.to].rank, links);
      for (const LinkId link : links)
        busy[{rounds[c][h], link}] += 5e6 / job->topology.links()[link].rate;
    }
  }
  for (const auto& [place, seconds] : busy) EXPECT_LE(seconds, full_round * round_seconds);
  // Each NIC has ten rounds of work, and a chunk makes up to six hops.
  EXPECT_LE(last + 1, 10 + 6 + 2);
}

TEST(Periodic, EveryFullRoundLoadsTheLinksAlike) {
  const JobPtr job = job_of(one_sender);
  const Pattern pattern =
      find_pattern(*job, pace_of(*job), {.chunks_per_round = 2, .periodic = true});
  const Schedule schedule = plan_periodic(*job, pattern, 25, 1);
  std::vector<std::map<std::pair<Rank, Rank>, Index>> loads(25 + pattern.depth);
  for (const Operation& op : schedule.operations) {
    if (is_communication(op.lane)) loads[op.round][{op.from.rank, op.to[0].rank}] += op.bytes();
  }
  for (int round = pattern.depth; round < 25; ++round) {
    ASSERT_EQ(loads[round].size(), loads[round - 1].size());
    for (const auto& [pair, bytes] : loads[round]) EXPECT_NEAR(bytes, loads[round - 1][pair], 256);
  }
}

TEST(Periodic, MovesEveryElementOfAnyJob) {
  int planned = 0;
  for (unsigned seed = 2000; seed < 2150; ++seed) {
    const JobPtr job = job_of(random_scenario(seed, seed % 2 == 0 ? 1 : 50));
    const Pace pace = pace_of(*job);
    if (pace.horizon == 0) continue;
    const Pattern pattern = find_pattern(*job, pace,
                                         {.chunks_per_round = 1 + static_cast<int>(seed % 5),
                                          .spread = static_cast<Spread>(seed % 3),
                                          .periodic = true});
    EXPECT_THAT(verify(*job, plan_periodic(*job, pattern, 1 + static_cast<int>(seed % 7), 1)),
                testing::IsEmpty())
        << seed;
    ++planned;
  }
  EXPECT_GT(planned, 100);
}

}  // namespace
}  // namespace restitch::test
