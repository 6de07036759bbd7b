#include "hw/run/backend.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hw/gpu/cuda.hpp"
#include "hw/gpu/nccl.hpp"
#include "hw/gpu/runner.hpp"

namespace restitch::hw {
namespace {

std::string cuda_version_text(int code) {
  return fmt::format("{}.{}", code / 1000, code % 1000 / 10);
}

/// Why CUDA has no GPU for us, or nothing.
std::string missing_gpu() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "no NVIDIA driver is installed (libcuda.so.1 does not load), so no GPU can be used";
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver is for CUDA {}, and this program needs {}",
                       cuda_version_text(driver), cuda_version_text(CUDART_VERSION));
  }
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    return "the NVIDIA driver finds no GPU (see nvidia-smi and CUDA_VISIBLE_DEVICES)";
  }
  if (status == cudaSuccess) return "";
  return fmt::format("the NVIDIA driver does not start: {}", cudaGetErrorString(status));
}

void require_gpu_and_nccl() {
  std::vector<std::string> missing{missing_gpu()};
  try {
    Nccl::instance();
  } catch (const BackendError& error) {
    missing.emplace_back(error.what());
  }
  std::erase(missing, "");
  if (missing.empty()) return;
  throw BackendError(fmt::format("the gpu back end is unavailable: {}. --backend cpu needs no GPU",
                                 fmt::join(missing, "; and ")));
}

cudaDeviceProp properties_of(int ordinal) {
  cudaDeviceProp properties{};
  require(cudaGetDeviceProperties(&properties, ordinal), "describe a GPU");
  return properties;
}

std::string uuid_of(int ordinal) {
  const cudaUUID_t uuid = properties_of(ordinal).uuid;
  std::string text;
  for (const char byte : uuid.bytes)
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

class GpuBackend final : public Backend {
 public:
  /// Processes that see the same GPUs share them out. That covers one process to a node, one to a
  /// GPU, and a launcher that shows each process only its own.
  explicit GpuBackend(World& world) : world_(world) {
    require_gpu_and_nccl();
    int count = 0;
    require(cudaGetDeviceCount(&count), "count the GPUs");
    std::string mine;
    for (int ordinal = 0; ordinal < count; ++ordinal) mine += uuid_of(ordinal);
    const std::vector<std::string> seen = world.gather(mine, "to share out the GPUs");
    const Index sharers = std::ranges::count(seen, mine);
    if (sharers > count) {
      throw BackendError(fmt::format(
          "{} processes see the same {} GPU(s), and NCCL lets no two share one: start fewer; the "
          "ranks of one process can share a GPU",
          sharers, count));
    }
    const Range share = even_part({0, count}, sharers,
                                  std::count(seen.begin(), seen.begin() + world.process(), mine));
    for (Index ordinal = share.begin; ordinal < share.end; ++ordinal) {
      ordinals_.push_back(static_cast<int>(ordinal));
    }
    require(cudaSetDevice(ordinals_.front()), "select a GPU");
  }

  [[nodiscard]] std::string hardware() const override {
    const cudaDeviceProp first = properties_of(ordinals_.front());
    return fmt::format("{}, NCCL {}", static_cast<const char*>(first.name),
                       Nccl::instance().version);
  }
  [[nodiscard]] int devices() const override { return static_cast<int>(ordinals_.size()); }

  [[nodiscard]] MemoryPool memory(int index) const override {
    require(cudaSetDevice(ordinals_[index]), "select a GPU");
    std::size_t free = 0;
    std::size_t total = 0;
    require(cudaMemGetInfo(&free, &total), "give a GPU's free memory");
    // For NCCL's buffers and the lists of tasks.
    const std::size_t reserve = std::min({std::size_t{2} << 30, total / 8, free});
    return {"GPU " + uuid_of(ordinals_[index]), static_cast<Index>(free - reserve)};
  }

  /// A group costs about 10 us, in which a 400 Gb/s NIC moves 500 kB.
  [[nodiscard]] Index slice_bytes() const override { return Index{4} << 20; }
  [[nodiscard]] bool has_nccl() const override { return true; }
  std::unique_ptr<Runner> load(std::shared_ptr<const Programs> programs) override {
    return make_gpu_runner(world_, programs, ordinals_);
  }

 private:
  World& world_;
  std::vector<int> ordinals_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(World& world) {
  return std::make_unique<GpuBackend>(world);
}

}  // namespace restitch::hw
