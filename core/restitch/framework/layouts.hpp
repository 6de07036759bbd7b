#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "restitch/framework/deployment.hpp"
#include "restitch/framework/shards.hpp"

namespace restitch::framework {

inline constexpr std::string_view local_expert = "{local_expert}";

/// A buffer that has a weight, on each rank of a pipeline stage.
struct Home {
  int kind = 0;
  int stage = 0;
  std::string name;

  auto operator<=>(const Home&) const = default;
};

/// All that a layout depends on. The homes' names are the shards' suffixes.
struct LayoutKey {
  std::vector<Home> homes;
  const family::StoredPart* part = nullptr;
  int member = 0;
  int expert = -1;
  bool apart = false;
  bool stacked = false;  // the buffer
  const Rule* rule = nullptr;

  auto operator<=>(const LayoutKey&) const = default;
};

/// The layouts of one side, each made once.
class Layouts {
 public:
  Layouts(const Model& model, const Framework& framework, const Degrees& degrees,
          const std::vector<Rank>& ranks);

  /// `weight` is any that has this key. Throws SplitBlock, or InputError for a rule.
  LayoutPtr of(const LayoutKey& key, const family::Weight& weight);
  /// What the first rank of a stage has of a kind of parameter.
  const Share& first_share(int kind) { return holders_of(kind).front().share; }
  /// By pipeline stage.
  [[nodiscard]] const std::vector<Mesh>& meshes() const { return meshes_; }

 private:
  /// The positions of a stage's mesh that have the same share of a kind of parameter.
  struct Holders {
    Share share;
    std::vector<Index> positions;
    std::shared_ptr<const Slice> slice;
    bool zeros = false;  // in place of the values
  };

  const std::vector<Holders>& holders_of(int kind);
  [[nodiscard]] bool keeps_transposed(const Form& form) const;
  [[nodiscard]] std::vector<Placement> placements_of(const LayoutKey& key,
                                                     const StoredTensor& tensor) const;
  LayoutPtr framework_layout(const LayoutKey& key, const StoredTensor& tensor);
  void add_shards(std::vector<Shard>& shards, const LayoutKey& key, const StoredTensor& tensor,
                  const Home& home, const Holders& holders, const std::vector<Rank>& ranks);
  LayoutPtr rule_mesh_layout(const Rule& rule, const family::Weight& weight, Mesh mesh);
  LayoutPtr rule_layout(const LayoutKey& key, const StoredTensor& tensor,
                        const family::Weight& weight);

  const Model& model_;
  const Framework& framework_;
  const Degrees& degrees_;
  std::vector<Mesh> meshes_;
  std::vector<std::vector<Holders>> holders_;  // by kind
  /// By the weight's slice, the part, and the member where that is apart.
  std::map<std::tuple<const Slice*, const family::StoredPart*, int>, std::optional<Slice>> stored_;
  std::map<LayoutKey, LayoutPtr> layouts_;
  LayoutPool pool_;
};

}  // namespace restitch::framework
