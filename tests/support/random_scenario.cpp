#include "tests/support/random_scenario.hpp"

#include <fmt/format.h>

#include <numeric>
#include <random>
#include <vector>

namespace restitch::test {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int from(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool one_in(int n) { return from(1, n) == 1; }
  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[from(0, static_cast<int>(values.size()) - 1)];
  }

  std::vector<int> sizes(int count, int low, int high) {
    std::vector<int> drawn(count);
    for (int& size : drawn) size = from(low, high);
    return drawn;
  }

  std::vector<int> ranks(const std::vector<int>& mesh, int first) {
    std::vector<int> all(std::accumulate(mesh.begin(), mesh.end(), 1, std::multiplies()));
    std::iota(all.begin(), all.end(), first);
    const bool shuffled = one_in(3);
    for (int i = 0; shuffled && i < std::ssize(all); ++i) std::swap(all[i], all[from(0, i)]);
    return all;
  }

  std::string placements(std::size_t mesh_dims, int dims, bool partial) {
    const std::string op = pick({"sum", "sum", "max", "min", "prod"});
    std::vector<std::string> drawn;
    for (std::size_t m = 0; m < mesh_dims; ++m) {
      const int kind = from(0, 9);
      const int dim = dims > 0 ? from(-dims, dims - 1) : 0;
      if (partial && kind < 3) {
        drawn.push_back(fmt::format("Partial({})", op == "sum" && one_in(2) ? "avg" : op));
      } else if (dims == 0 || kind < 5) {
        drawn.emplace_back("Replicate()");
      } else {
        drawn.push_back(one_in(6)
                            ? fmt::format("_StridedShard({}, split_factor={})", dim, from(2, 3))
                            : fmt::format("Shard({})", dim));
      }
    }
    return fmt::format("[{}]", fmt::join(drawn, ", "));
  }

 private:
  std::mt19937 engine_;
};

}  // namespace

std::string random_scenario(unsigned seed, int scale) {
  Dice dice(seed);
  const int gpus = dice.pick({1, 2, 3, 4, 8});
  std::string text = fmt::format("cluster:\n  preset: {}\n  gpus_per_node: {}\n",
                                 dice.pick({"ideal", "h100"}), gpus);
  text += fmt::format("  nodes_per_domain: {}\n", dice.pick({1, 1, 2}));
  text += fmt::format("  nic: {{per_node: {}}}\n",
                      dice.pick({1, (gpus + 1) / 2, gpus, gpus, 2 * gpus}));
  text +=
      fmt::format("  fabric: {{nodes_per_leaf: 2, oversubscription: {}}}\n", dice.pick({1, 1, 3}));

  const bool same_mesh = dice.one_in(3);
  const std::vector<int> source = dice.sizes(dice.from(1, 3), 1, 3);
  const std::vector<int> target = same_mesh ? source : dice.sizes(dice.from(1, 3), 1, 3);
  const std::vector<int> source_ranks = dice.ranks(source, dice.from(0, 2));
  const std::vector<int> target_ranks =
      same_mesh ? source_ranks
                : dice.ranks(target, dice.from(0, static_cast<int>(source_ranks.size()) + 4));
  text += fmt::format("redistribute:\n  source: {{mesh: [{}], ranks: [{}]}}\n",
                      fmt::join(source, ", "), fmt::join(source_ranks, ", "));
  text += fmt::format("  target: {{mesh: [{}], ranks: [{}]}}\n  tensors:\n",
                      fmt::join(target, ", "), fmt::join(target_ranks, ", "));
  for (int t = dice.from(1, 3); t > 0; --t) {
    const int dims = dice.pick({0, 1, 2, 2, 2, 3, 8});
    const std::vector<int> shape = dice.sizes(dims, dice.one_in(12) ? 0 : 1, dims > 3 ? 2 : 9);
    const char* dtype = dice.pick({"float32", "float32", "bfloat16", "float64"});
    text += fmt::format("    - name: t{}\n      shape: [{}]\n      dtype: {}\n", t,
                        fmt::join(shape, ", "), dtype);
    text +=
        fmt::format("      target_dtype: {}\n", dice.pick({dtype, dtype, "bfloat16", "float32"}));
    text += fmt::format("      count: {}\n", scale * dice.pick({1, 1, 3}));
    text +=
        fmt::format("      source_placements: {}\n", dice.placements(source.size(), dims, true));
    text +=
        fmt::format("      target_placements: {}\n", dice.placements(target.size(), dims, false));
  }
  return text + fmt::format("options: {{bucket: {}}}\n", scale * dice.pick({256, 1024, 1 << 20}));
}

}  // namespace restitch::test
