#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "restitch/report/report.hpp"

namespace restitch::cli {

/// What every command is given.
struct Invocation {
  bool json = false;
  std::vector<std::string> settings;
};

/// Declares a command's arguments. It hides CLI11, which is slow to compile. A name without dashes
/// is a required positional argument.
class Arguments {
 public:
  virtual ~Arguments() = default;
  virtual void text(const std::string& name, std::string& value, const std::string& help) = 0;
  virtual void texts(const std::string& name, std::vector<std::string>& values,
                     const std::string& help) = 0;
  /// An option whose value may be left out, and is then `bare`.
  virtual void optional_text(const std::string& name, std::string& value, const std::string& bare,
                             const std::string& help) = 0;
  virtual void flag(const std::string& name, bool& value, const std::string& help) = 0;
};

/// Runs a command and returns its exit status. The errors of base/error.hpp become theirs.
using Action = std::function<int(const Invocation&)>;

struct Command {
  std::string name;
  std::string summary;
  Action (*declare)(Arguments&) = nullptr;
};

/// Every command, in the order that help lists them.
const std::vector<Command>& commands();

/// Prints one JSON document on standard output.
void print_json(const Json& document);

/// The verified plan in a plan or trace file, or a new one for a scenario. An empty `strategy`
/// means the file's own.
Plan obtain_plan(const std::string& file, const std::string& strategy,
                 const Invocation& invocation);

/// The job of a scenario, plan or trace file.
JobPtr obtain_job(const std::string& file, const Invocation& invocation);

}  // namespace restitch::cli
