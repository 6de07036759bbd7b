// Logs as people paste them, and descriptions of a node.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "restitch/calibrate/names.hpp"
#include "restitch/scenario/sections.hpp"
#include "tests/support/harness.hpp"

namespace restitch {
namespace {

using testing::HasSubstr;

class CalibrateInputs : public testing::Test {
 protected:
  test::Outcome attempt(const std::string& file, const std::vector<std::string>& keys = {}) {
    std::vector<std::string> words{"calibrate", file, "-o", folder_.path("out.yaml"), "--json"};
    for (const std::string& key : keys)
      words.push_back(key.starts_with("--") ? key : "--set=cluster." + key);
    return test::restitch(words);
  }

  /// "preset op ranks/nodes" of the only run, or the error.
  std::string read_as(const std::string& file, const std::vector<std::string>& keys = {}) {
    const test::Outcome outcome = attempt(file, keys);
    if (outcome.status != 0) return outcome.err;
    const Json run = outcome.json().at("runs").at(0);
    return fmt::format("{} {} {}/{}", outcome.json().at("preset").get<std::string>(),
                       run.at("op").get<std::string>(), run.at("ranks").get<int>(),
                       run.at("nodes").get<int>());
  }

  Cluster cluster_of(const std::string& file, const std::vector<std::string>& keys = {}) {
    const test::Outcome outcome = attempt(file, keys);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return read_cluster(parse_document("from: out.yaml", "test"), folder_.path());
  }

  std::string file(std::string_view text, const std::string& name = "log") {
    return folder_.write(name, text);
  }

  /// One row at 200 GB/s.
  static std::string row(std::string_view redop_and_root, double bus_factor) {
    return fmt::format("1000000000 1 float {} 5000.0 200.00 {:.2f} 0\n", redop_and_root,
                       200 * bus_factor);
  }

  static std::string device(int rank, int per_node, std::string_view gpu = "NVIDIA H100") {
    return fmt::format("#  Rank {} Group 0 Pid 1 on n{} device {} [0x1] {}\n", rank,
                       rank / per_node, rank % per_node, gpu);
  }

