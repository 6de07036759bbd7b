#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

/// Rows 0-1 are on rank 0 and rows 2-3 on rank 1; rank 2 wants columns 0-2, and rank 3 the rest.
constexpr std::string_view rows_to_columns = R"(
cluster: {preset: ideal, gpus_per_node: 2, nic: {bandwidth: 1 MB/s}}
redistribute:
  source: {mesh: [2], placements: [Shard(0)]}
  target: {mesh: [2], placements: [Shard(1)]}
  tensors: [{name: 'w"', shape: [4, 6], dtype: float32}]
options: {strategy: direct}
)";

class Exports : public testing::Test {
 protected:
  Json written_by(std::vector<std::string> words) {
    words.push_back(output);
    const Outcome outcome = restitch(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(read_text(output, limits::plan_file_bytes));
  }

  TempFolder folder;
  std::string file = folder.write("s.yaml", rows_to_columns);
  std::string output = folder.path("out.json");
};

std::map<std::string, std::vector<Json>> slices_by_track(const Json& trace) {
  std::map<int, std::string> names;
  std::map<std::string, std::vector<Json>> tracks;
  for (const Json& event : trace.at("traceEvents")) {
    if (event["name"] == "thread_name") names[event["tid"]] = event["args"]["name"];
    if (event["ph"] == "X") tracks[names.at(event["tid"])].push_back(event);
  }
  return tracks;
}

std::vector<Json> exported_operations(const Json& program) {
  std::vector<Json> all;
  for (const Json& step : program.at("steps"))
    all.insert(all.end(), step["operations"].begin(), step["operations"].end());
  return all;
}

TEST_F(Exports, PerfettoHasATrackForEachRankAndLink) {
  auto tracks = slices_by_track(written_by({"run", file, "--trace"}));
  // Each NIC carries two rows of six floats: 48 bytes, in 48 us.
  for (const char* link : {"NIC 0 of node 0, outbound", "NIC 1 of node 1, inbound"}) {
    Index bytes = 0;
    for (const Json& slice : tracks[link]) bytes += slice["args"]["bytes"].get<Index>();
    EXPECT_EQ(bytes, 48) << link;
  }
  const Json& step = tracks.at("rank 3 network").front();
  EXPECT_EQ(step["name"], "receive");
  EXPECT_EQ(step["args"]["from"], "0-1");
  EXPECT_NEAR(step["dur"].get<double>(), 48, 0.002);
  EXPECT_EQ(restitch({"verify", output}).status, 0);
  EXPECT_FALSE(written_by({"run", file, "--no-perfetto", "--trace"}).contains("traceEvents"));
}

TEST_F(Exports, SlicesOfATrackNeverOverlap) {
  const std::vector<std::vector<std::string>> commands{
      {"run", "uneven", "--trace"},
      {"run", "collectives/all-reduce", "--strategy", "nccl", "--trace"},
      {"run", "walkthrough", "--strategy", "gather-broadcast", "--trace"},
      {"validate", file, "--backend", "cpu", "--trace"}};
  for (const auto& command : commands) {
    const auto tracks = slices_by_track(written_by(command));
    EXPECT_GT(tracks.size(), 4);
    for (const auto& [name, slices] : tracks) {
      double free = 0;
      for (const Json& slice : slices) {
        EXPECT_GE(slice["ts"].get<double>(), free - 1e-6) << command[1] << ": " << name;
        free = slice["ts"].get<double>() + slice["dur"].get<double>();
      }
    }
  }
}

TEST_F(Exports, BothEndsOfAMessageNameTheSameBuffersAndOffsets) {
  const Json ranks = written_by({"export", file, "-o"}).at("ranks");
  EXPECT_EQ(ranks[3]["buffers"], Json::parse(R"(
      [{"space": "target", "buffer": "w\"", "copies": 1, "dtype": "float32", "elements": 12}])"));
  const auto find = [&](int rank, const char* key, const Json& value) {
    for (const Json& operation : exported_operations(ranks[rank])) {
      if (operation.flatten().value(key, Json()) == value) return operation;
    }
    return Json();
  };
  // Rank 1 packs columns 3-5 of its two rows, and they land in rows 2-3 of rank 3.
  const Json pack = find(1, "/from/offset", 3);
  EXPECT_EQ(pack["from"], Json::parse(R"({"rank": 1, "space": "source", "buffer": "w\"", "copy": 0,
      "dtype": "float32", "offset": 3, "shape": [2, 3], "strides": [6, 1]})"));
  const Json send = find(1, "/peer", 3);
  EXPECT_EQ(send["from"]["offset"], pack["to"]["offset"]);
  EXPECT_EQ(send["to"], Json::parse(R"({"rank": 3, "space": "target", "buffer": "w\"", "copy": 0,
      "dtype": "float32", "offset": 6, "shape": [6], "strides": [1]})"));
  const Json receive = find(3, "/peer", 1);
  for (const char* key : {"id", "from", "to"}) EXPECT_EQ(receive[key], send[key]);
}

TEST_F(Exports, OneRankIsItsPartOfTheWholeWithTheSameDigest) {
  const Json whole = written_by({"export", file, "-o"});
  const Json one = written_by({"export", file, "--rank", "2", "-o"});
  EXPECT_EQ(one["ranks"], Json::array({whole["ranks"][2]}));
  EXPECT_EQ(one.at("digest"), whole.at("digest"));
  EXPECT_EQ(one["world_size"], 4);
  EXPECT_NE(written_by({"export", file, "--strategy", "gather-broadcast", "-o"})["digest"],
            whole["digest"]);
  for (const char* bad : {"4", "-1", "1.5", "99999999999"}) {
    const Outcome outcome = restitch({"export", file, std::string("--rank=") + bad, "-o", output});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(bad));
  }
}

TEST_F(Exports, QuantisingIsListedApartFromWhatTravels) {
  file = folder.write("model.yaml", R"(
weight_sync:
  model: {model_type: llama, hidden_size: 128, intermediate_size: 256, num_hidden_layers: 1,
          num_attention_heads: 1, num_key_value_heads: 1, vocab_size: 9}
  source: {framework: megatron, gpus: 1}
  target: {framework: vllm, gpus: 1, dtype: float8_e4m3fn})");
  const Json engine = written_by({"export", file, "--rank", "1", "-o"})["ranks"][0];
  for (const Json& buffer : engine["buffers"]) EXPECT_EQ(buffer["dtype"], "bfloat16");
  for (const Json& operation : exported_operations(engine))
    EXPECT_NE(operation["kind"], "quantize");
  Index elements = 0;
  for (const Json& task : engine["steps"].back().at("quantize")) {
    const auto dtype_of = [&](const char* key) {
      return engine[task[key][0].get<std::string>()][task[key][1].get<int>()]["dtype"];
    };
    EXPECT_EQ(dtype_of("values"), "bfloat16");
    EXPECT_EQ(dtype_of("codes"), "float8_e4m3fn");
    EXPECT_EQ(dtype_of("scales"), "float32");
    elements += task["shape"][0].get<Index>() * task["shape"][1].get<Index>();
  }
  EXPECT_EQ(elements, 4 * 128 * 128 + 3 * 128 * 256);
}

TEST_F(Exports, WhatCannotBeExportedLeavesTheOldFile) {
  const std::string old = folder.write("old.json", "old");
  const Outcome library =
      restitch({"export", "collectives/all-reduce", "--strategy", "nccl", "-o", old});
  EXPECT_EQ(library.status, 2);
  EXPECT_THAT(library.err, HasSubstr("no steps to export"));
  EXPECT_EQ(read_text(old), "old");
}

TEST_F(Exports, NoCommandReplacesItsOwnInput) {
  const std::string before = read_text(file);
  const std::string link = file + ".link";
  std::filesystem::create_symlink(file, link);
  for (const std::string command : {"export", "plan", "calibrate", "run"}) {
    for (const std::string& name : {file, link}) {
      const Outcome outcome = restitch({command, file, command == "run" ? "--trace" : "-o", name});
      EXPECT_EQ(outcome.status, 2) << command;
      EXPECT_THAT(outcome.err, HasSubstr("replace its own input")) << command;
      ASSERT_EQ(read_text(file), before) << command;
    }
  }
}

TEST_F(Exports, ExamplesAndPresetsPrintAsFilesThatRun) {
  EXPECT_THAT(restitch({"example"}).out, HasSubstr("presets/gb200-nvl72"));
  EXPECT_EQ(restitch({"example", "Walkthrough"}).out,
            read_text(source_path("scenarios/walkthrough.yaml")));
  EXPECT_THAT(restitch({"example", "walkthru"}).err, HasSubstr("did you mean 'walkthrough'?"));
  const std::string site = folder.write("site.yaml", restitch({"example", "a100"}).out);
  EXPECT_EQ(restitch({"run", file, "--json", "--set", "cluster={from: " + site + "}"}).json(),
            restitch({"run", file, "--json", "--set", "cluster={preset: a100}"}).json());
}

}  // namespace
}  // namespace restitch::test
