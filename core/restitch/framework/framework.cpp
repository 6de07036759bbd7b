#include "restitch/framework/framework.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace restitch::framework {
namespace {

std::array<const Framework*, 6> all_frameworks() {
  return {&megatron(), &torchtitan(), &fsdp2(), &zero3(), &vllm(), &sglang()};
}

}  // namespace

std::string key_of(Degree degree) {
  for (const auto& [member, key] : {std::pair(&Degrees::tp, "tp"),
                                    {&Degrees::cp, "cp"},
                                    {&Degrees::pp, "pp"},
                                    {&Degrees::vpp, "vpp"},
                                    {&Degrees::ep, "ep"},
                                    {&Degrees::etp, "etp"},
                                    {&Degrees::dp, "dp"},
                                    {&Degrees::dp_replicate, "dp_replicate"},
                                    {&Degrees::dp_attention, "dp_attention"},
                                    {&Degrees::vocabulary_multiple, "vocabulary_multiple"}}) {
    if (member == degree) return key;
  }
  return "gpus";
}

Index value_of(const Degrees& degrees, Degree degree) {
  return degree == &Degrees::etp && degrees.etp == 0 ? degrees.tp : degrees.*degree;
}

std::optional<Index> Experts::place_of(Index expert) const {
  const Index distance = expert - first;
  if (distance < 0 || distance % step != 0 || distance / step >= count) return std::nullopt;
  return distance / step;
}

bool Framework::takes(const std::string& key) const {
  return std::ranges::count(grid, key, key_of) + std::ranges::count(expert_grid, key, key_of) +
             std::ranges::count(other_keys, key) >
         0;
}

std::vector<std::string> framework_names() {
  std::vector<std::string> names;
  for (const Framework* framework : all_frameworks()) names.push_back(framework->name);
  return names;
}

const Framework& read_framework(const Node& name) {
  return *all_frameworks()[name.choice(framework_names())];
}

Cut cut_by(Degree degree, const Degrees& degrees, const Form& form) {
  if (!form.cut || degrees.uncut.contains(form.role)) return {};
  const Index parts = value_of(degrees, degree);
  return {parts, fmt::format("{} {}", key_of(degree), parts), degree};
}

void require_divisor(std::vector<Fault>& faults, const Degrees& degrees, Degree degree, Index size,
                     const std::string& what, const std::string& cure) {
  const Index value = value_of(degrees, degree);
  if (size % value == 0) return;
  faults.push_back({degree,
                    fmt::format("{} {} must divide {}", key_of(degree), value,
                                fmt::format(fmt::runtime(what), size)),
                    cure});
}

std::vector<Index> even_layers(Index layers, Index stages) {
  std::vector<Index> split(stages, layers / stages);
  for (Index stage = 0; stage < layers % stages; ++stage) ++split[stage];
  return split;
}

Mesh consecutive_mesh(Shape shape, const std::vector<Rank>& ranks, Index stage) {
  const auto first = ranks.begin() + stage * volume(shape);
  std::vector<Rank> own(first, first + volume(shape));
  return {.shape = std::move(shape), .ranks = std::move(own)};
}

Share fsdp_over_experts(Index experts, Part ep, Part fsdp) {
  const Range block = even_part({0, experts}, ep.parts, ep.index);
  if (fsdp.parts * ep.parts > experts)
    return {.experts = {block.begin, block.size()}, .rows = fsdp};
  const Range own = torch_chunk(block, fsdp.parts, fsdp.index);
  return {.experts = {own.begin, own.size()}};
}

}  // namespace restitch::framework
