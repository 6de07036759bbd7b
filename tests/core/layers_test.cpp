// The folders of the core form no cycle: they keep the order that docs/architecture.md gives.

#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

/// The quoted words of the paragraph that states the rule.
std::vector<std::string> documented_folders() {
  const std::string page = read_text(source_path("docs/architecture.md"));
  const std::size_t begin = page.find("A folder of the core includes only");
  std::istringstream paragraph(page.substr(begin, page.find("\n\n", begin) - begin));
  std::vector<std::string> folders;
  for (std::string word; std::getline(paragraph, word, '`') && std::getline(paragraph, word, '`');)
    folders.push_back(word);
  return folders;
}

/// What a file includes of the core, relative to core/restitch.
std::vector<std::filesystem::path> core_includes(const std::filesystem::path& file) {
  constexpr std::string_view opening = "#include \"restitch/";
  std::vector<std::filesystem::path> headers;
  std::istringstream text(read_text(file));
  for (std::string line; std::getline(text, line);) {
    if (!line.starts_with(opening)) continue;
    line.erase(0, opening.size());
    headers.emplace_back(line.substr(0, line.find('"')));
  }
  return headers;
}

TEST(Layers, AFolderIncludesOnlyThoseBeforeIt) {
  const std::filesystem::path core = source_path("core/restitch");
  const std::vector<std::string> order = documented_folders();
  std::vector<std::string> present;
  for (const auto& entry : std::filesystem::directory_iterator(core))
    present.push_back(entry.path().filename());
  ASSERT_THAT(present, testing::IsSubsetOf(order));

  const auto place = [&](const std::filesystem::path& relative) {
    return std::ranges::find(order, relative.begin()->string()) - order.begin();
  };
  int includes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(core)) {
    if (!entry.is_regular_file()) continue;
    const std::filesystem::path file = entry.path().lexically_relative(core);
    for (const std::filesystem::path& header : core_includes(entry.path())) {
      EXPECT_LE(place(header), place(file)) << file << " includes " << header;
      EXPECT_TRUE(std::filesystem::exists(core / header)) << file << " needs compat's " << header;
      ++includes;
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
}  // namespace restitch::test
