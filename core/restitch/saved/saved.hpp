#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/schedule/plan.hpp"
#include "restitch/trace/trace.hpp"

// Plan files and trace files: versioned, deterministic, self-contained JSON (docs/formats.md).
namespace restitch {

/// A trace file is a plan file with a trace added.
struct Saved {
  Plan plan;
  std::optional<Trace> trace;
};

/// Writes further top-level members, each as `,\n"key": value`. Readers ignore `traceEvents`.
using ExtraMembers = std::function<void(std::ostream&)>;

void write_saved(std::ostream& out, const Plan& plan, const Trace* trace = nullptr,
                 const ExtraMembers& extra = {});

/// Whether the text is a plan or trace file rather than a scenario.
bool is_saved(std::string_view text);

/// `settings` change the scenario inside. The plan is not yet verified. Throws InputError.
Saved parse_saved(std::string_view text, std::string_view origin,
                  const std::vector<std::string>& settings = {});
Saved load_saved(const std::filesystem::path& path, const std::vector<std::string>& settings = {});

}  // namespace restitch
