#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hw/check/oracle.hpp"
#include "hw/program/program.hpp"
#include "hw/run/world.hpp"
#include "restitch/base/error.hpp"

namespace restitch::hw {

/// When a stage ran, in seconds from the start of its run.
struct Interval {
  double start = 0;
  double end = 0;
};

/// A run passed its time limit.
struct Stalled : BackendError {
  Stalled(int in_device, int in_stage, int on_operation)
      : BackendError("a run timed out"),
        device(in_device),
        stage(in_stage),
        operation(on_operation) {}

  int device;
  int stage;
  int operation;  // that the stage waits for; -1 where the back end cannot tell
};

/// Programs loaded on this process's devices: prepared once, run many times. After an error it can
/// only be destroyed.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Runs the programs `times` times, back to back, and returns the seconds that this process took.
  /// Every process must call it. Throws Stalled.
  virtual double run(int times) = 0;
  /// Runs once, and also notes when each stage of each local device ran, in that order.
  virtual double run_traced(std::vector<Interval>& stages) = 0;

  // Work between runs. Each call is done on return, and different devices may be used at once.
  virtual void launch(int device, const Kernel& kernel) = 0;
  virtual void write_stamps(int device, const std::vector<Stamp>& stamps) = 0;
  virtual Mismatches check_stamps(int device, const std::vector<Stamp>& stamps) = 0;
  virtual Bits read(int device, Address address, DType dtype) = 0;
  /// The seconds that the platform's own copy takes: memcpy, or cudaMemcpy within the device.
  virtual double time_plain_copy(int device, Ends ends, Index bytes) = 0;
};

/// Memory that several devices may draw on, such as a machine's.
struct MemoryPool {
  std::string name;
  Index free_bytes = 0;
};

/// What this process has to run on.
class Backend {
 public:
  virtual ~Backend() = default;

  /// "NVIDIA H100 80GB HBM3, NCCL 2.28.9"
  [[nodiscard]] virtual std::string hardware() const = 0;
  [[nodiscard]] virtual int devices() const = 0;
  /// For this process's `index`-th device.
  [[nodiscard]] virtual MemoryPool memory(int index) const = 0;
  /// The smallest slice of a broadcast that is worth a group of its own.
  [[nodiscard]] virtual Index slice_bytes() const = 0;
  [[nodiscard]] virtual bool has_nccl() const = 0;
  /// Allocates and connects. Every process must call it.
  virtual std::unique_ptr<Runner> load(std::shared_ptr<const Programs> programs) = 0;
};

std::unique_ptr<Backend> make_cpu_backend(World& world);
/// Throws BackendError, saying what is missing.
std::unique_ptr<Backend> make_gpu_backend(World& world);

}  // namespace restitch::hw
