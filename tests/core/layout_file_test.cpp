#include "restitch/layout/layout_file.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>

#include "restitch/base/files.hpp"
#include "restitch/layout/shrink_layouts.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/stamps/stamp_map.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/layout_files.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

/// The example of the manual: rank 0 has all of q and half of k in one buffer.
constexpr std::string_view fused_file = R"({"format": "restitch-layout", "version": 1,
 "tensors": {"q": {"shape": [8, 4], "dtype": "bfloat16"}, "k": {"shape": [4, 4], "dtype": "bfloat16"}},
 "ranks": [{"rank": 0, "buffers": [{"name": "qk", "shape": [6, 4], "dtype": "bfloat16", "pieces": [
   {"tensor": "q", "box": [[0, 4], [0, 4]], "offset": [0, 0]},
   {"tensor": "k", "box": [[0, 2], [0, 4]], "offset": [4, 0], "axes": [0, 1]}]}]}]})";

/// A vector of six elements, of which each rank has these boxes, each in a buffer of its own.
Json vector_file(const std::vector<std::vector<Range>>& ranks, const char* dtype = "float32") {
  Json file{{"format", "restitch-layout"}, {"version", 1}};
  file["tensors"]["v"] = {{"shape", {6}}, {"dtype", "float32"}};
  for (const std::vector<Range>& boxes : ranks) {
    Json buffers = Json::array();
    for (const Range box : boxes) {
      const Json piece{{"tensor", "v"}, {"box", {{box.begin, box.end}}}, {"offset", {0}}};
      buffers.push_back({{"name", fmt::format("b{}", buffers.size())},
                         {"shape", {box.size()}},
                         {"dtype", dtype},
                         {"pieces", {piece}}});
    }
    file["ranks"].push_back({{"rank", &boxes - ranks.data()}, {"buffers", buffers}});
  }
  return file;
}

Json written_side(const Workload& workload, Side side) {
  std::ostringstream out;
  write_layout(out, side_of(workload, side));
  return Json::parse(out.str());
}

class LayoutFiles : public testing::Test {
 protected:
  JobPtr job_between(const Json& source, const Json& target,
                     const std::vector<std::string>& settings = {}) {
    return job_of_paths(folder.write("s.json", source.dump()),
                        folder.write("t.json", target.dump()), settings);
  }
  static JobPtr job_of_paths(const std::string& source, const std::string& target,
                             const std::vector<std::string>& settings = {}) {
    return job_of(
        fmt::format("cluster: {{gpus_per_node: 2}}\nweight_sync: {{source: {{layout: '{}'}}, "
                    "target: {{layout: '{}'}}}}",
                    source, target),
        settings);
  }
  /// The error for the manual's example as a target, with one text in it replaced.
  std::string error_with(std::string_view right, std::string_view wrong) {
    const std::string text =
        std::string(fused_file).replace(fused_file.find(right), right.size(), wrong);
    return error_of(
        [&] { job_of_paths(folder.write("s.json", fused_file), folder.write("t.json", text)); });
  }

  TempFolder folder;
};

TEST_F(LayoutFiles, RandomOnesAreReadMovedAndWrittenElementByElement) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const auto [source, target] = random_layouts(seed);
    const JobPtr job =
        job_between(source, target,
                    {fmt::format("weight_sync.colocated={}", seed % 2 == 0), "options.bucket=64"});
    EXPECT_EQ(elements_of_file(written_side(job->workload(), Side::source)),
              elements_of_file(source));
    EXPECT_EQ(elements_of_file(written_side(job->workload(), Side::target)),
              elements_of_file(target));
    for (const std::string& strategy : strategy_names(job->workload())) {
      if (strategy != "dtensor") {
        EXPECT_EQ(naive_run(make_plan(job, strategy)), "") << strategy;
      }
    }
    Problem small = job->problem();
    small.workload = shrink_layouts(small.workload, 0.3);
    EXPECT_EQ(naive_run(make_plan(make_job(small), "direct")), "");
  }
}

