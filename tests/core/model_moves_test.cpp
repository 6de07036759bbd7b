// Tiny models, element by element. The oracle builds each rank's parameters as the frameworks' own
// code does, by chunking and concatenating whole matrices, and knows nothing of tiles.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "restitch/demand/locate.hpp"
#include "restitch/planner/strategy.hpp"
#include "tests/core/model_support.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch::test {
namespace {

using Values = std::vector<Index>;
using Rows = std::vector<Values>;

Index element_value(int tensor, Index row, Index column) {
  return (tensor + 1) * Index{1'000'000} + row * 1000 + column;
}

template <class Item>
std::vector<Item> chunk_of(const std::vector<Item>& items, Index parts, Index index) {
  const Index size = (std::ssize(items) + parts - 1) / parts;
  return {items.begin() + std::min(index * size, std::ssize(items)),
          items.begin() + std::min((index + 1) * size, std::ssize(items))};
}

Rows chunk_columns(Rows rows, Index parts, Index index) {
  for (Values& row : rows) row = chunk_of(row, parts, index);
  return rows;
}

Rows cat(const std::vector<Rows>& parts) {
  Rows rows;
  for (const Rows& part : parts) rows.insert(rows.end(), part.begin(), part.end());
  return rows;
}

struct TinyModel {
  std::string type;
  std::string keys;
  int experts = 0;
  bool tied = false;
};

// Three layers, four heads of four rows, two KV heads.
const std::vector<TinyModel> tiny_models{
    {"llama", "attention_bias: true, mlp_bias: true"},
    {"mistral", ""},
    {"qwen2", "tie_word_embeddings: true", 0, true},
    {"qwen3", ""},
    {"qwen3_moe", "num_experts: 4, moe_intermediate_size: 8, mlp_only_layers: [1]", 4},
    {"mixtral", "num_local_experts: 2", 2},
    {"deepseek_v3", "n_routed_experts: 6, n_shared_experts: 2, q_lora_rank: 5", 6},
    {"kimi_k2", "n_routed_experts: 6, n_shared_experts: 1, q_lora_rank: null", 6},
};

std::string config_of(const TinyModel& model) {
  const std::string latent =
      "kv_lora_rank: 3, qk_nope_head_dim: 2, qk_rope_head_dim: 2, v_head_dim: 3, "
      "moe_intermediate_size: 8, first_k_dense_replace: 1, ";
  return tiny_model(model.type,
                    "num_hidden_layers: 3, hidden_size: 5, head_dim: 4, num_key_value_heads: 2, "
                    "vocab_size: 37, " +
                        (model.experts == 6 ? latent : "") + model.keys);
}

struct Launch {
  std::string framework;
  int gpus = 1, tp = 1, pp = 1, ep = 1, etp = 1, dp = 1, replicate = 1;
  std::vector<int> stage_of_layer{0, 0, 0};
  std::string more = {};

