#pragma once

#include <optional>

#include "hw/run/measure.hpp"
#include "hw/scale.hpp"
#include "hw/validate.hpp"

namespace restitch::hw {

/// A Request's options, read and checked.
struct Settings {
  bool gpu = false;
  double timeout = 60;  // seconds
  std::optional<Scale> scale;
  Method method;

  [[nodiscard]] const char* backend_name() const { return gpu ? "gpu" : "cpu"; }
  [[nodiscard]] std::unique_ptr<Backend> make_backend(World& world) const {
    return gpu ? make_gpu_backend(world) : make_cpu_backend(world);
  }
};

/// Throws InputError.
Settings read_settings(const Request& request);

}  // namespace restitch::hw
