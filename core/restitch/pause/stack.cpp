#include "restitch/pause/stack.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/document/values.hpp"

namespace restitch {
namespace {

const std::vector<std::string> stack_methods{"broadcast", "pull", "write", "plan"};

constexpr std::array<std::pair<const char*, bool Stack::*>, 5> stack_switches{
    {{"parallel_stages", &Stack::parallel_stages},
     {"packed", &Stack::packed},
     {"all_rails", &Stack::all_rails},
     {"overlaps", &Stack::overlaps},
     {"for_cpus", &Stack::for_cpus}}};

bool is_per_byte(Work work) { return work >= Work::copy && work < Work::wire; }

double number_between(const Node& node, double min, double max) {
  const double value = node.number();
  if (value < min || value > max)
    node.fail(fmt::format("{} is out of range; give a number from {} to {}", value, min, max));
  return value;
}

void read_stack_costs(const Node& section, ByWork& costs) {
  const std::vector<std::string> names(work_names.begin(), work_names.end());
  section.allow_keys(names);
  for (const Node& node : section.children) {
    const auto work = static_cast<Work>(std::ranges::find(names, node.key) - names.begin());
    if (work == Work::wire) {
      costs[work] = number_between(node, 1e-6, 1e6);
    } else if (is_per_byte(work)) {
      costs[work] = to_lower(node.text()) == "unlimited" ? 0 : 1 / node.rate();
    } else {
      costs[work] = node.seconds();
    }
  }
}

void apply_stack_keys(const Node& map, Stack& stack) {
  std::vector<std::string> keys{"version",  "from",    "name",   "basis",  "method", "bucket",
                                "quantize", "reshard", "pauses", "spread", "costs"};
  for (const auto& [key, member] : stack_switches) keys.emplace_back(key);
  map.allow_keys(keys);
  check_version(map);
  for (const auto& [key, member] : stack_switches) {
    if (const Node* node = map.find(key)) stack.*member = node->boolean();
  }
  if (const Node* node = map.find("name")) stack.name = node->text();
  if (const Node* node = map.find("basis")) stack.basis = node->text();
  if (const Node* node = map.find("method"))
    stack.method = static_cast<Stack::Method>(node->choice(stack_methods));
  if (const Node* node = map.find("bucket")) {
    stack.bucket = node->bytes();
    if (*stack.bucket < 8) node->fail("a bucket must hold at least one element");
  }
  if (const Node* node = map.find("quantize"))
    stack.quantizer = static_cast<Side>(node->choice({"source", "target"}));
  if (const Node* node = map.find("reshard")) {
    stack.reshard.clear();
    for (const Node& pattern : node->items()) stack.reshard.push_back(pattern.text());
  }
  if (const Node* node = map.find("pauses")) stack.pauses = node->integer(0, 1'000'000);
  if (const Node* node = map.find("spread")) stack.spread = number_between(*node, 1, 1000);
  if (const Node* node = map.find("costs")) read_stack_costs(*node, stack.costs);
  if (!stack.reshard.empty() && stack.method != Stack::Method::broadcast)
    map.fail("`reshard` takes tensors out of a broadcast; remove it, or use `method: broadcast`");
}

const StackFile* find_stack_file(const std::string& name) {
  std::string wanted = to_lower(name);
  std::ranges::replace(wanted, '_', '-');
  if (wanted == "slime") wanted = "miles-broadcast";  // Miles forked slime, and kept its broadcast
  const auto found = std::ranges::find(stack_files(), wanted, &StackFile::name);
  return found == stack_files().end() ? nullptr : &*found;
}

std::string suggest_stack(const std::string& word) {
  std::vector<std::string> names{"slime"};
  for (const StackFile& file : stack_files()) names.emplace_back(file.name);
  std::ranges::sort(names);
  return suggest(word, names);
}

Stack read_stack_map(const Node& map, const std::filesystem::path& folder, int depth);

Stack read_stack_origin(const Node& from, const std::filesystem::path& folder, int depth) {
  constexpr int most_files = 8;
  if (depth > most_files) from.fail("these stacks start from each other; one must stand alone");
  const std::filesystem::path path = folder / from.text();
  const StackFile* file = find_stack_file(from.text());
  std::error_code error;
  if (file == nullptr && !std::filesystem::exists(path, error)) {
    from.fail(fmt::format("there is no file {}, and no such stack; {}", path.string(),
                          suggest_stack(from.text())));
  }
  const Node map = file != nullptr ? parse_document(file->text, file->name)
                                   : from.blame([&] { return load_document(path); });
  Stack stack = read_stack_map(map, path.parent_path(), depth + 1);
  if (map.find("name") == nullptr) stack.name = file != nullptr ? file->name : path.stem().string();
  return stack;
}

Stack read_stack_map(const Node& map, const std::filesystem::path& folder, int depth) {
  Stack stack{.name = "custom", .basis = "costs as given"};
  stack.costs[Work::wire] = 1;
  const Node* from = map.find("from");
  if (from != nullptr) stack = read_stack_origin(*from, folder, depth);
  apply_stack_keys(map, stack);
  if (from == nullptr && map.find("method") == nullptr)
    map.fail("a stack needs a `method`, or another stack to start `from`");
  return stack;
}

/// Short where that reads back the same.
std::string exact_cost(Work work, double cost) {
  if (rounded_cost(work, cost) == cost) return format_cost(work, cost);
  if (is_per_byte(work)) return fmt::format("{} B/s", 1 / cost);
  return fmt::format("{}{}", cost, work == Work::wire ? "" : " s");
}

}  // namespace

Stack read_stack(const Node& node, const std::filesystem::path& folder) {
  if (node.kind == Node::Kind::map) return read_stack_map(node, folder, 0);
  if (find_stack_file(node.text()) == nullptr) {
    node.fail(fmt::format("unknown stack '{}' (a file goes as {{from: FILE}}); {}", node.text(),
                          suggest_stack(node.text())));
  }
  return read_stack_origin(node, folder, 0);
}

Node write_stack(const Stack& stack) {
  Node map;
  const auto set = [&](const std::string& key, const auto& value) {
    map.set(key, scalar_node(fmt::format("{}", value)));
  };
  set("version", 1);
  set("name", stack.name);
  set("basis", stack.basis);
  set("method", stack_methods[static_cast<int>(stack.method)]);
  if (stack.bucket) set("bucket", *stack.bucket);
  if (stack.quantizer) set("quantize", stack.quantizer == Side::source ? "source" : "target");
  Node patterns{.kind = Node::Kind::list};
  for (const std::string& pattern : stack.reshard)
    patterns.children.push_back(scalar_node(pattern));
  if (!stack.reshard.empty()) map.set("reshard", std::move(patterns));
  for (const auto& [key, member] : stack_switches) {
    if (stack.*member) set(key, true);
  }
  set("pauses", stack.pauses);
  set("spread", stack.spread);
  for (std::size_t w = 0; w < work_names.size(); ++w) {
    if (const double cost = stack.costs.values[w]; cost > 0)
      set(fmt::format("costs.{}", work_names[w]), exact_cost(static_cast<Work>(w), cost));
  }
  return map;
}

std::string format_cost(Work work, double cost) {
  if (work == Work::wire) return fmt::format("{:.3g}", cost);
  if (!is_per_byte(work)) return format_seconds(cost);
  return cost > 0 ? format_rate(1 / cost) : "unlimited";
}

double rounded_cost(Work work, double cost) {
  if (cost == 0) return 0;
  const std::string text = format_cost(work, cost);
  if (work == Work::wire) return parse_number(text);
  return is_per_byte(work) ? 1 / parse_rate(text) : parse_seconds(text);
}

}  // namespace restitch
