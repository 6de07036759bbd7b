#include "restitch/family/modules.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <regex>
#include <set>

#include "restitch/base/text.hpp"

namespace restitch::family {

struct ModuleSet::Names {
  std::set<std::string, std::less<>> plain;
  std::vector<std::string> patterns;
  std::vector<std::regex> expressions;
  bool single_experts = false;
};

ModuleSet::ModuleSet() : names_(std::make_unique<Names>()) {}
ModuleSet::ModuleSet(ModuleSet&& other) noexcept = default;
ModuleSet& ModuleSet::operator=(ModuleSet&& other) noexcept = default;
ModuleSet::~ModuleSet() = default;

void ModuleSet::add(const std::string& name, const Node& where) {
  constexpr std::size_t max_expression = 1000;
  if (const std::size_t at = name.rfind("experts"); at != std::string::npos) {
    names_->single_experts |= name.find_first_of("0123456789?", at) != std::string::npos;
  }
  if (name.starts_with("re:")) {
    if (name.size() > max_expression) where.fail("this regular expression is too long");
    try {
      names_->expressions.emplace_back(name.substr(3));
    } catch (const std::regex_error& error) {
      where.fail(fmt::format("this is not a regular expression: {}", error.what()));
    }
  } else if (name.find_first_of("*?[") != std::string::npos) {
    names_->patterns.push_back(fmt::format("*.{}.*", name));
  } else {
    names_->plain.insert(name);
  }
}

bool ModuleSet::has(const std::string& tensor) const {
  const std::string dotted = "." + tensor + ".";
  for (std::size_t begin = 0; begin + 1 < dotted.size(); begin = dotted.find('.', begin + 1)) {
    for (std::size_t end = begin; (end = dotted.find('.', end + 1)) != std::string::npos;) {
      if (names_->plain.contains(std::string_view(dotted).substr(begin + 1, end - begin - 1))) {
        return true;
      }
    }
  }
  const std::string module =
      tensor.ends_with(".weight") ? tensor.substr(0, tensor.rfind('.')) : tensor;
  return std::ranges::any_of(names_->patterns,
                             [&](const std::string& pattern) {
                               return fnmatch(pattern.c_str(), dotted.c_str(), 0) == 0;
                             }) ||
         std::ranges::any_of(names_->expressions, [&](const std::regex& expression) {
           return std::regex_search(module, expression, std::regex_constants::match_continuous);
         });
}

bool ModuleSet::names_single_experts() const { return names_->single_experts; }

}  // namespace restitch::family
