#include "restitch/calibrate/node_shape.hpp"

#include <fmt/core.h>

#include "restitch/calibrate/settle.hpp"
#include "restitch/calibrate/starting_cluster.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

void offer_key(Node& section, std::string_view key, const std::string& value) {
  if (!is_given(section, key)) section.set(key, scalar_node(value));
}

std::string rate_text(double rate) { return fmt::format("{:.6g} GB/s", rate / 1e9); }

/// Behind a switch, any two GPUs have all of a GPU's links between them. Fewer are a mesh, if the
/// GPU has enough for every peer, and otherwise a GPU with fewer links.
void add_nvlinks(int links, Node& section) {
  const Cluster cluster = read_cluster(section, {});
  const Wire& wire = cluster.nvlink;
  if (wire.pair_rate != unlimited || is_given(section, "nvlink.bandwidth")) return;
  const double pair = links * (wire.bandwidth >= 900e9 ? 50e9 : 25e9);
  if (pair >= wire.bandwidth) return;
  const int peers = cluster.gpus_per_node - 1;
  const bool mesh = peers > 1 && pair * peers <= wire.bandwidth;
  offer_key(section, "nvlink.bandwidth", rate_text(mesh ? pair * peers : pair));
  if (!mesh) return;
  offer_key(section, "nvlink.pair_rate", rate_text(pair * wire.efficiency));
  offer_key(section, "nvlink.in_switch_reduction", "false");
}

void add_node_shape(const NodeShape& shape, Node& section, std::vector<std::string>& notes) {
  offer_key(section, "gpus_per_node", std::to_string(shape.gpus));
  const auto gpus = static_cast<int>(section.at("gpus_per_node").integer(1, 1 << 20));
  const int nics = shape.nics > gpus ? shape.nics / gpus * gpus : shape.nics;
  if (nics > 0) offer_key(section, "nic.per_node", std::to_string(nics));
  if (shape.nic_bandwidth > 0) offer_key(section, "nic.bandwidth", rate_text(shape.nic_bandwidth));
  if (shape.pcie_bandwidth > 0)
    offer_key(section, "pcie.bandwidth", rate_text(shape.pcie_bandwidth));
  notes.push_back(fmt::format(
      "{}: a node has {} GPUs and {}.", shape.origin, shape.gpus,
      nics == 0 ? "no NIC that the file shows"
                : fmt::format("{} NIC{} for them, {}", nics, nics > 1 ? "s" : "",
                              shape.nic_bandwidth > 0 ? "at " + rate_text(shape.nic_bandwidth)
                                                      : "at a rate that it does not give")));
  if (const int left = shape.other_nics + shape.nics - nics; left > 0) {
    notes.push_back(fmt::format(
        "{}: NICs that are far from the GPUs, slower, or left over are taken for storage or "
        "management ({} of them).",
        shape.origin, left));
  }
  if (shape.nvlinks == 0) {
    offer_key(section, "nvlink.in_switch_reduction", "false");
    notes.push_back(
        fmt::format("{}: not every two GPUs have NVLink between them, but Restitch gives a node "
                    "one rate. Add a "
                    "log of a run on one node, or give cluster.nvlink.bandwidth with --set.",
                    shape.origin));
  } else if (shape.nvlinks && names_gpu(section)) {
    add_nvlinks(*shape.nvlinks, section);
  }
}

}  // namespace

void add_node_shapes(std::span<const NodeShape> shapes, std::string preset, Node& section,
                     std::vector<std::string>& notes) {
  for (const NodeShape& shape : shapes) {
    if (shape.gpus != shapes[0].gpus) {
      throw InputError(fmt::format("{} has {} GPUs, but {} has {}; calibrate one cluster at a time",
                                   shapes[0].origin, shapes[0].gpus, shape.origin, shape.gpus));
    }
    if (preset.empty()) preset = shape.preset;
  }
  if (!preset.empty() && !names_gpu(section)) section.set("preset", scalar_node(preset));
  for (const NodeShape& shape : shapes) add_node_shape(shape, section, notes);
}

}  // namespace restitch