  [[nodiscard]] std::string text() const {
    const bool engine = framework == "vllm";
    return fmt::format(
        "framework: {}, gpus: {}, tp: {}, pp: {}, etp: {}, dp_replicate: {}, {}, {}", framework,
        gpus, tp, pp, etp, replicate,
        engine ? fmt::format("dp: {}, expert_parallel: {}", dp, ep > 1) : fmt::format("ep: {}", ep),
        more);
  }
};

/// Two launches of each framework.
std::vector<Launch> launches_of(const TinyModel& model) {
  const int ep = model.experts > 0 ? 2 : 1;
  const int titan_pp = model.tied ? 1 : 2;
  return {
      {"megatron", 8, 4, 2, ep, 2, 1, 1, {0, 1, 1}, "layers_per_stage: [1, 2]"},
      {"megatron", 4, 2, 1, ep, 1, 1, 1, {0, 0, 0}, "cp: 2"},
      {"torchtitan", 6 * titan_pp, 2, titan_pp, ep, 1, 1, 1, {0, 0, titan_pp - 1}},
      {"torchtitan", 12, 2, 1, 1, 1, 1, 2, {0, 0, 0}, "cp: 3"},
      {"fsdp2", 3},
      {"fsdp2", 8, 1, 1, 1, 1, 1, 2},
      {"vllm", 8, 4, 1, 1, 1, 2},
      {"vllm", 16, 2, 2, ep, 1, 2, 1, {0, 0, 1}},
  };
}

/// The parameters of one rank, built from a Hugging Face state dict.
class RankOracle {
 public:
  RankOracle(const Workload& workload, const TinyModel& model, const Launch& launch, int position)
      : model_(model), on_(launch), tp_(position % launch.tp) {
    for (int t = 0; t < std::ssize(workload.tensors); ++t) {
      const Shape& shape = workload.tensors[t].shape();
      Rows& rows = state_[workload.tensors[t].name];
      for (Index row = 0; row < shape[0]; ++row) {
        rows.emplace_back(shape.size() == 2 ? shape[1] : 1);
        std::iota(rows.back().begin(), rows.back().end(), element_value(t, row, 0));
      }
    }
    const int stage_gpus = on_.gpus / on_.pp;
    stage_ = is("vllm") ? position / on_.tp % on_.pp : position / stage_gpus;
    group_ = is("vllm") ? on_.dp * on_.tp : stage_gpus / on_.replicate;
    member_ = is("vllm") ? position / on_.tp / on_.pp % on_.dp * on_.tp + tp_ : position % group_;
    for (const auto& entry : state_) load(entry.first);
  }

  std::vector<Values> buffers;

 private:
  [[nodiscard]] bool is(const char* framework) const { return on_.framework == framework; }

  void keep(const Rows& rows) {
    Values flat;
    for (const Values& row : rows) flat.insert(flat.end(), row.begin(), row.end());
    if (!flat.empty()) buffers.push_back(flat);
  }

  /// After tensor parallelism comes FSDP.
  void keep_sharded(const Rows& rows) {
    const bool fsdp = is("torchtitan") || is("fsdp2");
    keep(fsdp ? chunk_of(rows, group_ / on_.tp, member_ / on_.tp) : rows);
  }

  [[nodiscard]] const Rows& sibling(std::string name, const std::string& from,
                                    const std::string& to) const {
    return state_.at(name.replace(name.rfind(from), from.size(), to));
  }

  [[nodiscard]] bool ends_on_every_stage() const {
    return is("vllm") && (model_.type == "qwen3_moe" || model_.type == "mixtral");
  }

  void load_vocabulary(const std::string& name) {
    const bool first = name != "lm_head.weight" && stage_ == 0;
    const bool last = (name == "lm_head.weight" || model_.tied) && stage_ == on_.pp - 1;
    if (!first && !last && !ends_on_every_stage()) return;
    Rows rows = state_.at(name);
    const std::size_t multiple = is("vllm") ? 64 : (is("megatron") ? 128 * on_.tp : 1);
    while (rows.size() % multiple != 0) rows.emplace_back(rows[0].size(), 0);
    keep_sharded(chunk_of(rows, on_.tp, tp_));
  }

  void load_qkv(Rows q, Rows k, const Rows& v) {
    if (is("vllm")) {
      const int parts = std::min(on_.tp, 2);
      const int part = tp_ / (on_.tp / parts);
      return keep(
          cat({chunk_of(q, on_.tp, tp_), chunk_of(k, parts, part), chunk_of(v, parts, part)}));
    }
    if (is("torchtitan") && model_.type == "llama") {
      for (Rows* rows : {&q, &k}) {
        for (std::size_t head = 0; head < rows->size(); head += 4) {
          std::swap((*rows)[head + 1], (*rows)[head + 2]);
        }
      }
    }
    const Rows fused = cat({chunk_of(q, 2, 0), chunk_of(k, 2, 0), chunk_of(v, 2, 0),
                            chunk_of(q, 2, 1), chunk_of(k, 2, 1), chunk_of(v, 2, 1)});
    keep_sharded(chunk_of(fused, on_.tp, tp_));
  }

