#include "hw/run/backend.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "hw/cpu/courier.hpp"
#include "hw/cpu/kernels.hpp"
#include "restitch/base/quantity.hpp"

namespace restitch::hw {
namespace {

/// The number that follows `label` in a file of the kernel, or its first for an empty label.
std::optional<Index> kernel_figure(const std::filesystem::path& path, std::string_view label = "") {
  std::ifstream in(path);
  for (std::string word; word != label && in >> word;) {
  }
  Index value = 0;
  return in >> value ? std::optional(value) : std::nullopt;
}

/// What the machine has free, within the limits of a container or a batch job.
Index free_host_memory() {
  const std::optional<Index> available = kernel_figure("/proc/meminfo", "MemAvailable:");
  Index free = available ? *available * 1024 : Index{sysconf(_SC_PHYS_PAGES)} * getpagesize();
  const std::filesystem::path root = "/sys/fs/cgroup";
  std::vector<std::filesystem::path> groups{root};
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const auto& part : std::filesystem::path(line.substr(4))) {
      groups.push_back(groups.back() / part);
    }
  }
  for (const std::filesystem::path& group : groups) {
    if (const std::optional<Index> limit = kernel_figure(group / "memory.max")) {
      free = std::min(free, *limit - kernel_figure(group / "memory.stat", "anon").value_or(0));
    }
  }
  return std::min(free, kernel_figure(root / "memory/memory.limit_in_bytes").value_or(free));
}

class HostMemory final : public DeviceMemory {
 public:
  explicit HostMemory(Index bytes)
      : bytes_(std::max<Index>(bytes, 1)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (data_ != MAP_FAILED) return;
    throw BackendError(fmt::format("cannot allocate {}: {}; --scale shrinks the tensors",
                                   format_bytes(static_cast<double>(bytes)), std::strerror(errno)));
  }
  ~HostMemory() override { munmap(data_, bytes_); }
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;

  [[nodiscard]] char* data() const override { return static_cast<char*>(data_); }
  void launch(const Kernel& kernel) override { run_on_host(kernel); }
  void write_stamps(const std::vector<Stamp>& stamps) override { write_stamps_on_host(stamps); }
  Mismatches check_stamps(const std::vector<Stamp>& stamps) override {
    return check_stamps_on_host(stamps);
  }
  Bits read(Address address, DType dtype) override {
    return load_element(memory_at(address), dtype);
  }
  double time_plain_copy(Ends ends, Index bytes) override {
    const Clock::time_point start = Clock::now();
    std::memcpy(memory_at(ends.to), memory_at(ends.from), bytes);
    return seconds_since(start);
  }

 private:
  std::size_t bytes_;
  void* data_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(World& world) : world_(world) {}

  [[nodiscard]] std::string hardware() const override {
    return fmt::format("CPU, {} hardware threads", std::thread::hardware_concurrency());
  }
  [[nodiscard]] int devices() const override { return max_cpu_devices; }
  [[nodiscard]] MemoryPool pool(int /*index*/) const override {
    return {"machine " + host_name(), free_host_memory()};
  }
  std::unique_ptr<DeviceMemory> allocate(int /*index*/, Index bytes) override {
    return std::make_unique<HostMemory>(bytes);
  }
  std::unique_ptr<Runner> load(const std::shared_ptr<const Team>& team,
                               std::vector<Memory> memory) override {
    return make_cpu_runner(parts_of(team, world_.process(), std::move(memory)), world_.timeout(),
                           std::make_unique<Courier>(world_, team));
  }

 private:
  World& world_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(World& world) {
  return std::make_unique<CpuBackend>(world);
}

}  // namespace restitch::hw
