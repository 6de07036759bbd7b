// What the Python runtime calls on a GPU, against the stand-in of tests/gpu_double.
#include <gmock/gmock.h>

#include <future>

#include "python/bindings/gpu_run.hpp"
#include "tests/gpu_double/machine.hpp"

namespace restitch::python {
namespace {

constexpr Index text_bytes = 6;

/// Passes a text from rank 4 over the network to rank 1, and on over NVLink to rank 0.
std::shared_ptr<program::Program> relay_program(Rank rank) {
  auto relay =
      std::make_shared<program::Program>(program::Program{{rank}, {{.elements = text_bytes}}});
  const auto add_step = [&](Lane lane, bool sends, Rank peer) {
    relay->steps.push_back(
        {.lane = lane,
         .messages = {
             {.sends = sends, .rank = rank, .peer = peer, .buffer = 0, .bytes = text_bytes}}});
  };
  if (rank != 0) add_step(Lane::network, rank == 4, rank == 4 ? 1 : 4);
  if (rank != 4) add_step(Lane::nvlink, rank == 1, rank == 1 ? 0 : 1);
  if (rank == 1) relay->steps[1].after[static_cast<int>(Lane::network)] = 0;
  return relay;
}

TEST(LiveRun, RanksWithGapsConnectAndRunAgainOnMovedMemory) {
  test::fake_machine().gpus = 3;
  const GpuRun::Circle everyone{GpuRun::make_id(), {4, 0, 1}};
  const GpuRun::Circle domain{GpuRun::make_id(), {0, 1}};
  const auto texts_of = [&](int device, Rank rank) {
    GpuRun run(device, rank, everyone, rank == 4 ? GpuRun::Circle{"", {4}} : domain);
    std::vector<std::string> texts{"first.", "second"};
    const hw::GpuStream stream = hw::make_stream(false);
    for (std::string& text : texts) {
      if (rank != 4) text.assign(text_bytes, '-');
      run.bind({relay_program(rank), {text.data()}});
      EXPECT_EQ(run.run(std::bit_cast<std::uintptr_t>(stream.get())).size(), rank == 1 ? 2 : 1);
    }
    return texts;
  };
  std::vector<std::future<std::vector<std::string>>> ranks;
  ranks.reserve(everyone.second.size());
  for (const Rank rank : everyone.second)
    ranks.push_back(std::async(std::launch::async, texts_of, static_cast<int>(ranks.size()), rank));
  for (auto& rank : ranks) EXPECT_THAT(rank.get(), testing::ElementsAre("first.", "second"));
}

}  // namespace
}  // namespace restitch::python