  test::TempFolder folder_;
};

TEST_F(CalibrateInputs, ReadsPerIterationColumnsAndTheirWrongValues) {
  const std::string log = test::source_path("tests/data/per-iteration-columns.log");
  EXPECT_EQ(read_as(log), "h100 all_reduce 8/1");
  EXPECT_EQ(attempt(log).json().at("runs").at(0).at("rows"), 14);
  const std::string half = "23.90 43.87 76.76 {} 23.43 25.10 24.86 1.30 ";
  EXPECT_THAT(read_as(file("8 2 float sum -1 " + fmt::format(fmt::runtime(half + half), 0, 7))),
              HasSubstr("wrong values"));
}

TEST_F(CalibrateInputs, ReadsTheJsonOutput) {
  const std::string path = test::source_path("tests/data/nccl-tests-output.json");
  EXPECT_EQ(read_as(path), "gb300-nvl72 all_reduce 4/1");
  EXPECT_NEAR(attempt(path).json().at("runs").at(0).at("largest_error_after"), 0, 0.02);

  Json document = Json::parse(read_text(path));
  document["config"]["ngpus"] = 4;
  document["config"]["devices"] = Json::array({document["config"]["devices"][0]});
  EXPECT_EQ(read_as(file(document.dump())), "gb300-nvl72 all_reduce 4/1");
  document["results"][1]["in_place"]["nwrong"] = 3;
  EXPECT_THAT(read_as(file(document.dump())), HasSubstr("wrong values"));
  EXPECT_EQ(attempt(file(document.dump().substr(0, 400))).status, 2);
}

TEST_F(CalibrateInputs, ReadsColoursAndLostMarks) {
  const std::string log =
      "\x1b[32mCollective test starting: all_gather_perf\x1b[0m\n"
      "Rank 0 Group 0 Pid 1 on a device 0 [0x1] NVIDIA H20\x1b[K\n"
      "Rank 1 Group 0 Pid 1 on a device 1 [0x2] NVIDIA H20^[[0m\n"
      "size count type redop root time algbw busbw #wrong\n"
      "\x1b[1m1000000000\x1b[0m 1 float none -1 [1;33m5000.0[0m 200.00 100.00 0\n";
  EXPECT_EQ(read_as(file(log)), "h20 all_gather 2/1");
  EXPECT_THAT(read_as(file(log + "Out of bounds values : 2 FAILED")), HasSubstr("wrong values"));
}

TEST_F(CalibrateInputs, CompletesAShortenedListOfDevices) {
  const std::string start = device(0, 4) + device(1, 4);
  const std::string rows = row("sum -1", 2 * 15.0 / 16);
  EXPECT_EQ(read_as(file(start + "...\n" + device(15, 4) + rows)), "h100 all_reduce 16/4");
  EXPECT_EQ(read_as(file(start + device(15, 4) + rows)), "h100 all_reduce 16/4");
  // Without its end, the list does not say that a node has four.
  EXPECT_EQ(read_as(file(start + "# ...\n" + rows)), "h100 all_reduce 16/2");
  EXPECT_EQ(read_as(file(start + "...\n" + rows), {"gpus_per_node=4"}), "h100 all_reduce 16/4");
  // The rows show a cut that the list does not, and the other way round.
  EXPECT_EQ(read_as(file(start + rows)), "h100 all_reduce 16/2");
  EXPECT_EQ(read_as(file(start + "...\n" + row("none -1", 0.5)), {"--op=all_gather"}),
            "h100 all_gather 2/1");
  EXPECT_THAT(read_as(file(start + "...\n" + row("none 0", 1)), {"--op=broadcast"}),
              HasSubstr("cluster.nodes=N"));
  EXPECT_THAT(read_as(file(rows), {"preset=h100", "nodes=1"}), HasSubstr("of 16 ranks"));
}

TEST_F(CalibrateInputs, InfersTheCollectiveOnlyWhereOneFits) {
  const std::string devices = device(0, 4) + device(1, 4) + device(2, 4) + device(3, 4);
  EXPECT_EQ(read_as(file(devices + row("sum -1", 1.5))), "h100 all_reduce 4/1");
  EXPECT_EQ(read_as(file(devices + row("sum -1", 0.75))), "h100 reduce_scatter 4/1");
  EXPECT_EQ(read_as(file(devices + row("sum -1", 1))), "h100 send_recv 4/1");
  EXPECT_EQ(read_as(file(devices + row("none 0", 1))), "h100 broadcast 4/1");
  EXPECT_EQ(read_as(file(devices + row("sum 0", 1))), "h100 reduce 4/1");
  const std::string either = devices + row("none -1", 0.75);
  EXPECT_THAT(read_as(file(either)), HasSubstr("fit all_gather and all_to_all"));
  EXPECT_EQ(read_as(file(either, "a2a_1n.log")), "h100 all_to_all 4/1");
  EXPECT_EQ(read_as(file(either, "a2a_1n.log"), {"--op=all_gather"}), "h100 all_gather 4/1");
  EXPECT_THAT(read_as(file(device(0, 2) + device(1, 2) + row("sum -1", 1))),
              HasSubstr("fit all_reduce and send_recv"));
}

TEST(CalibrateNames, TellTheCollectiveAndTheGpu) {
  EXPECT_EQ(op_in_file_name("gather/Reduce-Scatter_2n.log:3"), CollectiveOp::reduce_scatter);
  EXPECT_EQ(op_in_file_name("all_to_all.txt:1"), CollectiveOp::all_to_all);
  EXPECT_EQ(op_in_file_name("allreduce16.log:1"), CollectiveOp::all_reduce);
  EXPECT_EQ(op_in_file_name("ar_and_ag.log:1"), std::nullopt);
  EXPECT_EQ(op_in_file_name("march.log:1"), std::nullopt);
  for (const auto& [gpu, preset] :
       std::vector<std::pair<const char*, const char*>>{{"NVIDIA H20-3e", "h20"},
                                                        {"NVIDIA H200", "h200"},
                                                        {"NVIDIA GB200", "gb200-nvl72"},
                                                        {"NVIDIA B300 SXM6 AC", "b300"},
                                                        {"AMD Instinct MI300X", "mi300x"},
                                                        {"NVIDIA RTX A1000", ""}}) {
    EXPECT_EQ(preset_of_gpu(gpu), preset);
  }
}

TEST_F(CalibrateInputs, AsksForThePresetOfAnUnknownGpu) {
  const std::string log =
      file(device(0, 2, "NVIDIA L40S") + device(1, 2, "NVIDIA L40S") + row("none 0", 1));
  EXPECT_EQ(attempt(log).status, 2);
  EXPECT_THAT(read_as(log), HasSubstr("'NVIDIA L40S'; give the nearest with --set cluster.preset"));
  EXPECT_EQ(read_as(log, {"preset=a100"}), "a100 broadcast 2/1");
}

TEST_F(CalibrateInputs, OpensPublicLogs) {
  const auto folder = test::shared_path("samples/current");
  if (!folder) GTEST_SKIP() << "the shared folder is absent";
  const auto read = [&](const std::string& name, const std::vector<std::string>& keys = {}) {
    return read_as(*folder / (name + ".log"), keys);
  };
  EXPECT_EQ(read("oci_gb300_a2a_32n"), "gb300-nvl72 all_to_all 128/32");
  EXPECT_EQ(read("oke_0"), "a100 all_reduce 16/2");
  EXPECT_EQ(read("dranet_b200_2x8_ag"), "b200 all_gather 16/2");
  EXPECT_EQ(read("oci_mi355x_ar_1n"), "mi355x all_reduce 8/1");
  EXPECT_EQ(read("oke_1", {"preset=mi300x"}), "mi300x all_reduce 16/2");
  EXPECT_EQ(read("oci_gb200_ar_48n", {"preset=gb200-nvl72"}), "gb200-nvl72 all_reduce 192/48");
  EXPECT_EQ(read("oci_gb200_a2a_48n", {"preset=gb200-nvl72", "nodes=48"}),
            "gb200-nvl72 all_to_all 192/48");
  EXPECT_THAT(read("oci_gb200_ar_1n"), HasSubstr("cluster.preset"));
  EXPECT_THAT(read("dranet_b200_1"), HasSubstr("no usable rows"));
}

TEST_F(CalibrateInputs, TakesANodeFromTheMatrixOfNvidiaSmi) {
  const std::string matrix =
      "\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tmlx5_0\tmlx5_1\tmlx5_2\tCPU Affinity\x1b[0m\n"
      "GPU0\t X \tNV6\tNV6\tNV6\tPIX\tSYS\tNODE\t0-7\n"
      "GPU1\tNV6\t X \tNV6\tNV6\tPXB\tSYS\tNODE\t0-7\n"
      "GPU2\tNV6\tNV6\t X \tNV6\tSYS\tPXB\tSYS\t8-15\n";
  const std::string whole =
      file(matrix + "GPU3\tNV6\tNV6\tNV6\t X \tSYS\tPXB\tSYS\t8-15\n", "topo");
  const Cluster cluster = cluster_of(whole, {"preset=h100"});
  EXPECT_EQ(cluster.gpus_per_node, 4);
  EXPECT_EQ(cluster.nics_per_node, 2);
  // Six links of 25 GB/s to each of three peers.
  EXPECT_EQ(cluster.nvlink.bandwidth, 450e9);
  EXPECT_NEAR(cluster.nvlink.pair_rate, 150e9 * cluster.nvlink.efficiency, 1e6);
  EXPECT_FALSE(cluster.in_switch_reduction);
  EXPECT_EQ(cluster_of(whole, {"nic.per_node=4"}).nics_per_node, 4);
  EXPECT_THAT(attempt(whole).out, HasSubstr("Nothing names the GPU"));
  EXPECT_THAT(attempt(file(matrix)).err, HasSubstr("the row of GPU3 is missing"));
}

TEST_F(CalibrateInputs, TakesANodeFromTheXmlOfNccl) {
  const std::string gpu =
      R"(<pci class="0x030200" device="0x2330" link_speed="16.0 GT/s PCIe" link_width="16">
           <gpu sm="90"><nvlink count="5" tclass="0x068000"/><nvlink count="3" tclass="0x068000"/></gpu>
         </pci>)";
  const std::string xml = fmt::format(R"(<system version="1"><cpu>
      <pci class="0x060400">{0}{0}<pci class="0x020700"><nic><net speed="200000"/></nic></pci></pci>
      <pci class="0x020000"><nic><net speed="400000"/></nic></pci></cpu></system>)",
                                      gpu);
  const std::string path = file(xml, "topo.xml");
  const Cluster cluster = cluster_of(path);
  EXPECT_EQ(cluster.preset, "h100");
  EXPECT_EQ(cluster.gpus_per_node, 2);
  EXPECT_EQ(cluster.nics_per_node, 1);
  EXPECT_EQ(cluster.nic.bandwidth, 25e9);
  EXPECT_EQ(cluster.nvlink.bandwidth, 200e9);
  EXPECT_EQ(cluster.pcie.bandwidth, 32e9);
  EXPECT_THAT(attempt(file(xml.substr(0, 90))).err, HasSubstr("broken XML"));
  EXPECT_THAT(attempt(file("<system/>")).err, HasSubstr("no GPU"));

