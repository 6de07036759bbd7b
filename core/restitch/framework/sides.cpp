#include "restitch/framework/sides.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "restitch/framework/deployment.hpp"
#include "restitch/framework/slice.hpp"

namespace restitch::framework {
namespace {

using family::Format;
using family::part_name;
using family::Scheme;

std::set<std::string_view> names_in(const SideLayout& side) {
  std::set<std::string_view> names;
  for (const HeldTensor& tensor : side.tensors) names.insert(tensor.name);
  return names;
}

std::string format_names(const std::vector<Format>& formats, bool packed_only = false) {
  std::set<std::string> names;
  for (const Format& format : formats) {
    if (!packed_only || !format.fp8()) names.insert(format.name);
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

class Sides {
 public:
  Sides(const Node& section, const family::Checkpoint& checkpoint, SideLayout& source,
        SideLayout& target)
      : section_(section), checkpoint_(checkpoint), source_(source), target_(target) {
    if (section.at("source").find("layout") == nullptr) {
      from_ = read_deployment(section, Side::source, checkpoint, source.ranks);
    }
    if (section.at("target").find("layout") == nullptr) {
      to_ = read_deployment(section, Side::target, checkpoint, target.ranks);
    }
  }

  Placing place_both() && {
    const Model& model = (to_ ? to_ : from_)->model;
    placing_ = Placing(model);
    const bool has_dtype =
        section_.find("dtype") != nullptr || section_.at("target").find("dtype") != nullptr;
    read_config_scheme(model, has_dtype || !to_);
    const bool as_config = to_ && !has_dtype && !scheme_.formats.empty();
    placing_.asks_for_format |= as_config;
    choose(as_config);
    for (const auto* side : {&from_, &to_}) {
      if (*side) require_legal_degrees(**side);
    }
    std::optional<std::string> obstacle = try_to_place(as_config);
    if (as_config && to_->formats.empty()) {
      note("The config asks for {}, but for no tensor that is planned here.",
           format_names(scheme_.formats));
    }
    if (obstacle && as_config) {
      note("The config asks for {}, but the job is planned unquantised: {}.",
           format_names(scheme_.formats), *obstacle);
      choose(false);
      obstacle = try_to_place(false);
    }
    if (obstacle) blocked_->node.fail(*obstacle);
    if (to_ && has_dtype && !scheme_.formats.empty() &&
        format_names(to_->formats) != format_names(scheme_.formats)) {
      note("The config asks for {}; the scenario's own dtype is used instead.",
           format_names(scheme_.formats));
    }
    leave_what_the_source_lacks();
    describe(model);
    return std::move(placing_);
  }

 private:
  template <class... Arguments>
  void note(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    std::string note = fmt::format(text, std::forward<Arguments>(arguments)...);
    if (std::ranges::count(placing_.notes, note) == 0) placing_.notes.push_back(std::move(note));
  }

  void read_config_scheme(const Model& model, bool has_own_dtypes) {
    try {
      scheme_ = family::read_scheme(checkpoint_.config, model);
    } catch (const family::UnknownFormat& unknown) {
      placing_.asks_for_format = !has_own_dtypes;
      note("In the config, {}; {}.", unknown.format,
           has_own_dtypes || !to_->launch_quantization.empty()
               ? "the scenario's own dtypes are used instead"
               : "the job is planned unquantised");
    } catch (const InputError&) {
      if (!has_own_dtypes) throw;
      note("The config's quantization_config cannot be read; the scenario's own dtypes are used.");
    }
    for (const auto* side : {&from_, &to_}) {
      if (!*side || (*side)->launch_quantization.empty()) continue;
      const std::string& asked = (*side)->launch_quantization;
      const bool fp8 = std::ranges::any_of(scheme_.formats, &Format::fp8);
      if (scheme_.formats.empty() ? asked == "fp8" : asked != "fp8" || fp8) continue;
      (*side)->node.at("args").fail(
          fmt::format("--quantization {} is modelled only where the config's quantization_config "
                      "has that format",
                      asked));
    }
  }

  void choose(bool as_config) {
    if (from_) choose_precisions(*from_, section_, checkpoint_.config, scheme_, false);
    if (to_) choose_precisions(*to_, section_, checkpoint_.config, scheme_, as_config);
    if (!from_ || scheme_.formats.empty()) return;
    // Only FP8 is made on the way. The source is taken to have any other format that the target
    // has.
    const std::set<std::string_view> in_file =
        to_ ? std::set<std::string_view>{} : names_in(target_);
    for (std::size_t w = 0; w < from_->precisions.size(); ++w) {
      const int index = to_ ? to_->precisions[w].format : scheme_.format_of[w];
      if (index < 0) continue;
      const Format& format = (to_ ? to_->formats : scheme_.formats)[index];
      const std::string& name = from_->model.weights[w].name;
      if (!format.fp8() && (to_ || in_file.contains(part_name(name, format.parts.back().word)))) {
        from_->precisions[w].format = from_->format_index(format);
      }
    }
  }

  /// Why it cannot be done, if it cannot.
  std::optional<std::string> try_to_place(bool as_config) {
    for (const auto& [side, layout] : {std::pair(&to_, &target_), std::pair(&from_, &source_)}) {
      if (!*side) continue;
      try {
        *layout = place(**side, (*side)->degrees, (*side)->ranks);
      } catch (const SplitBlock& split) {
        blocked_ = &**side;
        return explain_split(**side, split.what());
      }
    }
    if (from_ || !as_config) return std::nullopt;
    const std::set<std::string_view> in_file = names_in(source_);
    for (std::size_t w = 0; w < to_->precisions.size(); ++w) {
      const int index = to_->precisions[w].format;
      if (index < 0 || to_->formats[index].fp8()) continue;
      const std::string part =
          part_name(to_->model.weights[w].name, to_->formats[index].parts.back().word);
      if (!in_file.contains(part)) {
        return fmt::format("only FP8 is made on the way, and the source has no {}", part);
      }
    }
    return std::nullopt;
  }

  void leave_what_the_source_lacks() {
    for (const auto* side : {&from_, &to_}) {
      if (!*side) continue;
      const Model& model = (*side)->model;
      std::set<std::string_view> absent;
      for (std::size_t w = 0; w < model.weights.size(); ++w) {
        if (!model.form_of(model.weights[w]).held && (*side)->placing_rule(w) == nullptr) {
          absent.insert(model.weights[w].name);
        }
      }
      if (absent.empty()) continue;
      note("{} has no parameter for {} tensors, such as {}, so they are not moved.",
           (*side)->framework->name, absent.size(), *absent.begin());
      if (side == &to_) continue;
      std::erase_if(target_.tensors, [&](const HeldTensor& t) { return absent.contains(t.name); });
    }
  }

  void describe(const Model& model) {
    if (model.mtp_layers > 0 && section_.find("mtp") == nullptr) {
      note("The multi-token prediction layers are not moved; `mtp: true` moves them.");
    }
    const bool selects = section_.find("only") != nullptr || section_.find("skip") != nullptr;
    for (const auto* side : {&from_, &to_}) {
      if (!*side) continue;
      for (const std::string& text : notes_on(**side, checkpoint_, section_)) note("{}", text);
      for (std::size_t w = 0; selects && w < model.weights.size(); ++w) {
        const int index = (*side)->precisions[w].format;
        if (index < 0) continue;
        for (const family::StoredPart& part : (*side)->formats[index].parts) {
          placing_.owners[part_name(model.weights[w].name, part.word)] = model.weights[w].name;
        }
      }
    }
    if (const std::string packed = from_ ? format_names(from_->formats, true) : "";
        !packed.empty()) {
      note(
          "The {} weights travel as bytes that the source is taken to hold already, cut as its own "
          "weights are. Making them is not planned.",
          packed);
    }
    if (!to_ || to_->formats.empty()) return;
    for (const std::string& text : scheme_.notes) note("{}", text);
  }

  const Node& section_;
  const family::Checkpoint& checkpoint_;
  SideLayout& source_;
  SideLayout& target_;
  std::optional<Deployment> from_;
  std::optional<Deployment> to_;
  const Deployment* blocked_ = nullptr;
  Scheme scheme_;
  Placing placing_;
};

}  // namespace

Placing::Placing(const Model& listed) : model(listed.name) {
  for (const family::Weight& weight : listed.weights) {
    weights.emplace_back(weight.name, volume(weight.shape));
  }
}

Placing place_frameworks(const Node& section, const family::Checkpoint& checkpoint,
                         SideLayout& source, SideLayout& target) {
  return Sides(section, checkpoint, source, target).place_both();
}

void select_tensors(const Node& section, SideLayout& source, SideLayout& target, Placing& placing) {
  const Node* only = section.find("only");
  const Node* skip = section.find("skip");
  if (only == nullptr && skip == nullptr) return;
  for (const SideLayout* side : {&source, &target}) {
    for (const HeldTensor& tensor : side->tensors) {
      if (tensor.scaling) placing.owners.try_emplace(tensor.scaling->scales, tensor.name);
    }
  }
  const auto owner = [&](const HeldTensor& tensor) -> const std::string& {
    const auto found = placing.owners.find(tensor.name);
    return found != placing.owners.end() ? found->second : tensor.name;
  };
  std::set<std::string> left;
  for (const SideLayout* side : {&source, &target}) {
    for (const HeldTensor& tensor : side->tensors) left.insert(owner(tensor));
  }
  std::vector<const std::string*> names;
  names.reserve(left.size());
  for (const std::string& name : left) names.push_back(&name);
  const std::vector<bool> wanted =
      only != nullptr ? matched_names(*only, names) : std::vector(names.size(), true);
  const std::vector<bool> skipped =
      skip != nullptr ? matched_names(*skip, names) : std::vector(names.size(), false);
  std::set<std::string_view> kept;
  for (std::size_t n = 0; n < names.size(); ++n) {
    if (wanted[n] && !skipped[n]) kept.insert(*names[n]);
  }
  for (SideLayout* side : {&source, &target}) {
    std::erase_if(side->tensors, [&](const HeldTensor& t) { return !kept.contains(owner(t)); });
  }
  std::erase_if(placing.weights, [&](const auto& weight) { return !kept.contains(weight.first); });
  if (target.tensors.empty()) (skip != nullptr ? skip : only)->fail("this leaves nothing to move");
}

}  // namespace restitch::framework
