#include "restitch/advise/seatings.hpp"

#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "restitch/advise/assignment.hpp"
#include "restitch/base/text.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

TEST(Assignments, AreAsGoodAsTheBestPermutation) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const int size = 1 + round % 6;
    std::vector<std::vector<double>> gains(size, std::vector<double>(size));
    for (auto& row : gains) std::ranges::generate(row, [&] { return random() % 5; });
    const auto gain_of = [&](const std::vector<int>& columns) {
      double sum = 0;
      for (int row = 0; row < size; ++row) sum += gains[row][columns[row]];
      return sum;
    };
    std::vector<int> columns(size);
    std::iota(columns.begin(), columns.end(), 0);
    const std::vector<int> found = best_assignment(gains);
    EXPECT_TRUE(std::ranges::is_permutation(found, columns));
    double best = gain_of(columns);
    while (std::ranges::next_permutation(columns).found) best = std::max(best, gain_of(columns));
    EXPECT_EQ(gain_of(found), best);
  }
}

constexpr const char* sides_to_seat = R"(
cluster: {preset: ideal, gpus_per_node: 4}
weight_sync:
  model: {from: Llama-3.2-1B, num_hidden_layers: 2}
  source: {framework: megatron, gpus: 8, tp: 2, pp: 2}
  target: {framework: vllm, gpus: 8, tp: 2, dp: 2})";

TEST(Seatings, KeepGroupsInTheirDomainsAndTheSidesApart) {
  const JobPtr job = job_of(sides_to_seat);
  const RankGroups groups = rank_groups_of(*job);
  EXPECT_EQ(groups, (RankGroups{{{2}, {2, 4}}}));
  for (const Seating& seating : promising_seatings(*job, groups)) {
    for (int i = 0; i < 8; ++i) {
      EXPECT_EQ(seating[0][i] / 4, seating[0][i / 2 * 2] / 4);
      EXPECT_EQ(seating[1][i] / 4, seating[1][i / 4 * 4] / 4);
      EXPECT_EQ(std::ranges::count(seating[0], seating[1][i]), 0);
    }
  }
  // With smaller engines, both sides can be in every node, where half of the weights already are.
  const JobPtr small = job_of(sides_to_seat, {"weight_sync.target.dp=1"});
  const std::vector<Seating> seatings = promising_seatings(*small, rank_groups_of(*small));
  ASSERT_FALSE(seatings.empty());
  std::set<int> nodes;
  for (const Rank rank : seatings[0][1]) nodes.insert(rank / 4);
  EXPECT_EQ(nodes.size(), 4U);
}

TEST(Seatings, KeepEachSideInItsPool) {
  const JobPtr job =
      job_of(sides_to_seat, {"weight_sync.target.dp=1", "weight_sync.target.gpus=",
                             "weight_sync.target.ranks=[8, 12, 9, 13, 10, 14, 11, 15]",
                             "cluster.pools=[{nodes: 2}, {nodes: 2}]"});
  const std::vector<Seating> seatings = promising_seatings(*job, rank_groups_of(*job));
  ASSERT_FALSE(seatings.empty());
  for (const Seating& seating : seatings) EXPECT_THAT(seating[1], testing::Each(testing::Ge(8)));
}

TEST(Seatings, OfColocatedSidesMoveAsLittleAsAnyPermutation) {
  const auto job_with = [](const Seating& seating) {
    return job_of(
        "{cluster: {preset: ideal}, redistribute: {tensors: [{name: w, shape: [60, 60], dtype: "
        "int8}], "
        "source: {mesh: [6], placements: [S(0)]}, target: {mesh: [2, 3], placements: [R, S(0)]}}}",
        {"redistribute.source.ranks=[" + format_ranks(seating[0]) + "]",
         "redistribute.target.ranks=[" + format_ranks(seating[1]) + "]"});
  };
  const JobPtr shuffled = job_with({{{3, 0, 5, 1, 4, 2}, {1, 2, 0, 4, 3, 5}}});
  // At best each rank holds half of the 1,200 bytes that it needs.
  EXPECT_GT(shuffled->demand.needed_bytes(), 3600);
  EXPECT_EQ(job_with(promising_seatings(*shuffled, {}).at(0))->demand.needed_bytes(), 3600);
}

}  // namespace
}  // namespace restitch::test
