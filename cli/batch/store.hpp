#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "cli/batch/sources.hpp"
#include "restitch/report/report.hpp"

namespace restitch::cli {

/// The finished points in an output folder: one file each, written atomically and named by all that
/// decides its result. Nothing is ever out of date, and any number of processes may share it.
class Store {
 public:
  /// Creates the folder. Throws InputError.
  explicit Store(const std::filesystem::path& output);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  /// Changes with the point, with the files that it names, and with the program.
  [[nodiscard]] std::string key(const Source& source, Index point) const;
  /// Nothing where the point is absent or its file is damaged.
  [[nodiscard]] std::optional<Json> find(const std::string& key) const;
  void save(const std::string& key, const Json& result) const;
  /// Saves a result that no point of this batch stands for, and returns its key.
  [[nodiscard]] std::string adopt(const Json& result) const;

  /// Runs `action` while no other batch in this folder runs one. On a file system without locks it
  /// runs all the same, and is told so.
  void exclusively(const std::function<void(bool locked)>& action) const;

 private:
  std::filesystem::path folder_;
  std::string program_;
};

/// One line. Bytes that are not UTF-8, as in a file's name, are replaced, and control characters
/// escaped.
std::string json_line(const Json& value);

}  // namespace restitch::cli
