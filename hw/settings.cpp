#include "hw/settings.hpp"

#include <fmt/core.h>

#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"

namespace restitch::hw {
namespace {

// What `--scale auto` means. It does not depend on the machine, so every process plans the same.
constexpr Index automatic_cpu_bytes = Index{128} << 20;
constexpr Index automatic_gpu_bytes = Index{8} << 30;

constexpr Index most_runs = 10'000;

template <class Parse>
auto option_value(std::string_view name, const std::string& text, Parse parse) {
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, error.what()));
  }
}

int counted_option(std::string_view name, const std::string& text, Index least, Index most) {
  const Index value = option_value(name, text, parse_integer);
  if (value >= least && value <= most) return static_cast<int>(value);
  throw InputError(fmt::format("{} must be from {} to {}, but is {}", name, least, most, value));
}

}  // namespace

const std::vector<RequestOption>& request_options() {
  static const std::vector<RequestOption> options{
      {"--backend", &Request::backend, "cpu (the default) or gpu"},
      {"--strategy", &Request::strategy, "Plan with this strategy, not the file's"},
      {"--scale", &Request::scale,
       "Shrink the tensors and plan again: the share of bytes to keep (0.001, 1/64), the total "
       "size of all ranks' buffers (256MiB), or auto, which no value also means",
       "auto"},
      {"--trace", &Request::trace, "Save the plan with its measured trace to this file"},
      {"--samples", &Request::samples, "Timed runs (default 10)"},
      {"--warmup", &Request::warmup, "Untimed runs after the first, checked one (default 1)"},
      {"--devices", &Request::devices, "Let a process's ranks share at most this many devices"},
      {"--timeout", &Request::timeout, "Give up on a run or a peer after this long (default 60s)"},
      {"--corrupt", &Request::corrupt,
       "Flip a bit of the target element that this seed picks, to see the check fail"},
  };
  return options;
}

Settings read_settings(const Request& request) {
  Settings settings;
  const std::string backend = to_lower(request.backend);
  settings.gpu = backend == "gpu";
  if (!settings.gpu && !backend.empty() && backend != "cpu") {
    throw InputError(fmt::format("unknown --backend '{}': use cpu or gpu", request.backend));
  }
  if (!request.scale.empty()) {
    settings.scale =
        parse_scale(request.scale, settings.gpu ? automatic_gpu_bytes : automatic_cpu_bytes);
  }
  if (!request.timeout.empty()) {
    settings.timeout = option_value("--timeout", request.timeout, parse_seconds);
    if (settings.timeout <= 0 || settings.timeout > 1e6) {
      throw InputError("--timeout must be above 0 s and at most 1e6 s");
    }
  }
  Method& method = settings.method;
  if (!request.samples.empty()) {
    method.samples = counted_option("--samples", request.samples, 1, most_runs);
  }
  if (!request.warmup.empty()) {
    method.warmups = counted_option("--warmup", request.warmup, 0, most_runs);
  }
  if (!request.devices.empty()) {
    method.devices = counted_option("--devices", request.devices, 1, limits::ranks);
  }
  if (!request.corrupt.empty()) {
    method.corrupt = option_value("--corrupt", request.corrupt, parse_integer);
  }
  return settings;
}

}  // namespace restitch::hw
