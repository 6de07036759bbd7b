#include <gmock/gmock.h>

#include <sstream>

#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view plain_scenario = R"(cluster:
  nodes: 2
  nic: {bandwidth: 400 Gb/s}
redistribute:
  source: {mesh: [2, 2], ranks: 0-3, placements: [Replicate(), Shard(0)]}
  target: {mesh: [4], ranks: 8-11, placements: [Shard(1)]}
  tensors:
    - {name: w, shape: [8, 8], dtype: bf16}
)";

struct Mistake {
  const char* right;
  const char* wrong;
  const char* message;
};

TEST(Scenario, AMistakeGetsFileLineKeyAndCure) {
  const std::vector<Mistake> mistakes{
      {"nodes:", "node:", "test.yaml:2: cluster.node: unknown key 'node'; did you mean 'nodes'?"},
      {"nic: {bandwidth: 400 Gb/s}", "nodes: 3",
       "test.yaml:3: cluster.nodes: duplicate key 'nodes', first given on line 2; keep one"},
      {"[Shard(1)]", "[Partial()]",
       "test.yaml:6: redistribute.target.placements: a target cannot be Partial; use Replicate() "
       "or Shard(dim)"},
      {"Replicate(), Shard(0)", "Partial(sum), Partial(max)",
       "test.yaml:5: redistribute.source.placements: for tensor 'w': Partial(sum) and Partial(max) "
       "do not commute; use one op"},
      {"Shard(1)", "Shard(2)",
       "test.yaml:6: redistribute.target.placements: for tensor 'w': Shard(2) is out of range for "
       "the shape [8, 8]; use a dim from -2 to 1"},
      {"0-3", "0-4",
       "test.yaml:5: redistribute.source.ranks: the mesh [2, 2] needs 4 ranks but 5 are listed; "
       "change one"},
      {"Replicate(), Shard(0)", "Shard(0)",
       "test.yaml:5: redistribute.source.placements: for tensor 'w': the mesh [2, 2] has 2 dims "
       "but there are 1 placements; give one for each"},
      {"8-11", "13-16",
       "test.yaml:6: redistribute.target.ranks: rank 16 is beyond the cluster's 16 GPUs; raise "
       "cluster.nodes"},
      {"8-11", "[8-10, 9]",
       "test.yaml:6: redistribute.target.ranks.1: rank 9 is listed twice; list each rank once"},
      {"400 Gb/s", "0 GB/s",
       "test.yaml:3: cluster.nic.bandwidth: '0 GB/s' is zero or negative; a rate must be positive"},
      {"400 Gb/s", "400",
       "test.yaml:3: cluster.nic.bandwidth: '400' has no unit; write 400 GB/s for bytes or 400 "
       "Gb/s for bits"},
      {"[8, 8]", "[8, -8]",
       "test.yaml:8: redistribute.tensors.0.shape.1: the size -8 is negative; it must be at least "
       "0"},
      {"[8, 8]", "[4294967296, 4294967296]",
       "test.yaml:8: redistribute.tensors.0.shape: the shape is too large"},
      {"[8, 8]", "[8, 99999999999999999999]",
       "test.yaml:8: redistribute.tensors.0.shape.1: '99999999999999999999' is too large"},
      {"bf16", "bfloat61",
       "test.yaml:8: redistribute.tensors.0.dtype: unknown dtype 'bfloat61'; did you mean "
       "'bfloat16'?"},
      {", dtype: bf16", "", "test.yaml:8: redistribute.tensors.0: the key 'dtype' is missing"},
      {"nodes: 2", "nodes:", "test.yaml:2: cluster.nodes: the value is missing"},
      {"nodes: 2", "faults: [{node: 5, nic: 0, bandwidth: dead}]",
       "test.yaml:1: cluster: a fault names node 5, but the nodes are 0-1"},
      {"cluster:", "version: 2\ncluster:",
       "test.yaml:1: version: version 2 is newer than this release reads (1)"},
      {"Shard(1)]}", "Shard(1)}", "test.yaml:6: not valid YAML or JSON"},
  };
  for (const Mistake& mistake : mistakes) {
    std::string text(plain_scenario);
    text.replace(text.find(mistake.right), std::string_view(mistake.right).size(), mistake.wrong);
    EXPECT_THAT(error_of([&] { job_of(text); }), testing::StartsWith(mistake.message));
  }
}