TEST_F(LayoutFiles, StampsRouteJustWhatEachRankNeeds) {
  for (int seed = 0; seed < 100; ++seed) {
    const auto [source, target] = random_layouts(seed);
    const JobPtr job = job_between(source, target);
    for (const Tensor& tensor : job->workload().tensors) {
      if (tensor.target.layout->cells().empty()) continue;
      std::map<Rank, Index> missing;
      for (const Rank rank : tensor.target.layout->ranks()) {
        for (int cell = 0; cell < std::ssize(tensor.target.layout->cells()); ++cell) {
          if (tensor.target.layout->tile_of(cell, rank) != nullptr)
            missing[rank] += volume(tensor.target.layout->cells()[cell].box);
        }
      }
      const StampMap map = make_stamp_map(tensor);
      for (const Route& route : map.routes) {
        for (const LocalCell& to : route.to)
          missing[to.rank] -= volume(map.box(route.cell, tensor.shape()));
      }
      EXPECT_THAT(missing, testing::Each(testing::Pair(testing::_, 0))) << seed;
    }
  }
}

/// Each file is the source of the next of its model. `./dev bench layouts` runs every pair.
TEST_F(LayoutFiles, ThoseOfRealFrameworksMoveBetweenEachOther) {
  const auto groups = reference_layouts();
  if (groups.empty()) GTEST_SKIP() << "the reference layouts are absent";
  for (const auto& files : groups) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      SCOPED_TRACE(files[i]);
      const JobPtr job = job_of_paths(files[i], files[(i + 1) % files.size()]);
      const Plan plan = make_plan(job, "auto");
      if (job->demand.positions() > 100'000) continue;
      EXPECT_EQ(naive_run(plan), "");
    }
  }
}

TEST_F(LayoutFiles, ARepeatedValueTravelsOnceInTheNarrowerDtype) {
  const JobPtr job =
      job_between(vector_file({{{0, 6}}}), vector_file({{{0, 4}, {2, 5}, {0, 4}}}, "bfloat16"));
  EXPECT_EQ(job->demand.needed_bytes(), 5 * 2);
  EXPECT_EQ(job->footprints[1].target_bytes, (4 + 3 + 4) * 2);
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
}

TEST_F(LayoutFiles, AWideTargetIsFilledFromTheWidestSource) {
  Json source = vector_file({{{0, 6}}, {{0, 4}}});
  source["ranks"][0]["buffers"][0]["dtype"] = "bfloat16";
  const JobPtr job = job_between(source, vector_file({{{0, 6}}}));
  EXPECT_EQ(job->demand.needed_bytes(), 4 * 4 + 2 * 2);
  EXPECT_EQ(job->footprints[0].source_bytes, 6 * 2);
  EXPECT_EQ(job->footprints[1].source_bytes, 4 * 4);
}

TEST_F(LayoutFiles, MoreGpusAreReplicasAndRanksSeatThem) {
  const Json halves = vector_file({{{0, 2}}, {{2, 6}}});
  const JobPtr job = job_between(halves, halves, {"weight_sync.target.ranks=[7, 6, 2, 3]"});
  const Layout& target = *job->workload().tensors[0].target.layout;
  EXPECT_THAT(target.shard_of(7)->ranks, testing::ElementsAre(2, 7));
  EXPECT_EQ(target.shard_of(7)->tiles[0].box, (Box{{0, 2}}));
  EXPECT_EQ(job->demand.needed_bytes(), 2 * 6 * 4);
  EXPECT_THAT(error_of([&] { job_between(halves, halves, {"weight_sync.target.gpus=3"}); }),
              HasSubstr("has 2 ranks, so 3 GPUs are no whole number of replicas"));
}

TEST_F(LayoutFiles, AFolderHasAFileForEachRank) {
  const Json whole = vector_file({{{0, 3}}, {{3, 6}}});
  std::filesystem::create_directory(folder.path("ranks"));
  const auto write_rank = [&](int rank, Index length) {
    Json own = whole;
    own["ranks"].erase(1 - rank);
    own["tensors"]["v"]["shape"] = {length};
    std::ignore = folder.write(fmt::format("ranks/{}.json", rank), own.dump());
  };
  const auto read = [&] {
    return job_of_paths(folder.path("ranks"), folder.write("t.json", whole.dump()));
  };
  write_rank(1, 6);
  EXPECT_THAT(error_of(read), HasSubstr("rank 0 is missing"));
  write_rank(0, 6);
  EXPECT_EQ(elements_of_file(written_side(read()->workload(), Side::source)),
            elements_of_file(whole));
  write_rank(1, 7);
  EXPECT_THAT(error_of(read),
              HasSubstr("1.json: rank 1, buffer 'b0': it holds [3:6] of tensor 'v', "
                        "whose shape is [7] here but [6] in"));
}

