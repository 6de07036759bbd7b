#include "restitch/family/family.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "restitch/base/text.hpp"

namespace restitch::family {
namespace {

constexpr int family_version = 1;

/// Parses a file when it is first asked for. Null where there is none of this name.
const Family* family_named(std::string_view name) {
  static std::recursive_mutex mutex;
  static std::map<std::string_view, Family> parsed;
  const std::scoped_lock lock(mutex);
  const auto file = std::ranges::find(family_files(), name, &DataFile::name);
  if (file == family_files().end()) return nullptr;
  if (!parsed.contains(name)) {
    Family family = read_family(parse_document(file->text, fmt::format("{}.yaml", name)));
    family.name = name;
    parsed.emplace(file->name, std::move(family));
  }
  return &parsed.at(name);
}

/// Entries of `changes` replace those of `base`, `depth` levels down.
void overlay(Node& base, const Node& changes, int depth) {
  for (const Node& change : changes.children) {
    const auto own = std::ranges::find(base.children, change.key, &Node::key);
    if (own == base.children.end()) {
      base.children.push_back(change);
    } else if (depth > 0) {
      overlay(*own, change, depth - 1);
    } else {
      *own = change;
    }
  }
}

/// Adds what a family passes on: all but its names and what was checked of it.
void inherit(Node& document, const Node& file) {
  for (const Node& section : file.children) {
    const bool joined = section.key == "checks" || section.key == "shrink";
    const bool merged = section.key == "keys" || section.key == "values" ||
                        section.key == "blocks" || section.key == "frameworks";
    if (!joined && !merged) continue;
    if (section.kind != (joined ? Node::Kind::list : Node::Kind::map)) {
      section.fail(joined ? "expected a list in [ ]" : "expected keys and values");
    }
    const auto own = std::ranges::find(document.children, section.key, &Node::key);
    if (own == document.children.end()) {
      document.children.push_back(section);
    } else if (joined) {
      own->children.insert(own->children.end(), section.children.begin(), section.children.end());
    } else {
      overlay(*own, section, section.key == "frameworks" ? 1 : 0);
    }
  }
}

const Family& family_listing(std::string_view section, const Node& name) {
  std::vector<std::string> known;
  if (const Family* likely = family_named(name.text());
      likely != nullptr && likely->lists(section, name.text())) {
    return *likely;
  }
  for (const Family* family : builtin_families()) {
    if (family->lists(section, name.text())) return *family;
    for (const Node& word : family->all(section)) known.push_back(word.text());
  }
  name.fail(fmt::format(
      "unknown architecture '{}'. Describe it in a file that `family` names, or let `model` name "
      "the checkpoint's .safetensors files and place their tensors with `rules`. Known: {}",
      name.text(), fmt::join(known, ", ")));
}

}  // namespace

const Node* Family::entry(std::string_view section, std::string_view key) const {
  const Node* entries = document.find(section);
  return entries != nullptr ? entries->find(key) : nullptr;
}

std::span<const Node> Family::all(std::string_view section) const {
  const Node* entries = document.find(section);
  return entries != nullptr ? std::span(entries->children) : std::span<const Node>();
}

bool Family::lists(std::string_view section, std::string_view word) const {
  return std::ranges::any_of(
      all(section), [&](const Node& item) { return to_lower(item.text()) == to_lower(word); });
}

Family read_family(const Node& file) {
  file.allow_keys({"version", "extends", "model_types", "architectures", "checked", "read", "keys",
                   "values", "checks", "shrink", "blocks", "frameworks"});
  if (const Node& version = file.at("version"); version.integer(1) != family_version) {
    version.fail(fmt::format("this release reads family files of version {}", family_version));
  }
  Family family{.name = "the family",
                .document = {.kind = Node::Kind::map, .path = file.path, .file = file.file}};
  if (const Node* bases = file.find("extends")) {
    for (const Node& name :
         bases->kind == Node::Kind::list ? bases->items() : std::span(bases, 1)) {
      const Family* base = family_named(name.text());
      if (base == nullptr) {
        std::vector<std::string> names;
        for (const DataFile& known : family_files()) names.emplace_back(known.name);
        name.fail(fmt::format("no built-in family is named '{}'; {}", name.text(),
                              suggest(name.text(), names)));
      }
      inherit(family.document, base->document);
    }
  }
  inherit(family.document, file);
  for (const char* key : {"model_types", "architectures", "checked", "read"}) {
    const Node* own = file.find(key);
    if (own != nullptr && !own->items().empty()) family.document.children.push_back(*own);
  }
  if (!family.all("model_types").empty()) family.name = family.all("model_types").front().text();
  if (const Node* frameworks = family.document.find("frameworks")) {
    frameworks->allow_keys({"vllm", "sglang", "megatron", "torchtitan", "transformers"});
    for (const Node& framework : frameworks->children) {
      framework.allow_keys({"rules", "rename", "note", "experts_on_every_stage"});
    }
  }
  return family;
}

const Family& builtin_family(const Node& config) {
  const Node* type = config.find("model_type");
  const Node* classes = config.find("architectures");
  const bool has_class =
      classes != nullptr && classes->kind != Node::Kind::null && !classes->items().empty();
  if (type == nullptr || type->kind == Node::Kind::null) {
    if (!has_class) config.fail("a model's config needs `model_type` or `architectures`");
    return family_listing("architectures", classes->items().front());
  }
  const Family& family = family_listing("model_types", *type);
  if (has_class && !family.lists("architectures", classes->items().front().text())) {
    family_listing("architectures", classes->items().front());
    type->fail(fmt::format("'{}' is not the architecture of {}; make the two agree", type->text(),
                           classes->items().front().text()));
  }
  return family;
}

std::vector<const Family*> builtin_families() {
  std::vector<const Family*> families;
  for (const DataFile& file : family_files()) families.push_back(family_named(file.name));
  return families;
}

}  // namespace restitch::family
