#include "restitch/pause/census.hpp"

#include <fnmatch.h>

#include <map>
#include <set>
#include <unordered_set>

namespace restitch {
namespace {

/// Tensors that count alike.
struct TensorKind {
  const Layout* source = nullptr;
  const Layout* target = nullptr;
  int stage = 0;
  int source_size = 0;  // of an element
  int wire_size = 0;
  bool quantized = false;
  bool resharded = false;
  bool expert = false;

  auto operator<=>(const TensorKind&) const = default;
};

struct KindCount {
  double tensors = 0;
  double calls = 0;  // a layer's experts are resharded as one stack
};

/// The name without its expert's number, or empty for a tensor of no routed expert.
std::string expert_stack_of(const std::string& name) {
  constexpr std::string_view marker = ".experts.";
  const auto at = name.find(marker);
  if (at == std::string::npos) return "";
  const auto end = std::min(name.size(), name.find_first_not_of("0123456789", at + marker.size()));
  return name.substr(0, at + marker.size()) + name.substr(end);
}

bool is_resharded(const Stack& stack, const std::string& name) {
  return std::ranges::any_of(stack.reshard, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

/// Goes by what the sides store, since the stack may quantise on another side than the scenario.
std::map<TensorKind, KindCount> kinds_of_tensors(const Workload& workload, const Stack& stack,
                                                 Side quantizer) {
  std::vector<const Quantization*> made(workload.tensors.size());
  std::unordered_set<std::string_view> made_scales;
  for (const Quantization& q : workload.quantizations) {
    made[q.tensor] = &q;
    made_scales.insert(q.scales_name);
  }
  std::map<TensorKind, KindCount> kinds;
  std::unordered_set<std::string> stacks;
  for (std::size_t t = 0; t < workload.tensors.size(); ++t) {
    const Tensor& tensor = workload.tensors[t];
    if (tensor.gathers || tensor.target.layout->cells().empty() ||
        made_scales.contains(tensor.name))
      continue;
    const std::string experts = expert_stack_of(tensor.name);
    TensorKind kind{
        .source = tensor.source.layout.get(),
        .target = tensor.target.layout.get(),
        .stage = tensor.stage,
        .source_size = size_of(tensor.source.dtype),
        .wire_size = std::min(size_of(tensor.source.dtype), size_of(tensor.target.dtype)),
        .quantized = made[t] != nullptr,
        .resharded = is_resharded(stack, tensor.name),
        .expert = !experts.empty()};
    if (const Quantization* q = made[t]) {
      if (q->gather >= 0) kind.source = q->kept.layout.get();
      if (q->side == Side::source) kind.source_size = size_of(q->stored);
      kind.wire_size = quantizer == Side::source ? 1 : kind.source_size;
    }
    KindCount& count = kinds[kind];
    count.tensors += static_cast<double>(tensor.count);
    if (experts.empty() || stacks.insert(experts).second)
      count.calls += static_cast<double>(tensor.count);
  }
  return kinds;
}

/// Calls `visit(rank, elements)` for each rank and buffer that has some of the tensor.
template <class Visit>
void for_each_holding(const Layout& layout, const Visit& visit) {
  for (const Shard& shard : layout.shards()) {
    Index elements = 0;
    for (const Tile& tile : shard.tiles) elements += volume(tile.box);
    if (elements == 0) continue;
    for (const Rank rank : shard.ranks) visit(rank, static_cast<double>(elements));
  }
}

class CensusTaker {
 public:
  CensusTaker(const Job& job, Side quantizer)
      : gpus_(job.topology.gpus()), quantizer_(quantizer), resharded_(gpus_) {}

  void add_ranks(const TensorKind& kind) {
    Tally& stage = stages_[kind.stage];
    for_each_holding(*kind.source, [&](Rank rank, double) { stage.ranks.insert(rank); });
    for_each_holding(*kind.target, [&](Rank rank, double) { targets_.insert(rank); });
    for (const Layout::Cell& cell : kind.source->cells())
      stage.replica.insert(kind.source->shards()[cell.tiles.front().shard].ranks.front());
    for (const Layout::Cell& cell : kind.target->cells()) {
      Index copies = 0;
      for (const auto tile : cell.tiles)
        copies += std::ssize(kind.target->shards()[tile.shard].ranks);
      engines_ = std::min(engines_, copies);
    }
  }

  /// After the ranks of all kinds.
  void add_work(const TensorKind& kind, const KindCount& count) {
    Tally& stage = stages_[kind.stage];
    stage.kept.resize(gpus_);
    const double scales = kind.quantized && quantizer_ == Side::source ? count.tensors : 0;
    // Scales that are made on the way are too small to count their bytes, and are never resharded.
    const double gathered_tensors = (kind.resharded ? 0 : count.tensors) + scales;
    stage.sum.tensors += gathered_tensors;
    for_each_holding(*kind.target, [&](Rank rank, double elements) {
      const double bytes = elements * count.tensors * kind.wire_size;
      needed_bytes_ += bytes;
      stage.kept[rank].tensors += gathered_tensors;
      (kind.resharded ? resharded_[rank].kept_bytes : stage.kept[rank].bytes) += bytes;
      if (kind.resharded && kind.quantized && quantizer_ == Side::target)
        resharded_[rank].quantized += count.tensors;
    });

    double holders = 0;
    double held = 0;
    for_each_holding(*kind.source, [&](Rank rank, double elements) {
      holders += 1;
      held += elements;
      if (kind.resharded) resharded_[rank].quantized += scales;
    });
    const auto ranks = static_cast<double>(stage.ranks.size());
    const auto elements = static_cast<double>(volume(kind.source->shape()));
    const double lacking = std::max(0.0, elements - held / ranks);
    // A weight is gathered before it is quantised, but for one that is resharded: there the scale
    // is.
    const double calls = kind.resharded ? scales : count.tensors;
    if (lacking > 0) stage.sum.gathers += calls * std::min(1.0, holders / ranks);
    if (kind.resharded) {
      // Each of the parts that a stack of experts, or a weight, is cut into is a message.
      reshard_messages_ += count.calls * elements * ranks / std::max(held, 1.0);
      return;
    }
    const double bytes = elements * count.tensors * kind.wire_size;
    stage.sum.bytes += bytes;
    if (kind.expert) stage.sum.expert_bytes += bytes;
    if (kind.quantized) stage.sum.quantized += count.tensors;
    stage.sum.gathered_bytes += lacking * count.tensors * kind.source_size;
  }

  [[nodiscard]] Census finish() const {
    Census census{.targets = {targets_.begin(), targets_.end()},
                  .engines = static_cast<int>(std::min<Index>(engines_, gpus_)),
                  .quantizer = quantizer_};
    std::set<Rank> sources;
    for (const auto& [number, stage] : stages_) {
      if (stage.ranks.empty()) continue;
      StageCensus& sum = census.stages.emplace_back(stage.sum);
      sum.ranks.assign(stage.ranks.begin(), stage.ranks.end());
      sum.replica.assign(stage.replica.begin(), stage.replica.end());
      sum.kept_tensors = std::ranges::max(stage.kept, {}, &Kept::tensors).tensors;
      sum.kept_bytes = std::ranges::max(stage.kept, {}, &Kept::bytes).bytes;
      sources.insert(stage.ranks.begin(), stage.ranks.end());
    }
    census.sources.assign(sources.begin(), sources.end());
    ReshardCensus& worst = census.reshard;
    worst.messages = reshard_messages_;
    for (const ReshardCensus& rank : resharded_) {
      worst.share += rank.kept_bytes / std::max(needed_bytes_, 1.0);
      worst.kept_bytes = std::max(worst.kept_bytes, rank.kept_bytes);
      worst.quantized = std::max(worst.quantized, rank.quantized);
    }
    return census;
  }

 private:
  struct Kept {
    double tensors = 0;
    double bytes = 0;
  };
  struct Tally {
    StageCensus sum;
    std::set<Rank> ranks;
    std::set<Rank> replica;
    std::vector<Kept> kept;  // by rank
  };

  int gpus_;
  Side quantizer_;
  std::map<int, Tally> stages_;
  std::set<Rank> targets_;
  std::vector<ReshardCensus> resharded_;  // by rank
  double reshard_messages_ = 0;
  double needed_bytes_ = 0;
  Index engines_ = std::numeric_limits<Index>::max();
};

}  // namespace

Census take_census(const Job& job, const Stack& stack) {
  const auto& quantizations = job.workload().quantizations;
  const Side quantizer =
      stack.quantizer.value_or(quantizations.empty() ? Side::target : quantizations.front().side);
  const auto kinds = kinds_of_tensors(job.workload(), stack, quantizer);
  CensusTaker taker(job, quantizer);
  for (const auto& [kind, count] : kinds) taker.add_ranks(kind);
  for (const auto& [kind, count] : kinds) taker.add_work(kind, count);
  return taker.finish();
}

}  // namespace restitch
