#include <gtest/gtest.h>

#include <array>

#include "gui/data/results.hpp"
#include "gui/data/stamps.hpp"
#include "gui/data/text_edit.hpp"
#include "gui/data/time_axis.hpp"
#include "gui/data/totals.hpp"
#include "gui/data/tracks.hpp"
#include "gui/data/trail.hpp"
#include "tests/support/harness.hpp"

namespace restitch::gui {
namespace {

TEST(TimeAxis, ZoomKeepsTheTimeUnderThePointer) {
  TimeAxis axis{.left = 100, .width = 1000};
  axis.fit(10);
  axis.zoom(350, 5);
  EXPECT_DOUBLE_EQ(axis.time(350), 2.5);
  EXPECT_DOUBLE_EQ(axis.begin, 2);
  EXPECT_DOUBLE_EQ(axis.end, 4);
  EXPECT_DOUBLE_EQ(axis.x(3), 600);
  EXPECT_DOUBLE_EQ(axis.tick_step(120), 0.5);
}

TEST(TimeAxis, NeverLeavesTheRun) {
  TimeAxis axis{.width = 1000};
  axis.fit(10);
  axis.zoom(500, 2);
  axis.pan(1e6);
  EXPECT_DOUBLE_EQ(axis.begin, 5);
  axis.zoom(0, 1e-3);
  EXPECT_DOUBLE_EQ(axis.begin, 0);
  EXPECT_DOUBLE_EQ(axis.end, 10);
  axis.zoom(500, 1e30);
  EXPECT_LT(axis.begin, axis.end);
}

TEST(Curve, SumsOverlapsAndReturnsToExactlyZero) {
  Curve curve;
  curve.add(1, 3, 0.1);
  curve.add(2, 6, 0.2);
  curve.finish();
  EXPECT_EQ(curve.level(0.5), 0);
  EXPECT_DOUBLE_EQ(curve.level(2.5), 0.3);
  EXPECT_EQ(curve.level(6), 0);
  EXPECT_DOUBLE_EQ(curve.peak(), 0.3);
  EXPECT_NEAR(curve.area(4), 2 * 0.1 + 2 * 0.2, 1e-12);
}

const std::string commented = R"(# Keep me.
cluster: {preset: h100, nic: {bandwidth: 400 Gb/s}}  # and me
redistribute:
  source:
    mesh: [4]   # four
    placements:
      - Shard(0)
  target: {mesh: [2, 2], placements: [_StridedShard(0, sf=2), Shard(1)]}
  tensors:
    - {name: a, shape: [8, 8]}
    - name: b
      shape: [8, 8]
)";

std::string replaced(std::string text, const std::string& old, const std::string& now) {
  return text.replace(text.find(old), old.size(), now);
}

TEST(TextEdit, ChangesOnlyTheValue) {
  const std::vector<std::array<std::string, 4>> cases{
      {"redistribute.source.mesh", "[8]", "[4]", "[8]"},
      {"redistribute.target.mesh", "[4, 1]", "[2, 2]", "[4, 1]"},
      {"redistribute.target.placements", "[R, R]", "[_StridedShard(0, sf=2), Shard(1)]", "[R, R]"},
      {"redistribute.source.placements", "[R]", "\n      - Shard(0)", " [R]"},
      {"redistribute.tensors.1.shape", "[2]", "      shape: [8, 8]", "      shape: [2]"},
      {"cluster.nic.bandwidth", "25 GB/s", "400 Gb/s", "25 GB/s"},
      // New keys.
      {"cluster.nic.per_node", "4", "Gb/s}", "Gb/s, per_node: 4}"},
      {"cluster.nvlink.latency", "1 us", "Gb/s}", "Gb/s}, nvlink: {latency: 1 us}"},
      {"redistribute.source.ranks", "4-7", "- Shard(0)\n", "- Shard(0)\n    ranks: 4-7\n"},
      {"redistribute.tensors.1.count", "3", "  shape: [8, 8]\n",
       "  shape: [8, 8]\n      count: 3\n"},
      {"options.strategy", "etha", "  shape: [8, 8]\n",
       "  shape: [8, 8]\noptions: {strategy: etha}\n"},
      // Removed keys; a map goes with its last.
      {"cluster.preset", "", "preset: h100, ", ""},
      {"cluster.nic.bandwidth", "", ", nic: {bandwidth: 400 Gb/s}", ""},
      {"redistribute.source.mesh", "", "    mesh: [4]   # four\n", ""},
      {"options.bucket", "", "", ""}};
  for (const auto& [key, value, old, now] : cases) {
    EXPECT_EQ(with_value(commented, key, value), replaced(commented, old, now)) << key;
  }
}

TEST(TextEdit, AppendsToBothKindsOfList) {
  EXPECT_EQ(with_item(commented, "redistribute.tensors", "{name: c}"),
            commented + "    - {name: c}\n");
  EXPECT_EQ(with_item("a: [1]  # one\n", "a", "2"), "a: [1, 2]  # one\n");
}

TEST(TextEdit, EditsJson) {
  EXPECT_EQ(with_value(R"({"a": {"b": "x, y", "c": 2}})", "a.b", "3"),
            R"({"a": {"b": 3, "c": 2}})");
}

TEST(TextEdit, AnEditUnderAnAnchorLeavesItsAliasAlone) {
  const std::string text = with_value("# Top.\na: &same {b: 1}\nc: *same\n", "a.b", "2");
  const Node document = parse_document(text, "text");
  EXPECT_TRUE(text.starts_with("# Top.\n"));
  EXPECT_EQ(find_path(document, "a.b")->scalar, "2");
  EXPECT_EQ(find_path(document, "c.b")->scalar, "1");
}

TEST(StampText, ShowsTheArithmeticBothWays) {
  const JobPtr job = test::job_of(R"(redistribute:
  source: {mesh: [4], placements: [Shard(0)]}
  target: {mesh: [2, 2], placements: [Shard(0), Shard(1)]}
  tensors: [{name: w, shape: [8, 8], dtype: float32}])");
  const StampMap map = make_stamp_map(job->workload().tensors[0]);
  EXPECT_EQ(encoding_text(map, {3, {0, 1}}), "3 × 5² + 0 × 5 + 1 = 76");
  EXPECT_EQ(decoding_text(map, {3, {0, 1}}), "76 ÷ 5 = 15 rest 1,  15 ÷ 5 = 3 rest 0");
  EXPECT_EQ(decoding_text(map, {0, {0, 1}}), "1 ÷ 5 = 0 rest 1,  0 ÷ 5 = 0 rest 0");
}

/// 50 GB go from rank 0 over the network to rank 9 in the first two seconds, and from there over
/// NVLink to rank 8 in the third.
RunPtr relayed_run() {
  const JobPtr job = test::job_of(R"(cluster: {preset: ideal}
redistribute:
  source: {mesh: [1], placements: [R]}
  target: {mesh: [1], ranks: 8, placements: [R]}
  tensors: [{name: w, shape: [50000000000], dtype: int8}])");
  auto wider = std::make_shared<Job>(*job);
  wider->scenario.workload.ranks = {0, 8, 9};
  const Range all{0, 50'000'000'000};
  const Place scratch{9, Space::scratch, DType::int8};
  Schedule schedule;
  schedule.operations = {
      {OpKind::transfer, Lane::network, 0, all, {0, Space::source, DType::int8}, {scratch}},
      {OpKind::transfer, Lane::nvlink, 1, all, scratch, {{8, Space::target, DType::int8}}}};
  return index_run({wider, "by hand", schedule}, {"simulated", 4, {{0, 2}, {2, 3, 0}}}, {});
}

TEST(IndexedRun, KnowsLoadsAndFlows) {
  const RunPtr run = relayed_run();
  const LinkId nic = run->job().topology.nic(9, Direction::in);
  EXPECT_DOUBLE_EQ(run->load(nic, 1), 0.5);
  EXPECT_EQ(run->load(nic, 2.5), 0);
  EXPECT_DOUBLE_EQ(run->network.area(4), 50e9);
  EXPECT_DOUBLE_EQ(run->nvlink.level(2.5), 50e9);
  const std::vector<Flow> flows = run->flows(2.5);
  ASSERT_EQ(flows.size(), 1);
  EXPECT_EQ(flows[0].from, 9);
  EXPECT_EQ(flows[0].to, 8);
  EXPECT_FALSE(flows[0].terms);
}

TEST(IndexedRun, FollowsDataThroughARelay) {
  const RunPtr run = relayed_run();
  EXPECT_EQ(run->ranks[8].filled(1.9), 0);
  EXPECT_DOUBLE_EQ(run->ranks[8].filled(2.25), 0.25);
  EXPECT_DOUBLE_EQ(run->ranks[8].portions.at(0).size, 1);
  EXPECT_EQ(delivery_of(*run, 0, {7}, 8), 1);
  EXPECT_EQ(delivery_of(*run, 0, {7}, 9), std::nullopt);
  EXPECT_DOUBLE_EQ(run->ranks[9].memory.level(2.9), 50e9);
  EXPECT_EQ(run->ranks[9].memory.level(3.1), 0);
}

TEST(Trail, CountsHopsAndOnlyTheBytesThatAreFollowed) {
  const TrailPtr trail = follow(*relayed_run(), 0, Box{{10, 30}});
  ASSERT_EQ(trail->hops.size(), 2);
  EXPECT_EQ(std::tie(trail->hops[1].from, trail->hops[1].to, trail->hops[1].depth),
            std::tuple(9, 8, 1));
  EXPECT_EQ(trail->hops[0].bytes, 20);
  EXPECT_EQ(trail->time, (Interval{0, 3}));
  EXPECT_EQ(trail->ranks, (std::vector{0, 8, 9}));
}

TEST(Totals, CountAnOperationByItsShareOfTheRange) {
  const RunPtr run = relayed_run();
  const Totals totals = totals_of(*run, {1.5, 2.5});
  const Totals::Phase& network = totals.phases[static_cast<int>(Lane::network)];
  EXPECT_DOUBLE_EQ(network.bytes, 12.5e9);
  EXPECT_DOUBLE_EQ(network.critical_seconds, 0.5);
  EXPECT_DOUBLE_EQ(totals.phases[static_cast<int>(Lane::nvlink)].bytes, 25e9);
  EXPECT_EQ(totals.links.front().link, run->job().topology.nic(0, Direction::out));
  EXPECT_DOUBLE_EQ(totals.links.front().load, 0.25);
}

TEST(ResultsData, SortsQuantitiesBySizeAndPrefersThePauseOfWhatFits) {
  const ResultsPtr results = parse_results(R"({"results": [
    {"point": {"k": "1 GiB"}, "time_s": 1, "floor_s": 1, "peak_extra_bytes": 0, "pause": {"likely_s": 9}},
    {"point": {"k": "2 MiB"}, "time_s": 2, "floor_s": 1, "peak_extra_bytes": 0, "pause": {"likely_s": 3}, "fits": false},
    {"point": {"k": "1 KiB"}, "error": "no"},
    {"point": {"k": "64 MiB"}, "time_s": 3, "floor_s": 1, "peak_extra_bytes": 0, "pause": {"likely_s": 4}}]})",
                                           "r");
  EXPECT_EQ(results->sorted(0, false), (std::vector{1, 3, 0, 2}));
  EXPECT_EQ(results->sorted(0, true), (std::vector{0, 3, 1, 2}));
  EXPECT_EQ(results->best, 3);
}

