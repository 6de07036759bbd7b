#include "restitch/framework/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "restitch/base/limits.hpp"
#include "restitch/framework/stages.hpp"

namespace restitch::framework {
namespace {

/// Stops growing once it is more than any cluster has.
Index grid_size(const Degrees& degrees, const std::vector<Degree>& grid) {
  Index size = 1;
  for (const Degree degree : grid) {
    if (size <= limits::ranks) size *= value_of(degrees, degree);
  }
  return size;
}

void check_grid(const Degrees& degrees, const std::vector<Degree>& grid,
                std::vector<Fault>& faults) {
  if (degrees.gpus % grid_size(degrees, grid) == 0) return;
  std::vector<std::string> factors;
  double product = 1;
  for (const Degree degree : grid) {
    factors.push_back(fmt::format("{} {}", key_of(degree), value_of(degrees, degree)));
    product *= static_cast<double>(value_of(degrees, degree));
  }
  const bool implied_etp = std::ranges::count(grid, &Degrees::etp) != 0 && degrees.etp == 0;
  faults.push_back({&Degrees::gpus, fmt::format("{} = {:.0f} must divide the {} GPUs{}",
                                                fmt::join(factors, " x "), product, degrees.gpus,
                                                implied_etp ? " (etp is tp unless given)" : "")});
}

/// In the words of a config where there are any.
std::string describe_segment(const Kind& kind, const Form& form, const family::Segment& segment,
                             Index count) {
  if (form.experts > 0) return fmt::format("an expert's intermediate size, {}", count);
  if (segment.heads > 0) {
    if (form.role != Role::attention || form.shape.size() != 2 || form.segments.size() > 2) {
      return fmt::format("the {} heads or groups of {}", count, kind.example);
    }
    return fmt::format("the {} {} heads", count, segment.kv ? "KV" : "attention");
  }
  if (form.role == Role::mlp) return fmt::format("the MLP's intermediate size, {}", count);
  if (form.role == Role::shared_experts) {
    return fmt::format("the shared experts' intermediate size, {}", count);
  }
  return fmt::format("the {} {} of {}", count, form.cut == 0 ? "rows" : "columns", kind.example);
}

void check_cut(const Kind& kind, const Framework& framework, const Degrees& degrees,
               std::vector<Fault>& faults) {
  const Form& first = kind.members[0];
  const Cut cut = framework.cut(degrees, first);
  const auto refuse = [&](Index count, const std::string& what) {
    const bool by_second = cut.second != nullptr && count % value_of(degrees, cut.degree) == 0;
    faults.push_back(
        {by_second ? cut.second : cut.degree, fmt::format("{} must divide {}", cut.words, what)});
  };
  if (cut.parts == 1) return;
  if (first.padded) {
    const Index rows = ceil_div(first.shape[0], cut.vocabulary_multiple) * cut.vocabulary_multiple;
    if (rows % cut.parts == 0 || framework.chunks) return;
    return refuse(rows, fmt::format("the vocabulary, {} when padded to a multiple of {}", rows,
                                    cut.vocabulary_multiple));
  }
  Index rows = 0;
  for (const Form& form : kind.members) {
    rows += form.shape[form.axis()] * form.copies;
    Index period = 0;
    for (const family::Segment& segment : form.segments) period += segment.size;
    for (const family::Segment& segment : form.segments) {
      const Index count =
          segment.heads > 0 ? segment.heads : segment.size * (form.shape[form.axis()] / period);
      const bool repeats = segment.kv && !framework.chunks && cut.parts % count == 0;
      if (count % cut.parts == 0 || repeats || (framework.chunks && segment.heads == 0)) continue;
      const char* or_else =
          framework.chunks ? ", which it never replicates" : " or be a multiple of them";
      refuse(count, describe_segment(kind, form, segment, count) + (segment.kv ? or_else : ""));
    }
  }
  if (first.interleave > 0 && rows % cut.parts != 0) {
    refuse(rows, fmt::format("the {} rows of the fused QKV weight", rows));
  }
}

void check_rotary(const Kind& kind, std::vector<Fault>& faults) {
  for (const Form& form : kind.members) {
    if (form.rotary == family::Rotary::none) continue;
    const Index head = form.segments[0].size / form.segments[0].heads;
    if (head % 2 == 0 || head == 1) continue;
    faults.push_back({nullptr, fmt::format("rotary pairs need an even head_dim, not {}", head),
                      fmt::format("head_dim: {}", head + 1)});
  }
}

}  // namespace

std::vector<Fault> faults_of(const Model& model, const Framework& framework,
                             const Degrees& degrees) {
  std::vector<Fault> faults;
  if (model.experts == 0 && (degrees.ep > 1 || degrees.expert_parallel)) {
    faults.push_back({nullptr,
                      fmt::format("expert parallelism needs routed experts, and {} has 0{}",
                                  model.name, model.listed ? " in a list of tensors" : ""),
                      degrees.ep > 1 ? "ep: 1" : "expert_parallel: false"});
  }
  if (!model.listed) {
    // Heads come first, since they bind a degree most tightly.
    for (const bool attention : {true, false}) {
      for (const Kind& kind : model.kinds) {
        if ((kind.members[0].role == Role::attention) != attention) continue;
        check_cut(kind, framework, degrees, faults);
        check_rotary(kind, faults);
      }
    }
    if (degrees.pp * degrees.vpp <= limits::ranks) framework.check(model, degrees, faults);
  }
  check_stages(model, framework, degrees, faults);
  check_grid(degrees, framework.grid, faults);
  if (model.experts > 0) check_grid(degrees, framework.expert_grid, faults);
  return faults;
}

Index gpu_unit(const Model& model, const Framework& framework, const Degrees& degrees) {
  const Index dense = grid_size(degrees, framework.grid);
  if (dense > limits::ranks || model.experts == 0) return dense;
  return std::lcm(dense, grid_size(degrees, framework.expert_grid));
}

}  // namespace restitch::framework