TEST(Scenario, AnEmptySettingRemovesItsKeyHoweverThatIsSpelled) {
  for (const char* setting : {"list.1.key=", "list.w.key=", "LIST.w.Key="}) {
    Node document = parse_document("{list: [{key: null}, {name: w, key: 2}]}", "test.yaml");
    apply_setting(document, setting);
    EXPECT_EQ(to_json_text(document), R"({"list": [{"key": null}, {"name": "w"}]})") << setting;
  }
}

TEST(Scenario, DefaultsFollowTheInterface) {
  const JobPtr job =
      job_of(plain_scenario, {"cluster=", "redistribute.target={mesh: [6], placements: [R]}"});
  EXPECT_EQ(job->scenario.name, "test");
  EXPECT_EQ(job->cluster().preset, "h100");
  EXPECT_EQ(job->cluster().nodes, 2);
  EXPECT_EQ(job->cluster().nics_per_node, 8);
  EXPECT_THAT(job->workload().tensors[0].target.layout->ranks(),
              testing::ElementsAre(4, 5, 6, 7, 8, 9));
  EXPECT_EQ(job->options(), (Options{"auto", std::nullopt, 256 << 20}));
}

TEST(Scenario, ANodeWithNoLiveNicIsAnError) {
  EXPECT_THAT(error_of([] {
                job_of(plain_scenario, {"cluster.nic.per_node=1",
                                        "cluster.faults=[{node: 1, nic: 0, bandwidth: dead}]"});
              }),
              HasSubstr("node 1 must take in 128 B, but every NIC there is dead"));
}

constexpr std::string_view nothing_default = R"(
name: "odd: \"name\""
cluster:
  preset: a100
  nodes: 7
  gpus_per_node: 4
  nodes_per_domain: 2
  nvlink: {bandwidth: 123.4 GB/s, latency: 1.7 us, efficiency: 0.77, pair_rate: 61 GB/s, in_switch_reduction: true}
  nic: {per_node: 2, bandwidth: 170 Gb/s, latency: 3.3 us, efficiency: 0.91, pair_rate: 11 GiB/s}
  fabric: {nodes_per_leaf: 3, oversubscription: 2.5}
  faults: [{node: 1, nic: 1, bandwidth: 3 GB/s}, {node: 6, nic: 0, bandwidth: dead}]
  gpu: {memory: 7 GiB, memory_bandwidth: 0.9 TB/s, quantize_efficiency: 0.4}
  host: {per_message: 11 ns, per_bucket: 13 us, per_tensor: 17 ms, per_launch: 19 us}
redistribute:
  source: {mesh: [2, 2], ranks: [9, 1-3], placements: [Partial(avg), _StridedShard(-1, split_factor=2)]}
  target: {mesh: [3], ranks: 3-5, placements: [Shard(0)]}
  tensors:
    - {name: a, shape: [5, 9], dtype: float64, target_dtype: half, count: 3}
    - {name: b, shape: [7], dtype: int32, source_placements: [R, Partial(max)], target_placements: [R]}
options: {strategy: gather-broadcast, extra_memory: 3 MB, bucket: 200, broadcast_all_nics: true}
expect: {time_s: {min: 1 us, max: 2}}
)";

std::string saved_text(const Plan& plan, const Trace* trace = nullptr) {
  std::ostringstream out;
  write_saved(out, plan, trace);
  return out.str();
}

