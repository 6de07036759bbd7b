#include "restitch/tensor/collective.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "restitch/planner/strategy.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

JobPtr collective_job(std::string_view section, std::string_view cluster = "preset: ideal") {
  return test::job_of(fmt::format("cluster: {{{}}}\ncollective: {{{}}}", cluster, section));
}

std::string collective_error(std::string_view section) {
  return test::error_of([&] { collective_job(section); });
}

std::vector<std::string> boxes_of(const Job& job, Side side, Rank rank) {
  std::vector<std::string> boxes;
  if (const Shard* shard = job.workload().tensors.at(0).on(side).layout->shard_of(rank)) {
    for (const Tile& tile : shard->tiles) boxes.push_back(to_string(tile.box));
  }
  return boxes;
}

TEST(CollectiveSection, SizeIsTheLargerOfInputAndOutput) {
  // Four ranks and 400 bytes: what the ranks lack, by hand.
  const std::map<std::string, Index> needed{
      {"all_reduce", 1600}, {"reduce_scatter", 400}, {"all_gather", 1200}, {"all_to_all", 1200},
      {"broadcast", 1200},  {"reduce", 400},         {"gather", 300},      {"scatter", 300},
      {"send_recv", 1600},  {"barrier", 0}};
  for (const auto& [op, bytes] : needed) {
    const JobPtr job = collective_job(fmt::format("op: {}, ranks: 0-3, size: 400", op));
    EXPECT_EQ(job->demand.needed_bytes(), bytes) << op;
  }
}

TEST(CollectiveSection, PartsFollowTheOrderOfTheList) {
  const JobPtr scatter = collective_job("op: scatter, ranks: [5, 2, 7], size: 32, root: 7");
  EXPECT_THAT(boxes_of(*scatter, Side::source, 7), ElementsAre("[0:8]"));
  EXPECT_THAT(boxes_of(*scatter, Side::target, 2), ElementsAre("[3:6]"));
  EXPECT_THAT(boxes_of(*scatter, Side::target, 7), ElementsAre("[6:8]"));
  const JobPtr shift = collective_job("op: send_recv, ranks: [5, 2, 7], size: 8");
  EXPECT_EQ(boxes_of(*shift, Side::source, 5), boxes_of(*shift, Side::target, 2));
  EXPECT_EQ(boxes_of(*shift, Side::source, 7), boxes_of(*shift, Side::target, 5));
}

