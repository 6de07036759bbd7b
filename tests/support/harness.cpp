#include "tests/support/harness.hpp"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace restitch::test {
namespace {

std::string raw_content(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

}  // namespace

std::filesystem::path source_path(const std::string& relative) {
  return std::filesystem::path(RESTITCH_SOURCE_DIR) / relative;
}

std::optional<std::filesystem::path> shared_path(const std::string& relative) {
  const std::filesystem::path path = source_path("../shared") / relative;
  return std::filesystem::exists(path) ? std::optional(path) : std::nullopt;
}

std::vector<Json> json_lines(const std::string& name) {
  std::ifstream in(source_path("tests/data/" + name));
  if (!in) throw std::runtime_error("cannot read " + name);
  std::vector<Json> lines;
  for (std::string line; std::getline(in, line);) lines.push_back(Json::parse(line));
  return lines;
}

JobPtr job_of(std::string_view yaml, const std::vector<std::string>& settings) {
  Node document = parse_document(yaml, "test.yaml");
  for (const std::string& setting : settings) apply_setting(document, setting);
  return make_job(read_scenario(std::move(document), "test.yaml"));
}

TempFolder::TempFolder() {
  std::string name = (std::filesystem::temp_directory_path() / "restitch-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::path(const std::string& name) const {
  return (name.empty() ? path_ : path_ / name).string();
}

std::string TempFolder::write(const std::string& name, std::string_view content) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path(name);
}

Json Outcome::json() const { return Json::parse(out); }

std::string program(const std::string& name) { return RESTITCH_BIN_DIR "/" + name; }

Outcome execute(const std::vector<std::string>& command) {
  const TempFolder folder;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, folder.path("out").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, folder.path("err").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  std::vector<std::string> words = command;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  // Tests that run in the background inherit ignored signals, which their programs must not.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&child, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return {127, "", "cannot start " + command[0]};
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          raw_content(folder.path("out")), raw_content(folder.path("err"))};
}

Outcome restitch(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), program("restitch"));
  return execute(arguments);
}

}  // namespace restitch::test
