// Against the answers of PyTorch, Etha and a linear program (tests/data).

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/stamps/stamp_map.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

JobPtr job_between(const Json& source, const Json& target, const Json& shape) {
  const Json tensor{{"name", "w"}, {"shape", shape}, {"dtype", "int8"}};
  return job_of(Json{{"redistribute",
                      {{"source", source}, {"target", target}, {"tensors", Json::array({tensor})}}}}
                    .dump());
}

/// The global coordinates of each element of a buffer, from runs of indices per dim.
std::vector<Coordinates> buffer_of_runs(const Json& runs) {
  std::vector<Coordinates> elements{{}};
  for (const Json& dim : runs) {
    std::vector<Coordinates> longer;
    for (const Coordinates& head : elements) {
      for (const Json& run : dim) {
        for (Index i = run[0]; i < run[1].get<Index>(); ++i) longer.emplace_back(head).push_back(i);
      }
    }
    elements = std::move(longer);
  }
  return elements;
}

std::vector<Coordinates> buffer_of_tiles(const Shard& shard) {
  std::vector<Coordinates> elements(shard.buffer_elements);
  for (const Tile& tile : shard.tiles) {
    for (Index i = 0; i < volume(tile.box); ++i) {
      Coordinates at = unravel(i, extents(tile.box));
      Index address = tile.offset;
      for (std::size_t d = 0; d < at.size(); ++d) {
        address += at[d] * tile.strides[d];
        at[d] += tile.box[d].begin;
      }
      elements.at(address) = at;
    }
  }
  return elements;
}

TEST(Reference, LayoutsAreDTensors) {
  const std::vector<Json> lines = json_lines("dtensor_layouts.jsonl");
  ASSERT_EQ(lines.size(), 300U);
  for (const Json& line : lines) {
    SCOPED_TRACE(line.dump());
    const JobPtr job = job_between(
        {{"mesh", line["mesh"]}, {"ranks", line["ranks"]}, {"placements", line["placements"]}},
        {{"mesh", {1}}, {"placements", {"R"}}}, line["shape"]);
    const Layout& layout = *job->workload().tensors[0].source.layout;
    for (Index position = 0; position < std::ssize(line["ranks"]); ++position) {
      const Rank rank = line["ranks"][position];
      const Json& wanted = line["shards"][std::to_string(rank)];
      const Shard& shard = *layout.shard_of(rank);
      if (volume(layout.shape()) <= 2000) {
        EXPECT_EQ(buffer_of_tiles(shard), buffer_of_runs(wanted));
      }
      if (shard.tiles.empty()) {
        EXPECT_TRUE(std::ranges::any_of(wanted, &Json::empty));
        continue;
      }
      Json runs = Json::array();
      for (const std::vector<Range>& dim : mesh_runs(layout.shape(), *layout.mesh(), position)) {
        runs.push_back(Json::array());
        for (const Range run : dim) runs.back().push_back({run.begin, run.end});
      }
      EXPECT_EQ(runs, wanted);
    }
  }
}

TEST(Reference, StampMapsAreEthas) {
  const std::vector<Json> lines = json_lines("etha_maps.jsonl");
  ASSERT_EQ(lines.size(), 46U);
  const auto cell_json = [](const LocalCell& cell) { return Json::array({cell.rank, cell.at}); };
  for (const Json& line : lines) {
    SCOPED_TRACE(line["name"].dump());
    const JobPtr job =
        job_between(line["source"], line["target"], Shape(line["source_slicers"].size(), 2880));
    const StampMap map = make_stamp_map(job->workload().tensors[0]);
    EXPECT_EQ(Json(map.source_slicers), line["source_slicers"]);
    EXPECT_EQ(Json(map.target_slicers), line["target_slicers"]);
    Json routes = Json::array();
    for (const Route& route : map.routes) {
      routes.push_back({{"from", cell_json(route.from)}, {"to", Json::array()}});
      for (const LocalCell& to : route.to) routes.back()["to"].push_back(cell_json(to));
    }
    EXPECT_EQ(routes, line["routes"]);
  }
}

TEST(Reference, FloorsAndNeededBytesMatchTheLinearProgram) {
  const std::vector<Json> lines = json_lines("floors.jsonl");
  ASSERT_EQ(lines.size(), 50U);
  for (const Json& line : lines) {
    const JobPtr job = job_of(line["scenario"].dump());
    EXPECT_NEAR(job->floor.seconds / line["floor_s"].get<double>(), 1, 1e-6) << job->scenario.name;
    EXPECT_EQ(job->demand.needed_bytes(), line["needed_bytes"].get<Index>()) << job->scenario.name;
  }
}

TEST(StampMap, CutsAnUnevenTensorAtItsRealBoundaries) {
  // 6 elements from 4 ranks (2, 2, 2, 0) to 2 (3, 3): rank 1's elements go to both targets.
  const JobPtr job = job_between({{"mesh", {4}}, {"placements", {"S(0)"}}},
                                 {{"mesh", {2}}, {"placements", {"S(0)"}}}, {6});
  const StampMap map = make_stamp_map(job->workload().tensors[0]);
  EXPECT_FALSE(map.uniform);
  EXPECT_THAT(map.cuts[0], testing::ElementsAre(0, 2, 3, 4, 6));
  ASSERT_EQ(map.routes.size(), 4U);
  EXPECT_EQ(map.routes[1].to, (std::vector<LocalCell>{{4, {1}}}));
  EXPECT_EQ(map.routes[2].from, (LocalCell{1, {1}}));
  EXPECT_EQ(map.routes[2].to, (std::vector<LocalCell>{{5, {0}}}));
}

TEST(StampMap, StampsAreExactPast64Bits) {
  const StampMap map{.base = 1000};
  EXPECT_EQ(map.stamp({65535, {1, 2, 3, 4, 5, 6, 7, 999}}), "65535001002003004005006007999");
}

}  // namespace
}  // namespace restitch::test