TEST(CollectiveSection, TakesEveryRankOfAClusterOfKnownSize) {
  EXPECT_THAT(collective_job("op: barrier", "nodes: 2, gpus_per_node: 2")->workload().ranks,
              ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(collective_error("op: barrier"), HasSubstr("ranks"));
}

TEST(CollectiveSection, CountsAreSenderByReceiver) {
  const JobPtr job = collective_job("op: all_to_all_v, ranks: 0-1, counts: [[1, 2], [0, 7]]");
  EXPECT_THAT(boxes_of(*job, Side::target, 1), ElementsAre("[1:3]", "[3:10]"));
  EXPECT_EQ(job->demand.needed_bytes(), 8);
  EXPECT_EQ(job->workload().collective->bytes, 36);
}

TEST(CollectiveSection, NamesTheCauseOfBadInput) {
  const std::map<std::string, std::string> messages{
      {"op: all_redcue, ranks: 0-3, size: 4", "did you mean 'all_reduce'"},
      {"op: reduce, ranks: 0-3", "size"},
      {"op: reduce, ranks: 0-3, size: 6", "use a multiple of 4"},
      {"op: reduce, ranks: 0-3, size: 100 TiB", "above the limit"},
      {"op: reduce, ranks: 4-7, size: 4, root: 0", "rank 0 is not among the ranks 4-7"},
      {"op: reduce, ranks: 0-3, size: 4, reduce: xor", "collective.reduce"},
      {"op: all_to_all_v, ranks: 0-1", "counts"},
      {"op: all_to_all_v, ranks: 0-1, counts: [[1, 2]]", "one row for each of the 2 ranks"},
      {"op: all_to_all_v, ranks: 0-1, counts: [[1, 2], [3]]", "counts.1: needs one count"},
      {"op: all_to_all_v, ranks: 0-1, counts: [[1, 2], [3, -1]]", "counts.1.1"}};
  for (const auto& [section, message] : messages) {
    EXPECT_THAT(collective_error(section), HasSubstr(message)) << section;
  }
}

TEST(CollectiveSection, BusFactorsAreThoseOfNcclTests) {
  EXPECT_EQ(bus_factor(parse_collective_op("all_reduce_perf"), 8), 1.75);
  EXPECT_EQ(bus_factor(parse_collective_op("alltoall"), 8), 0.875);
  EXPECT_EQ(bus_factor(CollectiveOp::scatter, 16), 0.9375);
  EXPECT_EQ(bus_factor(CollectiveOp::broadcast, 8), 1);
}

/// Random ranks in random order, on a random shape of cluster, with sizes that seldom divide.
class RandomCollectives {
 public:
  std::string next(std::string_view op, int count) {
    std::vector<Rank> ranks(count + pick(2) * pick(count + 1));
    std::iota(ranks.begin(), ranks.end(), 0);
    std::ranges::shuffle(ranks, random_);
    ranks.resize(count);
    std::vector<std::string> rows;
    for (int i = 0; i < count; ++i) {
      std::vector<int> row(count);
      std::ranges::generate(row, [&] { return pick(3) * pick(4); });
      rows.push_back(fmt::format("[{}]", fmt::join(row, ", ")));
    }
    // Slow wires make even these few bytes worth cutting into chunks.
    const std::array clusters{
        "preset: ideal", "preset: h100",
        "preset: h100, nvlink: {bandwidth: 9 MB/s}, gpu: {memory_bandwidth: 1 MB/s}",
        "preset: ideal, nvlink: {bandwidth: 9 MB/s}"};
    const std::array shapes{"gpus_per_node: 8", "gpus_per_node: 1", "gpus_per_node: 3",
                            "gpus_per_node: 4, nic: {per_node: 2}",
                            "gpus_per_node: 4, nodes_per_domain: 3"};
    const std::array reduce_ops{"sum", "avg", "max", "min", "prod"};
    return fmt::format(
        "cluster: {{{}, {}}}\ncollective: {{op: {}, ranks: [{}], root: {}, size: {}, reduce: {}, "
        "counts: [{}]}}",
        clusters[pick(clusters.size())], shapes[pick(shapes.size())], op, fmt::join(ranks, ", "),
        ranks[pick(count)], 4 * (1 + pick(pick(3) == 0 ? count : 120)),
        reduce_ops[pick(reduce_ops.size())], fmt::join(rows, ", "));
  }

 private:
  int pick(std::size_t bound) { return static_cast<int>(random_() % bound); }

  std::mt19937 random_{17};
};

struct AlgorithmCase {
  std::string name;
  std::vector<std::string> ops;
};

void PrintTo(const AlgorithmCase& algorithm, std::ostream* out) { *out << algorithm.name; }

class CollectiveAlgorithm : public testing::TestWithParam<AlgorithmCase> {};

TEST_P(CollectiveAlgorithm, GivesTheRightNumbersOn1To17Ranks) {
  RandomCollectives scenarios;
  for (const std::string& op : GetParam().ops) {
    for (int ranks = 1; ranks <= 17; ++ranks) {
      for (int trial = 0; trial < 3; ++trial) {
        const std::string scenario = scenarios.next(op, ranks);
        SCOPED_TRACE(scenario);
        ASSERT_EQ(test::naive_run(make_plan(test::job_of(scenario), GetParam().name)), "");
      }
    }
  }
}

TEST_P(CollectiveAlgorithm, GivesTheRightNumbersInLargeChunks) {
  for (const std::string& op : GetParam().ops) {
    if (op == "all_to_all_v") continue;
    const JobPtr job =
        collective_job(fmt::format("op: {}, ranks: 0-3, size: 80028, reduce: avg", op),
                       "preset: h100, gpus_per_node: 2, nic: {bandwidth: 100 MB/s}");
    EXPECT_EQ(test::naive_run(make_plan(job, GetParam().name)), "") << op;
  }
}

TEST_P(CollectiveAlgorithm, TakesASizeOfZero) {
  for (const std::string& op : GetParam().ops) {
    const JobPtr job =
        collective_job(fmt::format("op: {}, ranks: 7-8, size: 0, counts: [[0, 0], [0, 0]]", op));
    EXPECT_THAT(make_plan(job, GetParam().name).schedule.operations, testing::IsEmpty()) << op;
  }
}

TEST_P(CollectiveAlgorithm, LetsNoRankLeaveABarrierBeforeAllHaveEntered) {
  RandomCollectives scenarios;
  for (int ranks = 1; ranks <= 17; ++ranks) {
    const Plan plan = make_plan(test::job_of(scenarios.next("barrier", ranks)), GetParam().name);
    std::map<Rank, std::set<Rank>> heard;
    for (const Rank rank : plan.job->workload().ranks) heard[rank] = {rank};
    auto before_round = heard;
    int round = 0;
    for (const Operation& signal : plan.schedule.operations) {
      if (std::exchange(round, signal.round) != signal.round) before_round = heard;
      const std::set<Rank>& news = before_round[signal.from.rank];
      heard[signal.to[0].rank].insert(news.begin(), news.end());
    }
    for (const auto& [rank, others] : heard) EXPECT_EQ(std::ssize(others), ranks) << rank;
  }
}

const std::vector<std::string> data_ops{"all_reduce", "reduce_scatter", "all_gather",   "broadcast",
                                        "reduce",     "all_to_all",     "all_to_all_v", "gather",
                                        "scatter",    "send_recv"};

INSTANTIATE_TEST_SUITE_P(
    All, CollectiveAlgorithm,
    testing::Values(AlgorithmCase{"ring", {data_ops.begin(), data_ops.begin() + 5}},
                    AlgorithmCase{"tree", {"all_reduce", "broadcast", "reduce"}},
                    AlgorithmCase{"halving-doubling", {data_ops.begin(), data_ops.begin() + 3}},
                    AlgorithmCase{"direct", data_ops}, AlgorithmCase{"hierarchical", data_ops},
                    AlgorithmCase{"auto", data_ops}));

/// The most and the least that a link of this kind carries.
std::pair<Index, Index> link_load_range(const Plan& plan, Link::Kind kind) {
  const std::vector<Index> bytes = link_bytes(plan.job->topology, plan.schedule);
  std::vector<Index> loads;
  for (std::size_t id = 0; id < bytes.size(); ++id) {
    if (plan.job->topology.links()[id].kind == kind) loads.push_back(bytes[id]);
  }
  return {std::ranges::min(loads), std::ranges::max(loads)};
}

TEST(CollectiveTraffic, RingsLoadEveryNicAlike) {
  // 24 ranks: each of 8 rings carries 2 * 23 blocks of 40 bytes.
  const Plan plan = make_plan(collective_job("op: all_reduce, ranks: 0-23, size: 7680"), "ring");
  EXPECT_EQ(link_load_range(plan, Link::Kind::nic), std::pair(Index{1840}, Index{1840}));
}

TEST(CollectiveTraffic, TwinTreesSendTheDataAtMostTwice) {
  for (int ranks = 2; ranks <= 17; ++ranks) {
    const JobPtr job = collective_job(
        fmt::format("op: all_reduce, ranks: 0-{}, size: 800", ranks - 1), "gpus_per_node: 1");
    EXPECT_LE(link_load_range(make_plan(job, "tree"), Link::Kind::nic).second, 1600) << ranks;
  }
}

TEST(CollectiveTraffic, HalvingSendsTheLeastAtAnyNumberOfRanks) {
  const Plan plan = make_plan(
      collective_job("op: all_reduce, ranks: 0-10, size: 440", "preset: ideal, gpus_per_node: 1"),
      "halving-doubling");
  EXPECT_EQ(link_load_range(plan, Link::Kind::nic), std::pair(Index{800}, Index{800}));
  EXPECT_EQ(plan.schedule.operations.back().round, 7);
}

TEST(CollectiveTraffic, HierarchicalEntersEachNodeOnce) {
  // A node lacks 16 blocks of 40 bytes, two for each NIC.
  const Plan plan =
      make_plan(collective_job("op: all_gather, ranks: 0-23, size: 960"), "hierarchical");
  EXPECT_EQ(link_load_range(plan, Link::Kind::nic), std::pair(Index{80}, Index{80}));
}

TEST(CollectiveTraffic, GatewaysAvoidADeadNic) {
  const JobPtr job = collective_job("op: all_reduce, ranks: 0-15, size: 4000",
                                    "faults: [{node: 1, nic: 3, bandwidth: dead}]");
  for (const char* name : {"ring", "tree", "hierarchical"}) {
    const Plan plan = make_plan(job, name);
    EXPECT_EQ(link_bytes(job->topology, plan.schedule)[job->topology.nic(11, Direction::in)], 0);
    EXPECT_EQ(test::naive_run(plan), "") << name;
  }
  EXPECT_THAT(test::error_of<NotApplicable>([&] { make_plan(job, "direct"); }),
              HasSubstr("dead NIC of rank 11"));
}

TEST(CollectiveStrategies, SayWhyTheyDoNotApply) {
  const auto reason = [](std::string_view section, const char* strategy) {
    return test::error_of<NotApplicable>([&] { make_plan(collective_job(section), strategy); });
  };
  EXPECT_THAT(reason("op: gather, ranks: 0-3, size: 16", "tree"), HasSubstr("not gather"));
  EXPECT_THAT(reason("op: all_reduce, ranks: 0-1023, size: 1 GiB", "ring"),
              HasSubstr("operations on 1024 ranks"));
}

}  // namespace
}  // namespace restitch
