#include "cli/batch/store.hpp"

#include <fmt/core.h>
#include <sys/file.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/family/config.hpp"
#include "restitch/pause/stack.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::cli {
namespace {

std::size_t hash_of_content(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  std::string block(65536, '\0');
  std::size_t hash = 0;
  while (in.read(block.data(), std::ssize(block)) || in.gcount() > 0)
    hash = hash * 31 + std::hash<std::string_view>{}({block.data(), block.data() + in.gcount()});
  return hash;
}

/// Two builds of one version may plan differently, so the program's own bytes count.
std::string program_identity() {
  return fmt::format("{} {}", RESTITCH_VERSION, hash_of_content("/proc/self/exe"));
}

/// Of a layout file, or a folder of them. They are large and many points share them, so each is
/// read again only when its size or time has changed.
std::string layout_identity(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  static std::map<std::tuple<fs::path, std::uintmax_t, fs::file_time_type>, std::size_t> hashes;
  std::error_code error;
  std::set<fs::path> files{path};
  for (const fs::path& file : fs::directory_iterator(path, error)) {
    if (to_lower(file.extension().string()) == ".json") files.insert(file);
  }
  std::string text;
  for (const fs::path& file : files) {
    if (!fs::is_regular_file(file, error)) continue;
    note_input(file);
    const auto [known, added] =
        hashes.try_emplace({file, fs::file_size(file, error), fs::last_write_time(file, error)});
    if (added) known->second = hash_of_content(file);
    text += fmt::format("{} {}\n", file.filename().string(), known->second);
  }
  return text;
}

/// The point, and what the files that it names contribute. Unlike reading the whole scenario, this
/// is cheap enough for every shard to do for every point. It must reach every file that a worker
/// reads, for only so does the main process know them as its inputs.
std::string point_identity(const Source& source, Index point) {
  if (!source.sweep) return source.error;
  std::string text = to_json_text(source.sweep->values(point));
  try {
    const Node document = source.sweep->document(point);
    const std::filesystem::path folder = source.file.parent_path();
    text += to_json_text(document);
    if (const Node* cluster = document.find("cluster");
        cluster && (cluster->find("from") || cluster->find("pools")))
      text += to_json_text(write_cluster(read_cluster(*cluster, folder)));
    const Node* sync = document.find("weight_sync");
    if (sync == nullptr) return text;
    if (const Node* stack = sync->find("stack"))
      text += to_json_text(write_stack(read_stack(*stack, folder)));
    for (const Node& side : sync->children) {
      if (const Node* layout = side.kind == Node::Kind::map ? side.find("layout") : nullptr)
        text += layout_identity(folder / layout->text());
    }
    if (Node section = *sync; section.find("model") != nullptr) {
      family::read_checkpoint(section, folder);
      text += to_json_text(section);
    }
  } catch (const InputError& error) {
    text += error.what();
  }
  return text;
}

std::string key_of(const std::string& identity) {
  return to_string(boost::uuids::name_generator_sha1(boost::uuids::ns::url())(identity));
}

}  // namespace

Store::Store(const std::filesystem::path& output)
    : folder_(output / ".points"), program_(program_identity()) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) {
    throw InputError(fmt::format("{}: cannot make this the output folder: {}", output.string(),
                                 error.message()));
  }
}

std::string Store::key(const Source& source, Index point) const {
  // Relative to the store, so that a project moves with its results.
  std::error_code error;
  const auto file =
      std::filesystem::proximate(std::filesystem::absolute(source.file), folder_, error);
  return key_of(fmt::format("{}\n{}\n{}\n{}", program_, file.string(), source.file.stem().string(),
                            point_identity(source, point)));
}

std::optional<Json> Store::find(const std::string& key) const {
  Json result = Json::parse(std::ifstream(folder_ / (key + ".json")), nullptr, false);
  if (!result.is_object() || !result.contains("point")) return std::nullopt;
  return result;
}

void Store::save(const std::string& key, const Json& result) const {
  write_atomically(folder_ / (key + ".json"), json_line(result) + '\n');
}

std::string Store::adopt(const Json& result) const {
  std::string key = key_of(json_line(result));
  save(key, result);
  return key;
}

void Store::exclusively(const std::function<void(bool)>& action) const {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> lock(
      std::fopen((folder_ / "lock").c_str(), "a"), close);
  action(lock && flock(fileno(lock.get()), LOCK_EX) == 0);
}

std::string json_line(const Json& value) {
  return printable(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace restitch::cli
