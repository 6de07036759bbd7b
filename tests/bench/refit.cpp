// Fits the presets' constants to the measured series in tests/data, from round guesses, and prints
// them as JSON for accuracy.py. It then fits again without each source in turn, and prints the
// errors on the source left out.
#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "restitch/base/files.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/calibrate/fit.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

constexpr Index large_size = Index{64} << 20;
const std::array<std::string, 3> fitted_presets{"a100", "h100", "gb200-nvl72"};
using Presets = std::array<Cluster, 3>;
using CsvRow = std::map<std::string, std::string>;

struct Point {
  std::string series;
  std::string source;
  Sample sample;
};

std::vector<CsvRow> read_csv(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  std::vector<std::string> header;
  std::vector<CsvRow> rows;
  for (const std::string& line : split(trim(text), '\n')) {
    const std::vector<std::string> cells = split(line, ',');
    if (header.empty()) {
      header = cells;
      continue;
    }
    CsvRow& row = rows.emplace_back();
    for (std::size_t i = 0; i < header.size(); ++i) row[header[i]] = cells.at(i);
  }
  return rows;
}

Sample sample_of(const CsvRow& series, const CsvRow& time, const Presets& presets) {
  const auto count = [&](const char* key) {
    return static_cast<int>(parse_integer(series.at(key)));
  };
  const std::string& gpu = series.at("gpu");
  const Cluster& preset = presets[gpu.starts_with("A100") ? 0 : gpu.starts_with("H100") ? 1 : 2];
  Cluster cluster = preset;
  cluster.nodes = count("nodes");
  cluster.gpus_per_node = count("gpus_per_node");
  cluster.nics_per_node = std::max(1, count("nics_per_node"));
  if (count("nic_gbps") > 0) cluster.nic.bandwidth = count("nic_gbps") * 1e9 / 8;
  Collective collective{.op = parse_collective_op(series.at("collective")),
                        .bytes = parse_integer(time.at("bytes"))};
  for (Rank rank = 0; rank < cluster.gpus(); ++rank) collective.ranks.push_back(rank);
  // Small sizes are many and noisy, and depend on the site's network stack.
  return {&preset, describe_call(Topology(cluster), collective),
          parse_number(time.at("time_us")) * 1e-6, collective.bytes >= large_size ? 1 : 0.35};
}

std::vector<Point> read_points(const std::filesystem::path& folder, const Presets& presets) {
  std::vector<Point> points;
  for (const std::string set : {"nccl", "gb200"}) {
    std::map<std::string, CsvRow> all;
    for (const CsvRow& row : read_csv(folder / (set + "_series.csv"))) all[row.at("series")] = row;
    for (const CsvRow& time : read_csv(folder / (set + "_times.csv"))) {
      const std::string& name = time.at("series");
      const CsvRow& series = all.at(name);
      if (time.at("outlier") != "0" ||
          series.at("notes").find("BELOW LINK RATE") != std::string::npos ||
          (name.starts_with("superbench") && parse_integer(time.at("bytes")) < large_size)) {
        continue;
      }
      points.push_back({name, split(name, '_').front(), sample_of(series, time, presets)});
    }
  }
  return points;
}

/// Sets every constant to its guess, which owes nothing to an earlier fit.
std::vector<Unknown> guess(Presets& presets) {
  constexpr double pull = 1;
  std::vector<Unknown> unknowns;
  const auto add = [&](const std::vector<int>& which, const std::string& key, auto field,
                       double value, double max) {
    Unknown unknown{.max = max, .pull = pull};
    for (const int i : which) {
      unknown.key += fitted_presets[i] + " ";
      unknown.fields.push_back(&field(presets[i]));
      field(presets[i]) = value;
    }
    unknown.key += key;
    unknowns.push_back(unknown);
  };
#define CONSTANT(key) #key, [](Cluster& cluster) -> double& { return cluster.key; }
  for (const int i : {0, 1, 2}) {
    add({i}, CONSTANT(nvlink.efficiency), 0.8, 1);
    add({i}, CONSTANT(nvlink.latency), 1e-6, unlimited);
    add({i}, CONSTANT(host.per_bucket), 7e-6, unlimited);
    add({i}, CONSTANT(nccl.ramp), 10e-6, unlimited);
  }
  add({1, 2}, CONSTANT(nccl.nvls_efficiency), 0.8, 1);
  add({2}, CONSTANT(nccl.nvls_rate), 450e9, unlimited);
  add({0, 1}, CONSTANT(nic.pair_rate), 40e9, unlimited);
  const std::vector<int> all{0, 1, 2};
  add(all, CONSTANT(nic.efficiency), 0.95, 1);
  add(all, CONSTANT(nic.latency), 5e-6, unlimited);
  add(all, CONSTANT(host.per_message), 0.3e-6, unlimited);
  add(all, CONSTANT(nccl.ll_efficiency), 0.25, 0.5);
  add(all, CONSTANT(nccl.ll_nic_rate), 4e9, unlimited);
  add(all, CONSTANT(nccl.ll128_efficiency), 0.7, 1);
  add(all, CONSTANT(nccl.simple_startup), 5e-6, unlimited);
  add(all, CONSTANT(nccl.simple_nvlink_hop), 4, unlimited);
  add(all, CONSTANT(nccl.simple_nic_hop), 5, unlimited);
  add(all, CONSTANT(nccl.proxy_hop), 0.5, 1);
  add(all, CONSTANT(nccl.per_nic_peer), 2e-6, unlimited);
  add(all, CONSTANT(nccl.stall), 0.25, 1);
  add(all, CONSTANT(nccl.copy_efficiency), 0.8, 1);
  add(all, CONSTANT(nccl.all_to_all_efficiency), 0.95, 1);
  add(all, CONSTANT(nccl.tree_efficiency), 0.9, 1);
  add(all, CONSTANT(nccl.nvls_hop), 4, unlimited);
#undef CONSTANT
  return unknowns;
}

std::vector<Unknown> fit_without(const std::string& source, Presets& presets,
                                 const std::vector<Point>& points) {
  std::vector<Sample> samples;
  for (const Point& point : points) {
    if (point.source != source) samples.push_back(point.sample);
  }
  std::vector<Unknown> unknowns = guess(presets);
  fit(unknowns, samples);
  return unknowns;
}

void refit(const std::filesystem::path& folder) {
  Presets presets;
  for (std::size_t i = 0; i < presets.size(); ++i) presets[i] = cluster_preset(fitted_presets[i]);
  const std::vector<Point> points = read_points(folder, presets);

  std::vector<std::string> constants;
  for (const Unknown& unknown : fit_without("", presets, points)) {
    constants.push_back(fmt::format(R"("{}": {})", unknown.key, *unknown.fields.front()));
  }
  std::set<std::string> sources;
  for (const Point& point : points) sources.insert(point.source);
  std::vector<std::string> errors;
  for (const std::string& source : sources) {
    fit_without(source, presets, points);
    for (const Point& point : points) {
      if (point.source != source) continue;
      errors.push_back(fmt::format(R"(["{}", {}, {:.4f}])", point.series, point.sample.call.bytes,
                                   point.sample.error()));
    }
  }
  fmt::print("{{\"constants\": {{\n{}\n}},\n\"held_out\": [{}]}}\n", fmt::join(constants, ",\n"),
             fmt::join(errors, ", "));
}

}  // namespace
}  // namespace restitch

int main() {
  try {
    restitch::refit(RESTITCH_DATA_DIR);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
