#pragma once

#include <filesystem>
#include <string>

namespace restitch {

/// A file that is being written, and that takes its final name whole or not at all. It has no name
/// until then, so even SIGKILL leaves nothing. Where the file system has no nameless files, as on
/// NFS, it is FINAL.N.part. Everything throws std::system_error.
class Draft {
 public:
  explicit Draft(std::filesystem::path final, bool try_nameless = true);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  /// What to open for writing.
  [[nodiscard]] std::string path() const;
  void commit();

 private:
  template <class Create>
  void take_name(Create create);
  void drop_name();

  std::filesystem::path final_;
  std::string name_;
  int descriptor_ = -1;
};

/// Has the signals that end a process first remove its named drafts and call `last_words`, which
/// must be safe in a handler. A signal that is ignored, as under nohup, stays so.
void remove_drafts_on_signals(void (*last_words)() = nullptr);

}  // namespace restitch
