#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/cluster/presets.hpp"
#include "restitch/family/config.hpp"
#include "restitch/scenario/examples.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::cli {
namespace {

struct BuiltIn {
  std::string name;
  std::string text;  // opens with a comment that describes it

  [[nodiscard]] std::string description() const { return text.substr(2, text.find('\n') - 2); }
};

/// Comment lines that say which constants were fitted and which are assumed.
std::string origin_comment(const Preset& preset) {
  if (preset.gpus.empty()) return "";
  std::string text =
      "# Bandwidths and memory are from data sheets unless fitted; the NICs are a usual choice.\n";
  if (!preset.fitted.empty()) {
    text += fmt::format("# Fitted to {}: {}.\n", preset.fitted_to, fmt::join(preset.fitted, ", "));
  }
  return text + fmt::format("# The other constants are assumed{}{}.\n",
                            preset.assumed_from.empty() ? "" : ", from ", preset.assumed_from);
}

/// The examples, then each preset as a cluster file.
std::vector<BuiltIn> built_in_files() {
  std::vector<BuiltIn> files;
  for (const Example& example : examples())
    files.push_back({std::string(example.name), std::string(example.text)});
  for (const Preset& preset : presets()) {
    Node section;
    section.set("preset", scalar_node(preset.name));
    const Cluster cluster = read_cluster(section, {});
    Node document;
    document.set("version", scalar_node("1"));
    document.set("cluster", write_cluster(cluster));
    files.push_back({"presets/" + preset.name,
                     fmt::format("# A cluster: {} GPUs a node, NVLink at {}, NICs at {}.\n{}{}",
                                 cluster.gpus_per_node, format_rate(cluster.nvlink.bandwidth),
                                 format_rate(cluster.nic.bandwidth), origin_comment(preset),
                                 to_yaml_text(document))});
  }
  return files;
}

void list_built_in_files(const std::vector<BuiltIn>& files, bool json) {
  Json list{{"examples", Json::array()}, {"presets", Json::array()}};
  std::vector<std::vector<std::string>> rows;
  for (const BuiltIn& file : files) {
    list[file.name.starts_with("presets/") ? "presets" : "examples"].push_back(
        {{"name", file.name}, {"description", file.description()}});
    rows.push_back({file.name, file.description()});
  }
  list["models"] = family::builtin_names();
  if (json) return print_json(list);
  print(fmt::format(
      "{}\nModels: {}\n\nPrint one with `restitch example NAME`, or run it with `restitch run "
      "NAME`.\n",
      format_table(rows, 2), fmt::join(family::builtin_names(), ", ")));
}

/// By its whole name, or by the part after the folder.
const BuiltIn& find_built_in_file(const std::vector<BuiltIn>& files, const std::string& name) {
  std::vector<std::string> names;
  for (const BuiltIn& file : files) {
    if (("/" + file.name).ends_with("/" + to_lower(name))) return file;
    names.push_back(file.name);
  }
  throw InputError(fmt::format("there is no example '{}'; {}", name, suggest(name, names)));
}

}  // namespace

Action declare_example(Arguments& arguments) {
  auto name = std::make_shared<std::string>();
  arguments.optional_text("name", *name, "", "The one to print; without it, all are listed");
  return [name](const Invocation& invocation) {
    const std::vector<BuiltIn> files = built_in_files();
    if (name->empty()) {
      list_built_in_files(files, invocation.json);
      return 0;
    }
    const BuiltIn& file = find_built_in_file(files, *name);
    Node document = parse_document(file.text, file.name);
    for (const std::string& setting : invocation.settings) apply_setting(document, setting);
    print(invocation.json               ? to_json_text(document) + '\n'
          : invocation.settings.empty() ? file.text
                                        : to_yaml_text(document));
    return 0;
  };
}

}  // namespace restitch::cli
