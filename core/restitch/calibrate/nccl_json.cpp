#include "restitch/calibrate/nccl_json.hpp"

#include <fmt/core.h>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"
#include "restitch/calibrate/log_text.hpp"
#include "restitch/document/node.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

/// Empty for a key that is absent or null.
std::string_view json_word(const Node& parent, std::string_view key) {
  const Node* node = parent.find(key);
  return node == nullptr || node->kind == Node::Kind::null ? "" : trim(node->text());
}

double json_figure(const Node& parent, std::string_view key) {
  return log_number<double>(json_word(parent, key)).value_or(0);
}

/// A process lists only the first of its GPUs.
void read_json_devices(const Node& config, LogRun& run) {
  const Node* list = config.find("devices");
  if (list == nullptr) return;
  const auto count = [&](std::string_view key) {
    return config.find(key) != nullptr ? config.at(key).integer(1, 1024) : 1;
  };
  const auto gpus = static_cast<int>(count("nthreads") * count("ngpus"));
  for (const Node& item : list->items()) {
    if (json_figure(item, "group") != 0) item.fail(split_run_message);
    const auto rank = static_cast<int>(item.at("rank").integer(0, limits::ranks - gpus));
    if (!run.devices.empty() && rank <= run.devices.back().rank) continue;
    const int device = log_number<short>(json_word(item, "device")).value_or(0);
    for (int i = 0; i < gpus; ++i)
      run.devices.push_back({rank + i, item.at("hostname").text(), device + i});
    run.gpu = json_word(item, "device_info");
  }
}

void read_json_row(const Node& result, LogRun& run) {
  const Node* timed = nullptr;
  for (const char* key : {"in_place", "out_of_place"}) {
    const Node* half = result.find(key);
    if (half == nullptr || half->kind == Node::Kind::null) continue;
    if (json_figure(*half, "nwrong") >= 1) half->fail(wrong_values_message);
    timed = half;
  }
  const std::optional<DType> dtype = log_dtype(json_word(result, "type"));
  if (timed == nullptr || !dtype) return;
  const std::string_view redop = json_word(result, "redop");
  const std::optional<int> root = log_number<int>(json_word(result, "root"));
  LogRow row{.bytes = result.at("size").integer(0),
             .dtype = *dtype,
             .reduce = log_reduce_op(redop),
             .root = std::max(0, root.value_or(0)),
             .seconds = json_figure(*timed, "time") * 1e-6,
             .algorithm_bandwidth = json_figure(*timed, "alg_bw") * 1e9,
             .bus_bandwidth = json_figure(*timed, "bus_bw") * 1e9};
  // With -C, the host's time stands in place of the collective's.
  if (timed->find("time") == nullptr && row.algorithm_bandwidth > 0)
    row.seconds = row.bytes / row.algorithm_bandwidth;
  if (!redop.empty()) run.has_redop = redop != "none";
  if (root) run.has_root = *root >= 0;
  if (is_usable(row)) run.rows.push_back(row);
}

}  // namespace

bool is_nccl_json(std::string_view text) {
  text = trim(text);
  return text.starts_with('{') && text.find("\"results\"") != std::string_view::npos;
}

LogRun parse_nccl_json(std::string_view text, std::string_view origin) {
  const Node document = parse_document(text, origin);
  LogRun run{.origin = fmt::format("{}:1", origin)};
  if (const Node* args = document.find("args"); args != nullptr && !args->items().empty()) {
    const std::string& program = args->items().front().text();
    const std::string name = program.substr(program.rfind('/') + 1);
    if (name.ends_with("_perf") || name.ends_with("_perf_mpi"))
      run.op = args->blame([&] { return parse_collective_op(name); });
  }
  if (const Node* config = document.find("config")) read_json_devices(*config, run);
  if (const Node* bounds = document.find("out_of_bounds");
      bounds != nullptr && json_figure(*bounds, "count") >= 1) {
    bounds->fail(wrong_values_message);
  }
  for (const Node& result : document.at("results").items()) read_json_row(result, run);
  if (run.rows.empty())
    document.at("results").fail("no usable rows; expected results with a size and a time above 0");
  list_hosts(run);
  return run;
}

}  // namespace restitch