TEST_F(LayoutFiles, CoverageIsExact) {
  EXPECT_THAT(
      error_of(
          [&] { job_between(vector_file({{{0, 3}}, {{2, 5}}}), vector_file({{}, {{0, 6}}})); }),
      HasSubstr(
          "t.json: rank 1, buffer 'b0': it needs [5:6] of tensor 'v', which no source holds"));
  const auto on = [](Rank rank, Range box) {
    return Shard{.ranks = {rank}, .tiles = {{{box}, 0, {1}}}, .buffer_elements = 3};
  };
  EXPECT_THROW(Layout({6}, {on(0, {0, 3}), on(1, {2, 5})}), std::logic_error);
}

TEST_F(LayoutFiles, EachFaultNamesFileRankBufferAndBox) {
  const std::string place = "t.json: rank 0, buffer 'qk': ";
  EXPECT_THAT(error_with("[4, 0]", "[3, 0]"),
              HasSubstr(place + "two pieces lie at one address: [0:4, 0:4] of tensor 'q' and [0:2, "
                                "0:4] of tensor 'k' overlap in [3:4, 0:4] of the buffer"));
  EXPECT_THAT(
      error_with("[4, 0]", "[5, 0]"),
      HasSubstr(
          place +
          "[0:2, 0:4] of tensor 'k' lies outside the buffer: it would take [5:7, 0:4] of [6, 4]"));
  EXPECT_THAT(error_with("[4, 0]", "[4, 1]"),
              HasSubstr(place + "[0:2, 0:4] of tensor 'k' lies outside the buffer"));
  EXPECT_THAT(
      error_with("[[0, 2], [0, 4]]", "[[3, 5], [0, 4]]"),
      HasSubstr(place +
                "[3:5, 0:4] of tensor 'k' lies outside that tensor, whose shape is [4, 4]"));
  EXPECT_THAT(error_with("[8, 4]", "[9, 4]"),
              HasSubstr(place + "it needs [0:4, 0:4] of tensor 'q', whose shape is [9, 4] here but "
                                "[8, 4] in the source"));
  EXPECT_THAT(error_with("[[0, 2], [0, 4]]", "[[1, 3], [0, 4]]"),
              HasSubstr(place + "it needs [2:3, 0:4] of tensor 'k', which no source holds"));
  EXPECT_THAT(error_with("\"axes\": [0, 1]", "\"axes\": [null, 1]"),
              HasSubstr("which `axes` leaves out"));
  EXPECT_THAT(error_with("\"axes\": [0, 1]", "\"axes\": [0, 0]"),
              HasSubstr("names its axis 0 twice"));
  EXPECT_THAT(error_with("\"tensor\": \"k\"", "\"tensor\": \"x\""),
              HasSubstr("`tensors` does not list"));
}

TEST_F(LayoutFiles, BadTextIsNamedWithItsLine) {
  EXPECT_THAT(error_with("\"offset\": [4", "\"ofset\": [4"),
              HasSubstr("t.json:5: unknown key 'ofset'; did you mean 'offset'?"));
  EXPECT_THAT(error_with("[4, 0]", "[4.5, 0]"),
              HasSubstr("t.json:5: expected a whole number at `4.5"));
  EXPECT_THAT(error_with("}]}]}]}", "}]}"), HasSubstr("the file is cut short"));
  EXPECT_THAT(error_with("\"version\": 1", "\"version\": 2"), HasSubstr("version 2 is newer"));
}

