#include "restitch/family/entry.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "restitch/base/limits.hpp"
#include "restitch/document/values.hpp"

namespace restitch::family {
namespace {

using Keys = std::vector<std::string>;

constexpr Index max_experts = 65'536;
constexpr Index max_copies = 8;

Keys operator+(Keys keys, const Keys& more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

/// The keys that a framework may give values of its own.
Keys framework_keys(bool block) {
  Keys passed_on{"role", "stage", "uncut"};
  if (block) return passed_on;
  return passed_on + Keys{"cut",    "segments", "heads",  "kv_heads",   "dtype",          "held",
                          "rotary", "copies",   "padded", "interleave", "first_rank_only"};
}

Index positive(const Scope& scope, const Node& expression, Index max) {
  const Index value = scope.number(expression);
  if (value < 1 || value > max) {
    expression.fail(fmt::format("this is {} for the model, but must be from 1 to {}", value, max));
  }
  return value;
}

template <class Keyed>
Segment segment_of(Index size, const Keyed& keys, const Scope& scope) {
  const Node* kv_heads = keys.find("kv_heads");
  const Node* heads = kv_heads != nullptr ? kv_heads : keys.find("heads");
  if (heads == nullptr) return {.size = size};
  return {size, positive(scope, *heads, limits::total_bytes), kv_heads != nullptr};
}

std::vector<Segment> read_segments(const Entry& entry, const Scope& scope, const Form& form) {
  const Index size = form.shape.empty() ? 1 : form.shape[form.axis()];
  const Node* listed = entry.find("segments");
  if (!form.cut) return {{.size = size}};
  std::vector<Segment> segments;
  if (listed == nullptr) segments.push_back(segment_of(size, entry, scope));
  Index sum = listed == nullptr ? size : 0;
  for (const Node& item : listed != nullptr ? listed->items() : std::span<const Node>()) {
    if (item.kind == Node::Kind::map) {
      item.allow_keys({"size", "heads", "kv_heads"});
      segments.push_back(segment_of(positive(scope, item.at("size"), size), item, scope));
    } else {
      segments.push_back(segment_of(positive(scope, item, size), entry, scope));
    }
    sum += segments.back().size;
  }
  if (sum == 0 || size % sum != 0) {
    listed->fail(
        fmt::format("the segments add up to {}, which must divide the dim of {}", sum, size));
  }
  if (size / sum > limits::tensors) listed->fail("the segments repeat too often");
  for (const Segment& segment : segments) {
    const Index gathered = segment.size * (size / sum);
    for (const Index parts : {segment.heads, form.interleave}) {
      if (parts == 0 || gathered % parts == 0) continue;
      entry.item().fail(fmt::format("{} heads or groups must divide a dim of {}", parts, gathered));
    }
  }
  return segments;
}

}  // namespace

Entry::Entry(const Node& item, const std::vector<std::string>& views) : layers_{&item} {
  for (const char* sort : {"block", "tensor", "linear", "norm", "that"}) {
    if (sort_.empty() && item.find(sort) != nullptr) sort_ = sort;
  }
  if (sort_.empty()) item.fail("an item needs one of the keys block, tensor, linear, norm or that");
  if (sort_ == "that") {
    item.allow_keys({"that", "key", "else", "if"});
    return;
  }
  const Keys all_views{"vllm", "sglang", "megatron", "torchtitan", "transformers", "transformers5"};
  const Keys overridable = framework_keys(sort_ == "block");
  Keys own =
      sort_ == "block" ? Keys{"as", "each", "count", "with", "experts"} : Keys{"shape", "trained"};
  if (sort_ == "linear" || sort_ == "norm") own.emplace_back("bias");
  item.allow_keys(Keys{sort_, "if", "quantize", "transposed"} + own + overridable + all_views);
  for (const std::string& view : views) {
    const Node* node = item.find(view);
    if (node == nullptr) continue;
    if (node->kind == Node::Kind::map) {
      node->allow_keys(overridable + Keys{"name"});
      layers_.push_back(node);
    } else {
      name_ = node;
    }
    break;
  }
}

Entry Entry::ruled(const Node* rules, const std::string& name) const {
  Entry entry = *this;
  if (rules == nullptr) return entry;
  for (const Node& rule : rules->items()) {
    const Node& match = rule.at("match");
    const auto matches = [&](const Node& pattern) {
      return fnmatch(pattern.text().c_str(), name.c_str(), 0) == 0;
    };
    if (match.kind == Node::Kind::list ? std::ranges::any_of(match.items(), matches)
                                       : matches(match)) {
      rule.allow_keys(framework_keys(false) + Keys{"match"});
      entry.layers_.push_back(&rule);
    }
  }
  return entry;
}

const Node* Entry::find(std::string_view key) const {
  for (std::size_t layer = layers_.size(); layer-- > 0;) {
    if (const Node* node = layers_[layer]->find(key)) return node;
  }
  return nullptr;
}

Place Place::under(const Entry& entry, const Scope& scope) const {
  Place place = *this;
  // A framework's `every` adds to the stage that the item itself names.
  for (const Node* stage : {entry.item().find("stage"), entry.find("stage")}) {
    if (stage == nullptr) continue;
    const int choice = stage->choice({"first", "last", "every"});
    place.on_every_stage = choice == 2;
    if (choice < 2 || !place.layer) place.layer = choice == 1 ? last_stage : first_stage;
  }
  if (const Node* node = entry.find("role")) {
    place.role = static_cast<Role>(node->choice(
        {"other", "embedding", "head", "attention", "mlp", "shared_experts", "vision"}));
  }
  if (const Node* node = entry.find("quantize")) place.quantize = scope.holds(*node);
  if (const Node* node = entry.find("uncut")) place.uncut = scope.holds(*node);
  if (const Node* node = entry.find("transposed")) place.transposed = scope.holds(*node);
  if (const Node* node = entry.find("experts")) place.experts = positive(scope, *node, max_experts);
  return place;
}

Form read_form(const Entry& entry, const Scope& scope, const Place& place, bool bias) {
  const auto flag = [&](const char* key, bool absent) {
    const Node* node = entry.find(key);
    return node != nullptr ? scope.holds(*node) : absent;
  };
  Form form{.role = place.role, .experts = place.experts};
  const Node& shape = entry.item().at("shape");
  for (const Node& size : shape.items()) form.shape.push_back(scope.number(size));
  if (std::ssize(form.shape) >= limits::tensor_dims) shape.fail("there are too many dims");
  if (entry.sort() == "linear" && form.shape.size() != 2) shape.fail("give [out, in]");
  if (entry.sort() == "norm" && form.shape.size() != 1) shape.fail("give [size]");
  if (std::ranges::any_of(form.shape, [](Index size) { return size < 1; })) {
    shape.fail(fmt::format("the config gives {} the shape [{}]; each dim must be at least 1",
                           place.name, fmt::join(form.shape, ", ")));
  }

  const Node* cut = entry.find("cut");
  if (cut == nullptr && entry.sort() != "norm") {
    entry.item().fail(fmt::format(
        "the tensor {} has no rule; give `cut` the dim that tensor parallelism cuts, or none",
        place.name));
  }
  if (cut != nullptr && cut->text() != "none" && !place.uncut) {
    form.cut = static_cast<int>(cut->integer(0, std::ssize(form.shape) - 1));
  }
  if (bias) {
    form.shape.resize(1);
    if (form.cut != 0) form.cut.reset();
  }

  form.stacked = place.experts > 0 && place.name.find("{expert}") == std::string::npos;
  const bool two_dims = form.shape.size() == 2;
  form.transposed = place.transposed && two_dims;
  form.matrix = two_dims && (entry.sort() == "linear" || place.quantize.value_or(false));
  form.quantized = form.matrix && place.quantize.value_or(true);
  form.trained = flag("trained", true);
  form.held = flag("held", true);
  form.first_rank_only = flag("first_rank_only", false);
  form.padded =
      flag("padded", form.role == Role::embedding || form.role == Role::head) && form.cut == 0;
  if (const Node* dtype = entry.find("dtype")) form.dtype = read_dtype(*dtype);
  if (const Node* copies = entry.find("copies")) form.copies = positive(scope, *copies, max_copies);
  if (const Node* groups = entry.find("interleave"); groups != nullptr && form.cut) {
    form.interleave = positive(scope, *groups, limits::ranks);
  }
  form.segments = read_segments(entry, scope, form);
  if (const Node* rotary = entry.find("rotary")) {
    form.rotary = static_cast<Rotary>(rotary->choice({"none", "pairs", "halves"}));
    if (entry.find("segments") != nullptr || form.segments[0].heads == 0) {
      rotary->fail(fmt::format("{} needs `heads` and no `segments` for this", place.name));
    }
    if (form.segments[0].size > limits::tensors) rotary->fail("there are too many rows to reorder");
  }
  return form;
}

}  // namespace restitch::family
