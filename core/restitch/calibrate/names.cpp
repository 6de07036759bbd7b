#include "restitch/calibrate/names.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <vector>

#include "restitch/base/text.hpp"
#include "restitch/cluster/presets.hpp"

namespace restitch {
namespace {

/// The runs of letters and digits, in lower case.
std::vector<std::string> name_parts(std::string_view name) {
  std::vector<std::string> parts(1);
  for (const char letter : to_lower(name)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      parts.back() += letter;
    } else if (!parts.back().empty()) {
      parts.emplace_back();
    }
  }
  return parts;
}

}  // namespace

std::optional<CollectiveOp> op_in_file_name(std::string_view origin) {
  using enum CollectiveOp;
  static const std::map<std::string, CollectiveOp> spellings{
      {"allreduce", all_reduce}, {"ar", all_reduce},        {"reducescatter", reduce_scatter},
      {"rs", reduce_scatter},    {"allgather", all_gather}, {"ag", all_gather},
      {"alltoall", all_to_all},  {"all2all", all_to_all},   {"a2a", all_to_all},
      {"broadcast", broadcast},  {"bcast", broadcast},      {"reduce", reduce},
      {"gather", gather},        {"scatter", scatter},      {"sendrecv", send_recv}};
  const std::vector<std::string> parts = name_parts(origin.substr(origin.rfind('/') + 1));
  std::set<CollectiveOp> ops;
  for (std::size_t begin = 0; begin < parts.size(); ++begin) {
    // The longest spelling counts, so that "reduce_scatter" is neither of its halves.
    for (std::size_t end = std::min(begin + 3, parts.size()); end > begin; --end) {
      std::string joined;
      for (std::size_t i = begin; i < end; ++i) joined += parts[i];
      joined.erase(joined.find_last_not_of("0123456789") + 1);
      if (const auto found = spellings.find(joined); found != spellings.end()) {
        ops.insert(found->second);
        begin = end - 1;
        break;
      }
    }
  }
  return ops.size() == 1 ? std::optional(*ops.begin()) : std::nullopt;
}

std::string preset_of_gpu(std::string_view gpu) {
  const std::vector<std::string> parts = name_parts(gpu);
  for (const Preset& preset : presets()) {
    if (std::ranges::find_first_of(parts, preset.gpus) != parts.end()) return preset.name;
  }
  return "";
}

}  // namespace restitch
