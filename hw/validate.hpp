#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/planner/strategy.hpp"

// The command that `restitch validate` and `restitch-hw` both are.
namespace restitch::hw {

/// Options as typed. An empty one has its default.
struct Request {
  std::string file;
  std::string backend;
  std::string strategy;
  std::string scale;
  std::string trace;
  std::string samples;
  std::string warmup;
  std::string devices;
  std::string timeout;
  std::string corrupt;
  std::vector<std::string> settings;
  bool json = false;
};

struct RequestOption {
  const char* name;
  std::string Request::* value;
  const char* help;
  const char* bare = nullptr;  // its value where none is typed; null if it needs one
};

const std::vector<RequestOption>& request_options();

/// What the two programs do differently.
struct Frontend {
  std::function<std::string(const std::string& file)> read;
  /// It must flush: a launcher may end this process once another has failed.
  std::function<void(std::string_view)> print;
  /// May be empty, and may fork: it is only called before any thread, MPI or CUDA has started.
  Timer predict;
};

/// Plans, runs and checks a scenario, sweep, plan or trace file, prints the outcome from the first
/// process, and returns the exit status. Throws the errors of base/error.hpp.
int validate(const Request& request, const Frontend& frontend);

/// Validates built-in cases that reach every kernel and every kind of message, and measures packing
/// against a plain copy. It takes no file, and its default back end is the GPU.
int self_test(const Request& request, const Frontend& frontend);

}  // namespace restitch::hw
