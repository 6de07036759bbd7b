// Keeps a command's outputs from replacing its inputs.

#include <fmt/core.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "restitch/base/error.hpp"
#include "restitch/base/files.hpp"

namespace restitch {
namespace {

enum class Use : std::uint8_t { input, output };

struct FileUses {
  struct Names {
    std::filesystem::path input;
    std::filesystem::path output;
  };

  std::mutex mutex;
  bool protect = false;
  std::map<std::pair<dev_t, ino_t>, Names> files;
};

FileUses& file_uses() {
  static FileUses uses;
  return uses;
}

void note_use(const std::filesystem::path& path, Use use) {
  FileUses& uses = file_uses();
  const std::scoped_lock lock(uses.mutex);
  struct stat file{};
  // What does not exist yet is no input, and writing to a device or pipe replaces nothing.
  if (!uses.protect || stat(path.c_str(), &file) != 0) return;
  if (!S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode)) return;
  FileUses::Names& names = uses.files[{file.st_dev, file.st_ino}];
  (use == Use::input ? names.input : names.output) = path;
  // The names are followed anew, since a removed file's inode may have gone to another.
  refuse_overwriting(names.input, names.output);
}

}  // namespace

void refuse_overwriting(const std::filesystem::path& input, const std::filesystem::path& output) {
  if (std::error_code absent; std::filesystem::equivalent(input, output, absent)) {
    throw InputError(
        fmt::format("{}: the command would replace its own input{}; choose another name",
                    output.string(), input == output ? "" : " " + input.string()));
  }
}

void protect_inputs() {
  const std::scoped_lock lock(file_uses().mutex);
  file_uses().protect = true;
}

void note_input(const std::filesystem::path& path) { note_use(path, Use::input); }

void note_output(const std::filesystem::path& path) { note_use(path, Use::output); }

}  // namespace restitch