TEST(PlanFile, KeepsEverySetting) {
  const Plan plan = make_plan(job_of(nothing_default), "gather-broadcast");
  Trace trace{"measured on paper", 0.1 + 0.2,
              std::vector<Span>(plan.schedule.operations.size(), {1e-7 / 3, 0.3, no_operation})};
  const Saved saved = parse_saved(saved_text(plan, &trace), "plan.json");
  const Scenario& loaded = saved.plan.job->scenario;

  Cluster cluster = cluster_preset("a100");
  cluster.nodes = 7;
  cluster.gpus_per_node = 4;
  cluster.nodes_per_domain = 2;
  cluster.nvlink = {123.4e9, 1.7e-6, 0.77, 61e9};
  cluster.in_switch_reduction = true;
  cluster.nic = {21.25e9, 3.3e-6, 0.91, 11.0 * (1 << 30)};
  cluster.nics_per_node = 2;
  cluster.faults = {{1, 1, 3e9}, {6, 0, 0}};
  cluster.nodes_per_leaf = 3;
  cluster.oversubscription = 2.5;
  cluster.gpu_memory = Index{7} << 30;
  cluster.memory_bandwidth = 0.9e12;
  cluster.host = {11e-9, 13e-6, 17e-3, 19e-6};
  cluster.quantize_efficiency = 0.4;
  EXPECT_EQ(loaded.cluster, cluster);
  EXPECT_EQ(saved.plan.job->topology.graph(), plan.job->topology.graph());
  EXPECT_EQ(loaded.name, "odd: \"name\"");
  EXPECT_EQ(loaded.options, (Options{"gather-broadcast", 3'000'000, 200, true}));
  EXPECT_EQ(loaded.expectations, (std::vector<Expectation>{{"time_s", 1e-6, 2}}));

  const Tensor& a = loaded.workload.tensors.at(0);
  EXPECT_EQ(std::tuple(a.name, a.shape(), a.count, a.source.dtype, a.target.dtype),
            std::tuple("a", Shape{5, 9}, 3, DType::float64, DType::float16));
  EXPECT_EQ(
      a.source.layout->mesh(),
      (Mesh{{2, 2}, {9, 1, 2, 3}, {Placement::partial(ReduceOp::avg), Placement::shard(1, 2)}}));
  const Tensor& b = loaded.workload.tensors.at(1);
  EXPECT_EQ(b.source.layout->reduction(), (Reduction{ReduceOp::max, 2, 1}));
  EXPECT_EQ(b.target.layout->mesh(), (Mesh{{3}, {3, 4, 5}, {Placement{}}}));

  EXPECT_EQ(saved.plan.strategy, "gather-broadcast");
  EXPECT_EQ(saved.plan.schedule, plan.schedule);
  EXPECT_EQ(saved.trace, trace);
  EXPECT_EQ(saved_text(saved.plan), saved_text(plan));
}

TEST(PlanFile, SaysWhyItCannotBeRead) {
  const std::string text = saved_text(make_plan(job_of(plain_scenario), "direct"));
  const auto error_with = [&](std::string_view right, std::string_view wrong) {
    return error_of([&] {
      parse_saved(std::string(text).replace(text.find(right), right.size(), wrong), "plan.json");
    });
  };
  EXPECT_THAT(error_with("\"version\": 2,\n", "\"version\": 3,\n"),
              HasSubstr("version 3 is newer"));
  EXPECT_THAT(error_with("\"transfer\"", "\"teleport\""),
              HasSubstr("the word \"teleport\" is unknown"));
  EXPECT_THAT(error_with("[8, 8]", "[8, 12]"), HasSubstr("made for other tensors or layouts"));
  EXPECT_THAT(error_of([&] { parse_saved(text.substr(0, text.size() - 30), "plan.json"); }),
              HasSubstr("damaged or cut short"));
}

/// These files were written by the first release, and are never to be regenerated.
TEST(PlanFile, FilesOfVersionOneStillOpenAndVerify) {
  int files = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(source_path("tests/data/saved_v1"))) {
    const Plan plan = load_saved(entry.path()).plan;
    EXPECT_THAT(verify(*plan.job, plan.schedule), testing::IsEmpty()) << entry.path();
    ++files;
  }
  EXPECT_GE(files, 4);
}

}  // namespace
}  // namespace restitch::test
