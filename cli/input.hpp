#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/command.hpp"
#include "restitch/scenario/sweep.hpp"
#include "sim/simulate.hpp"

namespace restitch::cli {

/// The text of a file, of a built-in example, or for "-" of standard input.
std::string input_text(const std::string& file);

/// The FILE of a command, read once and with --set applied: a scenario, a plan or trace, `-` for
/// standard input, or the name of a built-in example.
class Input {
 public:
  Input(const std::string& file, const Invocation& invocation);

  [[nodiscard]] const std::filesystem::path& origin() const { return origin_; }
  /// Nothing for a saved plan, or a scenario of one point.
  [[nodiscard]] std::optional<Sweep> sweep() const;
  /// Throws InputError for a saved plan.
  [[nodiscard]] const Node& document() const;
  [[nodiscard]] JobPtr job() const;
  /// The saved plan, verified, unless `strategy` asks for another; or a new one. Simulated either
  /// way.
  [[nodiscard]] sim::Run run(const std::string& strategy) &&;
  [[nodiscard]] Plan plan(const std::string& strategy) &&;

 private:
  [[nodiscard]] bool keeps_saved_plan(const std::string& strategy) const;

  std::filesystem::path origin_;
  Node document_;
  std::optional<Plan> saved_;
};

}  // namespace restitch::cli
