#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/base/error.hpp"
#include "restitch/report/report.hpp"

namespace restitch::test {

/// A path in the checkout.
std::filesystem::path source_path(const std::string& relative);

/// A path in the `shared` folder beside the checkout, which holds files that may not be committed.
/// Tests skip where it is absent.
std::optional<std::filesystem::path> shared_path(const std::string& relative);

/// The lines of a file in tests/data.
std::vector<Json> json_lines(const std::string& name);

/// The job of a scenario's text, which messages call "test.yaml".
JobPtr job_of(std::string_view yaml, const std::vector<std::string>& settings = {});

/// The message of the error that `action` throws, or "no error".
template <class Error = InputError, class Action>
std::string error_of(Action&& action) {
  try {
    std::forward<Action>(action)();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// A fresh folder, removed with this object.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  [[nodiscard]] std::string path(const std::string& name = "") const;
  /// Writes a file and returns its path.
  [[nodiscard]] std::string write(const std::string& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

struct Outcome {
  int status = 0;  // 128 + the signal for a killed program
  std::string out;
  std::string err;

  [[nodiscard]] Json json() const;
};

/// The path of a built program.
std::string program(const std::string& name);
/// Runs a command to its end.
Outcome execute(const std::vector<std::string>& command);
/// Runs the built `restitch`.
Outcome restitch(std::vector<std::string> arguments);

}  // namespace restitch::test
