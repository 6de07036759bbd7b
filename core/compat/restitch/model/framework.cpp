#include "restitch/model/framework.hpp"

#include <fmt/format.h>

namespace restitch::model {

std::string key_of(Degree degree) {
  if (degree == &Degrees::tp) return "tp";
  if (degree == &Degrees::cp) return "cp";
  if (degree == &Degrees::pp) return "pp";
  if (degree == &Degrees::ep) return "ep";
  if (degree == &Degrees::etp) return "etp";
  if (degree == &Degrees::dp) return "dp";
  return degree == &Degrees::dp_replicate ? "dp_replicate" : "gpus";
}

Index value_of(const Degrees& degrees, Degree degree) {
  return degree == &Degrees::etp && degrees.etp == 0 ? degrees.tp : degrees.*degree;
}

void Rulebook::divides(Degree degree, Index size, const std::string& what,
                       const std::string& cure) {
  const Index value = value_of(degrees, degree);
  if (size % value == 0) return;
  faults.push_back({.blames = degree,
                    .rule = fmt::format("{} {} must divide {}", key_of(degree), value,
                                        fmt::format(fmt::runtime(what), size)),
                    .cure = cure});
}

void Rulebook::divides_or_repeats_kv_heads() {
  if (degrees.tp % model.kv_heads != 0) {
    divides(&Degrees::tp, model.kv_heads, "the {} KV heads or be a multiple of them");
  }
}

void Rulebook::divides_mlp_widths() {
  divides(&Degrees::tp, model.dense_width, "the MLP's intermediate size, {}");
  divides(&Degrees::tp, model.shared_width, "the shared experts' intermediate size, {}");
}

std::vector<Index> even_layers(Index layers, Index pp) {
  std::vector<Index> stages(pp, layers / pp);
  for (Index stage = 0; stage < layers % pp; ++stage) ++stages[stage];
  return stages;
}

Mesh consecutive_mesh(Shape shape, const std::vector<Rank>& ranks, Index stage) {
  const Index size = volume(shape);
  return {.shape = std::move(shape),
          .ranks = {ranks.begin() + stage * size, ranks.begin() + (stage + 1) * size}};
}

}  // namespace restitch::model