  /// `name` is that of expert 0's gate, up or down projection.
  void load_experts(const std::string& name, bool up, bool down) {
    const bool fuses = !is("torchtitan");
    if (up && fuses) return;
    const auto cut = [&](int expert, int parts, int part) {
      std::string own = name;
      own.replace(own.find("experts.0."), 10, fmt::format("experts.{}.", expert));
      if (down) return chunk_columns(state_.at(own), parts, part);
      Rows rows = chunk_of(state_.at(own), parts, part);
      if (!fuses) return rows;
      const bool mixtral = model_.type == "mixtral";
      return cat(
          {rows, chunk_of(sibling(own, mixtral ? "w1" : "gate_proj", mixtral ? "w3" : "up_proj"),
                          parts, part)});
    };
    std::vector<int> all(model_.experts);
    std::iota(all.begin(), all.end(), 0);
    std::vector<Rows> stack;
    if (is("megatron")) {
      for (const int e : chunk_of(all, on_.ep, member_ / on_.etp % on_.ep)) {
        keep(cut(e, on_.etp, member_ % on_.etp));
      }
    } else if (is("vllm")) {
      std::vector<int> owners;  // dealt one by one, then put in order
      owners.reserve(all.size());
      for (const int e : all) owners.push_back(e % group_);
      std::ranges::sort(owners);
      for (const int e : all) {
        if (on_.ep == 1) stack.push_back(cut(e, group_, member_));
        if (on_.ep > 1 && owners[e] == member_) stack.push_back(cut(e, 1, 0));
      }
    } else {
      const int inner = on_.ep > 1 ? on_.ep : on_.tp;
      for (const int e : chunk_of(all, on_.ep, member_ % on_.ep)) {
        stack.push_back(on_.ep > 1 ? cut(e, 1, 0) : cut(e, on_.tp, tp_));
      }
      const int fsdp = group_ / inner;
      if (fsdp * on_.ep <= model_.experts) {
        stack = chunk_of(stack, fsdp, member_ / inner);
      } else {
        for (Rows& expert : stack) expert = chunk_of(expert, fsdp, member_ / inner);
      }
    }
    keep(cat(stack));
  }

  void load(const std::string& name) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const Rows& rows = state_.at(name);
    const bool router_bias = has("e_score_correction_bias");
    if (is("fsdp2")) return router_bias ? keep(rows) : keep_sharded(rows);
    if (has("embed_tokens") || has("lm_head")) return load_vocabulary(name);
    const int layer = has("layers.") ? std::stoi(name.substr(13)) : -1;
    if (layer < 0 && ends_on_every_stage()) return keep(rows);
    if (stage_ != (layer < 0 ? on_.pp - 1 : on_.stage_of_layer[layer])) return;
    if (router_bias) return keep(rows);

    const bool up = has("up_proj") || has(".w3.");
    const bool down = has("down_proj") || has(".w2.");
    const bool latent = model_.experts == 6;
    if (has(".experts.")) return has(".experts.0.") ? load_experts(name, up, down) : void();
    if (has(".k_proj") || has(".v_proj")) return;
    if (has("q_proj") && !latent) {
      return load_qkv(rows, sibling(name, "q_proj", "k_proj"), sibling(name, "q_proj", "v_proj"));
    }
    if (is("vllm") && model_.type == "deepseek_v3" && has("_a_proj")) {
      if (has("q_a_proj")) keep(cat({rows, sibling(name, "q_a_proj", "kv_a_proj_with_mqa")}));
      return;
    }
    if (!is("torchtitan") && (up || has("gate_proj"))) {
      if (!up) return;
      return keep(cat({chunk_of(sibling(name, "up_proj", "gate_proj"), on_.tp, tp_),
                       chunk_of(rows, on_.tp, tp_)}));
    }
    if (up || has("gate_proj") || has("q_proj") || has("_b_proj")) {
      return keep_sharded(chunk_of(rows, on_.tp, tp_));
    }
    const bool by_columns = (down || has("o_proj")) && !has(".bias");
    keep_sharded(by_columns ? chunk_columns(rows, on_.tp, tp_) : rows);
  }