TEST(ResultsData, RefusesWhatIsDamagedEmptyOrNewer) {
  for (const char* text :
       {R"({"results": [{"time_s": "soon"}]})", R"({"results": [)", R"({"results": []})",
        R"({"results": [7]})",
        R"({"format": "restitch-results", "version": 2, "results": [{"error": "no"}]})"}) {
    EXPECT_TRUE(is_results(text));
    EXPECT_THROW(parse_results(text, "r"), InputError) << text;
  }
}

TEST(PointText, TakesThePlaceOfTheSweep) {
  EXPECT_EQ(
      text_at(
          "a: {b: 1}  # one\nl: [{name: x, n: 1}]\nsweep:\n  a.b: [2, [3, 4]]\n  l.x.n: [5 GB]\n",
          {1}),
      "a: {b: [3, 4]}  # one\nl: [{name: x, n: 5 GB}]\n");
}

TEST(Tracks, AnOpenRankListsWhatItUses) {
  const RunPtr run = relayed_run();
  Outline outline;
  outline.reveal(*run, 9);
  using enum Track::Kind;
  std::vector<Track::Kind> kinds;
  for (const Track& track : list_tracks(*run, outline)) kinds.push_back(track.kind);
  EXPECT_EQ(kinds, (std::vector{critical, network, nvlink, node, node, gpu, gpu, lane, lane, link,
                                link, memory}));
}

}  // namespace
}  // namespace restitch::gui