  // A log of one GPU in each node then leaves the node's shape alone.
  const std::string log = file(device(0, 1) + device(1, 1) + row("none 0", 1));
  const Json both =
      test::restitch({"calibrate", path, log, "-o", folder_.path("out.yaml"), "--json"}).json();
  EXPECT_EQ(both.at("gpus_per_node"), 2);
  EXPECT_EQ(both.at("runs").at(0).at("nodes"), 2);
}

TEST_F(CalibrateInputs, TakesNodesFromPublicTopologies) {
  const auto folder = test::shared_path("samples/topology");
  if (!folder) GTEST_SKIP() << "the shared folder is absent";
  for (const char* name : {"a4_b200_topo_m.txt", "ndv4-topo.xml", "ndv5-topo.xml"}) {
    const Cluster cluster = cluster_of(*folder / name, {"preset=gb200-nvl72"});
    EXPECT_EQ(cluster.gpus_per_node, 8) << name;
    EXPECT_EQ(cluster.nics_per_node, 8) << name;
    EXPECT_EQ(cluster.nvlink.bandwidth, 900e9) << name;
  }
  const Cluster small = cluster_of(*folder / "ncv4-topo.xml");
  EXPECT_EQ(small.preset, "a100");
  EXPECT_EQ(small.gpus_per_node, 4);
  EXPECT_EQ(small.nics_per_node, 1);
  EXPECT_EQ(small.nic.bandwidth, 12.5e9);
}

}  // namespace
}  // namespace restitch