  const TinyModel& model_;
  const Launch& on_;
  std::map<std::string, Rows> state_;
  int tp_;
  int stage_ = 0;
  int group_ = 1;   // the ranks that share one copy of a stage's experts or FSDP shards
  int member_ = 0;  // this rank's place among them
};

constexpr Index never_written = -1;

/// Every rank's buffers as the layouts of one side describe them.
std::map<Rank, std::map<std::string, Values>> buffers_by_layout(const Workload& workload,
                                                                Side side) {
  std::map<Rank, std::map<std::string, Values>> buffers;
  for (int t = 0; t < std::ssize(workload.tensors); ++t) {
    const Holding& holding = workload.tensors[t].on(side);
    for (const Shard& shard : holding.layout->shards()) {
      if (shard.buffer_elements == 0) continue;
      for (const Rank rank : shard.ranks) {
        Values& values = buffers[rank][holding.buffer_prefix + shard.buffer_suffix];
        if (values.empty()) values.assign(shard.buffer_elements, never_written);
        EXPECT_EQ(std::ssize(values), shard.buffer_elements) << workload.tensors[t].name;
        for (const Range& padding : shard.padding) {
          for (Index at = padding.begin; at < padding.end; ++at) values.at(at) = 0;
        }
        for (const Tile& tile : shard.tiles) {
          for_each_stored(tile, [&](const std::vector<Index>& at, Index offset) {
            values.at(offset) = element_value(t, at[0], at.size() == 2 ? at[1] : 0);
          });
        }
      }
    }
  }
  return buffers;
}

class TinyModelTest : public testing::TestWithParam<int> {
 protected:
  const TinyModel& model = tiny_models[GetParam()];
  const std::vector<Launch> launches = launches_of(model);
};

TEST_P(TinyModelTest, EveryBufferHoldsWhatItsFrameworkWouldLoad) {
  for (const Launch& launch : launches) {
    const Workload workload = weight_sync_of(config_of(model), launch.text(), launch.text());
    for (const Side side : {Side::source, Side::target}) {
      auto buffers = buffers_by_layout(workload, side);
      for (int position = 0; position < launch.gpus; ++position) {
        std::vector<Values> held;
        for (auto& buffer : buffers[position + (side == Side::target ? launch.gpus : 0)]) {
          held.push_back(std::move(buffer.second));
        }
        std::vector<Values> expected = RankOracle(workload, model, launch, position).buffers;
        std::ranges::sort(held);
        std::ranges::sort(expected);
        ASSERT_EQ(held, expected) << launch.text() << " at position " << position;
      }
    }
  }
}

TEST_P(TinyModelTest, MovesBetweenEveryPairOfFrameworks) {
  // The launches, strategies and colocation take turns, so that all meet over the families.
  int turn = GetParam();
  for (int from = 0; from < 4; ++from) {
    for (int to = 0; to < 4; ++to, ++turn) {
      const std::string text = weight_sync_text(
          config_of(model), launches[2 * from + turn % 2].text(),
          launches[2 * to + turn / 2 % 2].text(), turn % 3 == 0 ? "colocated: true" : "");
      const JobPtr job = job_of(text);
      std::vector<std::string> strategies = strategy_names(job->workload());
      std::erase(strategies, "dtensor");  // needs one mesh on both sides
      const std::string& strategy = strategies[(turn + from) % strategies.size()];
      EXPECT_EQ(naive_run(make_plan(job, strategy)), "") << strategy << '\n' << text;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Families, TinyModelTest, testing::Range(0, 8),
                         [](const auto& point) { return tiny_models[point.param].type; });

}  // namespace
}  // namespace restitch::test