TEST_F(LayoutFiles, NoMutationOfOneGoesUnnoticed) {
  for (std::size_t at = 0; at < fused_file.size(); ++at) {
    for (const char* with : {"", "9", "-", "]", "\\"}) {
      const std::string text = std::string(fused_file).replace(at, 1, with);
      try {
        const JobPtr job = job_of_paths(folder.write("s.json", text), folder.path("s.json"));
        EXPECT_EQ(naive_run(make_plan(job, "direct")), "") << text;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), HasSubstr("s.json"));
      }
    }
  }
}

TEST_F(LayoutFiles, AnySideIsWrittenAndReadBackToTheSameJob) {
  const std::string model = R"(
weight_sync:
  model: {model_type: llama, hidden_size: 128, intermediate_size: 256, num_hidden_layers: 1,
          num_attention_heads: 2, num_key_value_heads: 2, head_dim: 128, vocab_size: 9}
  source: {framework: torchtitan, gpus: 4, tp: 2}
  target: {framework: vllm, gpus: 4, tp: 2, dtype: float8_e4m3fn})";
  const std::string meshes = R"(
redistribute:
  source: {mesh: [2, 2], ranks: [3, 1, 2, 0], placements: [_StridedShard(0, 2), Shard(0)]}
  target: {mesh: [3], placements: [Shard(1)]}
  tensors: [{name: w, shape: [6, 7], dtype: float32, count: 2}])";
  for (const std::string& scenario : {model, meshes}) {
    const JobPtr first = job_of(scenario);
    const JobPtr again = job_between(written_side(first->workload(), Side::source),
                                     written_side(first->workload(), Side::target));
    EXPECT_EQ(again->demand.needed_bytes(), first->demand.needed_bytes());
    EXPECT_EQ(again->workload().quantizations.size(), first->workload().quantizations.size());
    EXPECT_EQ(naive_run(make_plan(again, "auto")), "");
  }
  // The mesh's second rank has rows 3 and 4 of the first copy.
  EXPECT_EQ(
      elements_of_file(written_side(job_of(meshes)->workload(), Side::source)).at({1, "w.0", 0}),
      std::tuple("float32", "w.0", 3 * 7));
  const JobPtr partial = job_of("collective: {op: all_reduce, ranks: 0-1, size: 8}");
  EXPECT_THAT(error_of([&] { side_of(partial->workload(), Side::source); }),
              HasSubstr("is Partial"));
}

TEST_F(LayoutFiles, OneSideMayBeAFramework) {
  const std::string scenario = R"(
weight_sync:
  model: {model_type: llama, hidden_size: 8, intermediate_size: 12, num_hidden_layers: 2,
          num_attention_heads: 4, num_key_value_heads: 2, vocab_size: 9}
  source: {framework: megatron, gpus: 4, tp: 2, pp: 2}
  target: {framework: vllm, gpus: 2, tp: 2})";
  const JobPtr frameworks = job_of(scenario);
  for (const auto& [side, key] : {std::pair{Side::source, "source"}, {Side::target, "target"}}) {
    const std::string file =
        folder.write("side.json", written_side(frameworks->workload(), side).dump());
    const JobPtr mixed =
        job_of(scenario, {fmt::format("weight_sync.{}={{layout: '{}'}}", key, file)});
    EXPECT_EQ(mixed->demand.needed_bytes(), frameworks->demand.needed_bytes());
    EXPECT_EQ(naive_run(make_plan(mixed, "gather-broadcast")), "");
  }
}

TEST_F(LayoutFiles, ASavedPlanNeedsThemNoMore) {
  const auto [source, target] = random_layouts(3);
  const Plan plan = make_plan(job_between(source, target), "auto");
  std::ostringstream out;
  write_saved(out, plan);
  for (const char* name : {"s.json", "t.json"}) std::filesystem::remove(folder.path(name));
  const Plan loaded = parse_saved(out.str(), "plan.json", {"cluster.nic.bandwidth=1 GB/s"}).plan;
  EXPECT_EQ(elements_of_file(written_side(loaded.job->workload(), Side::target)),
            elements_of_file(target));
  EXPECT_EQ(loaded.job->topology.graph().ports[0].bandwidth, 1e9);
  EXPECT_EQ(naive_run(loaded), "");
}

}  // namespace
}  // namespace restitch::test
