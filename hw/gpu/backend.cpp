#include "hw/run/backend.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "hw/gpu/cuda.hpp"
#include "hw/gpu/fleet.hpp"
#include "hw/gpu/memory.hpp"
#include "hw/gpu/nccl.hpp"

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

/// Processes with different values of NCCL_HOSTID are on different hosts to NCCL, and so may
/// share a GPU.
std::string host_for_nccl() {
  const char* given = std::getenv("NCCL_HOSTID");
  return given != nullptr ? given : host_name();
}

/// NCCL reads each of these once, so they are set before it loads. docs/nccl.md gives the reasons.
std::vector<Variable> set_nccl_defaults() {
  std::vector<Variable> variables{{"NCCL_P2P_PXN_LEVEL", "0"},
                                  {"NCCL_NCHANNELS_PER_NET_PEER", "2"},
                                  {"NCCL_LAUNCH_ORDER_IMPLICIT", "1"}};
  static std::set<std::string> ours;
  for (Variable& variable : variables) {
    if (const char* given = std::getenv(variable.name.c_str())) {
      variable.from_user = !ours.contains(variable.name) || variable.value != given;
      variable.value = given;
    } else {
      setenv(variable.name.c_str(), variable.value.c_str(), 0);
      ours.insert(variable.name);
    }
  }
  return variables;
}

/// Each GPU has a polling thread of ours and one of NCCL's, and a launcher may have bound them all
/// to one core. The kernel still keeps the process within what its job was given. Returns whether
/// that gained any core.
bool widen_affinity(int gpus) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return false;
  const int before = CPU_COUNT(&cores);
  if (before >= 2 * gpus) return false;
  for (int core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &cores);
  return sched_setaffinity(0, sizeof cores, &cores) == 0 &&
         sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > before;
}

class GpuBackend final : public Backend {
 public:
  /// Processes that see the same GPUs share them out. That covers one process to a node, one to a
  /// GPU, and a launcher that shows each process only its own.
  explicit GpuBackend(World& world) : world_(world), environment_(set_nccl_defaults()) {
    require_gpu_and_nccl();
    int count = 0;
    require(cudaGetDeviceCount(&count), "count the GPUs");
    std::string mine = host_for_nccl();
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
    const std::vector<std::string> hosts = world.gather(host_for_nccl(), "to share out the GPUs");
    for (std::size_t process = 0; process < hosts.size(); ++process) {
      hides_peers_ |= hosts[process] == hosts[world.process()] && seen[process] != mine;
    }
    if (widen_affinity(devices())) {
      notes_.emplace_back("the process was bound to too few cores for its GPUs, and was unbound");
    }
    if (!Nccl::instance().orders_launches()) {
      notes_.emplace_back(
          "the network and nvlink lanes take turns, which the prediction does not count: to "
          "overlap "
          "safely they need NCCL 2.26 and NCCL_LAUNCH_ORDER_IMPLICIT=1");
    }
    select_gpu(ordinals_.front());
  }

  [[nodiscard]] std::string hardware() const override {
    const cudaDeviceProp first = properties_of(ordinals_.front());
    return fmt::format("{}, NCCL {}", static_cast<const char*>(first.name),
                       Nccl::instance().version);
  }
  [[nodiscard]] int devices() const override { return static_cast<int>(ordinals_.size()); }

  [[nodiscard]] MemoryPool pool(int index) const override {
    select_gpu(ordinals_[index]);
    std::size_t free = 0;
    std::size_t total = 0;
    require(cudaMemGetInfo(&free, &total), "give a GPU's free memory");
    // For NCCL's communicators, its pool for the network, and the lists of tasks.
    const std::size_t reserve = std::min({std::size_t{1} << 30, total / 8, free});
    return {"GPU " + uuid_of(ordinals_[index]), static_cast<Index>(free - reserve)};
  }

  [[nodiscard]] std::vector<Variable> environment() const override { return environment_; }
  [[nodiscard]] std::vector<std::string> notes() const override { return notes_; }
  [[nodiscard]] bool has_nccl() const override { return true; }
  [[nodiscard]] bool nccl_reduces_fp8() const override {
    constexpr int first_version = NCCL_VERSION(2, 24, 0);
    return std::min(NCCL_VERSION_CODE, Nccl::instance().version_code) >= first_version &&
           std::ranges::all_of(ordinals_, [](int gpu) { return properties_of(gpu).major >= 9; });
  }

  std::unique_ptr<DeviceMemory> allocate(int index, Index bytes) override {
    return make_gpu_memory(ordinals_[index], bytes);
  }

  std::unique_ptr<Runner> load(const std::shared_ptr<const Team>& team,
                               std::vector<Memory> memory) override {
    try {
      return make_gpu_fleet(world_, team, std::move(memory), ordinals_);
    } catch (const BackendError& error) {
      if (!hides_peers_) throw;
      throw BackendError(fmt::format(
          "{} (the processes of this host see different GPUs, and NCCL may not reach one that is "
          "hidden; with srun, use --gpus-per-node in place of --gpus-per-task)",
          error.what()));
    }
  }

 private:
  World& world_;
  std::vector<Variable> environment_;
  std::vector<std::string> notes_;
  std::vector<int> ordinals_;
  bool hides_peers_ = false;  // whether processes of this host see different GPUs
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(World& world) {
  return std::make_unique<GpuBackend>(world);
}

}  // namespace restitch::hw
