#include <fmt/core.h>

#include <algorithm>
#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <map>
#include <sstream>

#include "restitch/base/text.hpp"
#include "restitch/calibrate/log_text.hpp"
#include "restitch/calibrate/node_shape.hpp"

namespace restitch {
namespace {

using Xml = boost::property_tree::ptree;

/// The parser recurses, and NCCL itself reads no more elements than this.
constexpr int most_xml_tags = 4096;

std::string xml_attribute(const Xml& element, const std::string& name) {
  return to_lower(element.get("<xmlattr>." + name, ""));
}

/// The number that the attribute begins with, as in "32.0 GT/s PCIe", or 0.
double xml_figure(const Xml& element, const std::string& name) {
  const std::string text = xml_attribute(element, name);
  const double value = log_number<double>(text.substr(0, text.find(' '))).value_or(0);
  return value > 0 && value < 1e9 ? value : 0;
}

/// NCCL's dumps have a <gpu> or <nic> within a device. Hand-written files give only its PCI class.
bool is_gpu_device(const Xml& pci) {
  const std::string kind = xml_attribute(pci, "class");
  return pci.count("gpu") > 0 || kind.starts_with("0x0302") || kind.starts_with("0x1200");
}

std::string preset_of_device(const Xml& pci) {
  static const std::map<std::string, std::string> by_pci_id{
      {"0x20b0", "a100"}, {"0x20b2", "a100"},   {"0x20b5", "a100"},       {"0x20f1", "a100"},
      {"0x2330", "h100"}, {"0x2335", "h200"},   {"0x2324", "h800"},       {"0x2329", "h20"},
      {"0x2901", "b200"}, {"0x74a1", "mi300x"}, {"0x2941", "gb200-nvl72"}};
  const auto found = by_pci_id.find(xml_attribute(pci, "device"));
  return found == by_pci_id.end() ? "" : found->second;
}

/// The GPUs and NIC ports in a part of the tree.
struct XmlDevices {
  std::vector<const Xml*> gpus;
  std::vector<double> nic_rates;  // 0 where unknown

  void add(const std::string& tag, const Xml& element) {
    if (tag == "pci" && is_gpu_device(element)) gpus.push_back(&element);
    if (tag == "net") nic_rates.push_back(xml_figure(element, "speed") * 1e6 / 8);
    const std::size_t known = nic_rates.size();
    for (const auto& [child_tag, child] : element) add(child_tag, child);
    if (tag == "pci" && nic_rates.size() == known &&
        xml_attribute(element, "class").starts_with("0x02"))
      nic_rates.push_back(0);
  }
};

/// Nothing where the file names no NVLink, as hand-written ones do not.
std::optional<int> fewest_nvlinks(const std::vector<const Xml*>& gpus) {
  std::optional<int> fewest;
  for (const Xml* from : gpus) {
    const auto gpu = from->get_child_optional("gpu");
    if (!gpu || gpu->count("xgmi") > 0) return std::nullopt;
    for (const Xml* to : gpus) {
      if (to == from) continue;
      double links = 0;
      for (const auto& [tag, link] : *gpu) {
        const bool to_switch = xml_attribute(link, "tclass") == "0x068000";
        if (tag == "nvlink" &&
            (to_switch || xml_attribute(link, "target") == xml_attribute(*to, "busid")))
          links += xml_figure(link, "count");
      }
      fewest = static_cast<int>(std::min<double>(fewest.value_or(1000), links));
    }
  }
  return fewest;
}

Xml read_xml_tree(std::string_view text, std::string_view origin) {
  if (std::ranges::count(text, '<') > most_xml_tags)
    throw InputError(fmt::format("{}: too many elements for the topology of one node", origin));
  std::istringstream stream{std::string(text)};
  Xml tree;
  try {
    boost::property_tree::read_xml(stream, tree);
  } catch (const boost::property_tree::xml_parser_error& error) {
    throw InputError(fmt::format("{}:{}: broken XML: {}", origin, error.line(), error.message()));
  }
  return tree;
}

}  // namespace

std::optional<NodeShape> parse_topology_xml(std::string_view text, std::string_view origin) {
  if (!trim(text).starts_with('<') || text.find("<system") == std::string_view::npos)
    return std::nullopt;
  const Xml tree = read_xml_tree(text, origin);
  const Xml none;
  XmlDevices all;
  all.add("", tree);
  if (all.gpus.empty())
    throw InputError(
        fmt::format("{}: the topology has no GPU; expected a <pci> of class 0x0302", origin));
  // NICs under the same PCIe switch as a GPU are the GPUs' own. Without any, all are.
  std::vector<double> rates;
  for (const auto& [cpu_tag, cpu] : tree.get_child("system", none)) {
    for (const auto& [tag, root] : cpu) {
      XmlDevices below;
      below.add(tag, root);
      if (!below.gpus.empty())
        rates.insert(rates.end(), below.nic_rates.begin(), below.nic_rates.end());
    }
  }
  if (rates.empty()) rates = all.nic_rates;
  const Xml& gpu = *all.gpus.front();
  NodeShape shape{
      .origin = std::string(origin),
      .preset = preset_of_device(gpu),
      .gpus = static_cast<int>(all.gpus.size()),
      .nic_bandwidth = rates.empty() ? 0 : std::ranges::max(rates),
      .pcie_bandwidth = xml_figure(gpu, "link_speed") * xml_figure(gpu, "link_width") * 1e9 / 8,
      .nvlinks = fewest_nvlinks(all.gpus)};
  shape.nics = static_cast<int>(std::ranges::count(rates, shape.nic_bandwidth));
  shape.other_nics = static_cast<int>(all.nic_rates.size()) - shape.nics;
  return shape;
}

}  // namespace restitch
