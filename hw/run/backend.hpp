#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hw/check/oracle.hpp"
#include "hw/program/team.hpp"
#include "hw/run/runner.hpp"
#include "hw/run/world.hpp"

// What the validator needs of a platform, beside a runner.
namespace restitch::hw {

/// One allocation on a device, and work on it between runs. Each call is done on return, and
/// different devices may be used at once.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  [[nodiscard]] virtual char* data() const = 0;
  virtual void launch(const Kernel& kernel) = 0;
  virtual void write_stamps(const std::vector<Stamp>& stamps) = 0;
  virtual Mismatches check_stamps(const std::vector<Stamp>& stamps) = 0;
  virtual Bits read(Address address, DType dtype) = 0;
  /// The seconds that the platform's own copy takes: memcpy, or cudaMemcpy within the device.
  virtual double time_plain_copy(Ends ends, Index bytes) = 0;
};

/// Memory that several devices may draw on, such as a machine's.
struct MemoryPool {
  std::string name;
  Index free_bytes = 0;
};

/// A variable of the environment that the back end gives a default.
struct Variable {
  std::string name;
  std::string value;
  bool from_user = false;
};

/// What this process has to run on.
class Backend {
 public:
  virtual ~Backend() = default;

  /// "NVIDIA H100 80GB HBM3, NCCL 2.28.9"
  [[nodiscard]] virtual std::string hardware() const = 0;
  [[nodiscard]] virtual int devices() const = 0;
  [[nodiscard]] virtual std::vector<Variable> environment() const { return {}; }
  /// What a reader of the measurements should know.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
  [[nodiscard]] virtual bool has_nccl() const { return false; }
  [[nodiscard]] virtual bool nccl_reduces_fp8() const { return false; }

  // For this process's `index`-th device.
  [[nodiscard]] virtual MemoryPool pool(int index) const = 0;
  virtual std::unique_ptr<DeviceMemory> allocate(int index, Index bytes) = 0;

  /// Connects the team. `memory` is for this process's devices, in order. Every process must call
  /// it.
  virtual std::unique_ptr<Runner> load(const std::shared_ptr<const Team>& team,
                                       std::vector<Memory> memory) = 0;
};

/// The programs of a process's devices, each with its memory.
inline std::vector<Part> parts_of(const std::shared_ptr<const Team>& team, int process,
                                  std::vector<Memory> memory) {
  std::vector<Part> parts;
  for (std::size_t device = 0; device < team->seats.size(); ++device) {
    if (team->seats[device].process != process) continue;
    parts.push_back({{team, &team->programs[device]}, std::move(memory[parts.size()])});
  }
  return parts;
}

std::unique_ptr<Backend> make_cpu_backend(World& world);
/// Throws BackendError, saying what is missing.
std::unique_ptr<Backend> make_gpu_backend(World& world);

}  // namespace restitch::hw
