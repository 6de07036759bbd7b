#include "cli/batch/store.hpp"

#include <fmt/core.h>
#include <sys/file.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "restitch/model/model.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::cli {
namespace {

/// Two builds of one version may plan differently, so the program's own bytes count.
std::string program_identity() {
  std::ifstream in("/proc/self/exe", std::ios::binary);
  std::string block(65536, '\0');
  std::size_t hash = 0;
  while (in.read(block.data(), std::ssize(block)) || in.gcount() > 0)
    hash = hash * 31 + std::hash<std::string>{}(block);
  return fmt::format("{} {}", RESTITCH_VERSION, hash);
}

/// The point, and what the files that it names contribute. Unlike reading the whole scenario, this
/// is cheap enough for every shard to do for every point.
std::string point_identity(const Source& source, Index point) {
  if (!source.sweep) return source.error;
  std::string text = to_json_text(source.sweep->values(point));
  try {
    const Node document = source.sweep->document(point);
    const std::filesystem::path folder = source.file.parent_path();
    text += to_json_text(document);
    if (const Node* cluster = document.find("cluster"); cluster && cluster->find("from"))
      text += to_json_text(write_cluster(read_cluster(*cluster, folder)));
    if (const Node* sync = document.find("weight_sync"))
      text += to_json_text(model::inline_model(sync->at("model"), folder));
  } catch (const InputError& error) {
    text += error.what();
  }
  return text;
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
  const boost::uuids::name_generator_sha1 digest(boost::uuids::ns::url());
  return to_string(digest(fmt::format("{}\n{}\n{}\n{}", program_, file.string(),
                                      source.file.stem().string(), point_identity(source, point))));
}

std::optional<Json> Store::find(const std::string& key) const {
  Json result = Json::parse(std::ifstream(folder_ / (key + ".json")), nullptr, false);
  if (!result.is_object() || !result.contains("point")) return std::nullopt;
  return result;
}

void Store::save(const std::string& key, const Json& result) const {
  write_atomically(folder_ / (key + ".json"), json_line(result) + '\n');
}

void Store::exclusively(const std::function<void(bool)>& action) const {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> lock(
      std::fopen((folder_ / "lock").c_str(), "a"), close);
  action(lock && flock(fileno(lock.get()), LOCK_EX) == 0);
}

std::string json_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace restitch::cli
