// Gives each weight of a side its dtype or its quantised format.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "restitch/document/values.hpp"
#include "restitch/framework/deployment.hpp"

namespace restitch::framework {
namespace {

using family::Format;

bool is_float8(DType dtype) { return is_floating(dtype) && size_of(dtype) == 1; }

/// The dtypes that the scenario gives the side, the one to prefer first.
std::vector<DType> read_side_dtypes(const Deployment& side, const Node& section) {
  std::vector<DType> dtypes;
  for (const Node* node : {side.node.find("dtype"), section.find("dtype")}) {
    if (node == nullptr) continue;
    dtypes.push_back(read_dtype(*node));
    if (!is_floating(dtypes.back())) {
      node->fail(fmt::format("weights need a floating-point dtype, not {}", node->text()));
    }
    if (is_float8(dtypes.back()) && side.model.listed) {
      node->fail("a list of tensors does not say which are FP8; give them that dtype in `rules`");
    }
  }
  if (side.launch_dtype) dtypes.push_back(*side.launch_dtype);
  return dtypes;
}

}  // namespace

int Deployment::format_index(const Format& format) {
  auto found = std::ranges::find(formats, format);
  if (found == formats.end()) found = formats.insert(found, format);
  return static_cast<int>(found - formats.begin());
}

void choose_precisions(Deployment& deployment, const Node& section, const Node& config,
                       const family::Scheme& scheme, bool as_config) {
  const Model& model = deployment.model;
  std::vector<DType> dtypes = read_side_dtypes(deployment, section);
  const bool keeps_listed_dtypes = dtypes.empty();
  const bool has_fp8 = std::ranges::any_of(scheme.formats, &Format::fp8);
  Format plain = family::plain_fp8(config);
  if (deployment.launch_quantization == "fp8" && scheme.formats.empty()) {
    // An engine that quantises as it loads keeps one scale for each tensor.
    plain = family::fp8_format(family::whole_dim, family::whole_dim, "weight_scale");
    dtypes.insert(dtypes.begin(), DType::float8_e4m3fn);
  }
  dtypes.insert(dtypes.end(), {model.dtype, DType::bfloat16});
  const DType wide = *std::ranges::find_if_not(dtypes, is_float8);

  const auto in_fp8 = [&](std::size_t w, DType codes) {
    const int own = has_fp8 ? scheme.format_of[w] : -1;
    Format format = own >= 0 && scheme.formats[own].fp8() ? scheme.formats[own] : plain;
    format.parts[0].dtype = codes;
    return Precision{wide, deployment.format_index(format)};
  };
  deployment.formats.clear();
  deployment.precisions.clear();
  for (std::size_t w = 0; w < model.weights.size(); ++w) {
    const Form& form = model.form_of(model.weights[w]);
    Precision precision{wide};
    if (form.dtype && (!model.listed || keeps_listed_dtypes || !is_floating(*form.dtype))) {
      precision = {*form.dtype};
    } else if (as_config && scheme.format_of[w] >= 0) {
      precision.format = deployment.format_index(scheme.formats[scheme.format_of[w]]);
    } else if (is_float8(dtypes[0]) && (has_fp8 ? scheme.format_of[w] >= 0 : form.quantized)) {
      precision = in_fp8(w, dtypes[0]);
    }
    // The first matching rule wins. FP8 is for projections alone; others pass on to the next.
    for (const Rule& rule : deployment.rules | std::views::reverse) {
      if (!rule.dtype || !rule.matched[w]) continue;
      if (!is_float8(*rule.dtype)) {
        precision = {*rule.dtype};
      } else if (model.listed ? form.matrix : form.quantized) {
        precision = in_fp8(w, *rule.dtype);
      }
    }
    deployment.precisions.push_back(precision);
  }
}

}  // namespace restitch::framework
