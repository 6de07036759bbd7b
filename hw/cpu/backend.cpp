#include "hw/run/backend.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "hw/cpu/runner.hpp"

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

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(World& world) : world_(world) {}

  [[nodiscard]] std::string hardware() const override {
    return fmt::format("CPU, {} hardware threads", std::thread::hardware_concurrency());
  }
  [[nodiscard]] int devices() const override { return max_cpu_devices; }
  [[nodiscard]] MemoryPool memory(int /*index*/) const override {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    return {fmt::format("machine {}", host.data()), free_host_memory()};
  }
  [[nodiscard]] Index slice_bytes() const override { return Index{64} << 10; }
  [[nodiscard]] bool has_nccl() const override { return false; }
  std::unique_ptr<Runner> load(std::shared_ptr<const Programs> programs) override {
    return make_cpu_runner(world_, std::move(programs));
  }

 private:
  World& world_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(World& world) {
  return std::make_unique<CpuBackend>(world);
}

}  // namespace restitch::hw
