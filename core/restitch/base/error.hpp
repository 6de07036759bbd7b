#pragma once

#include <stdexcept>

namespace restitch {

/// Bad input. The message names the cause and, where known, file, line, key and cure. Exit
/// status 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The input is fine, but this strategy cannot serve it. `compare` skips the strategy with the
/// reason.
struct NotApplicable : InputError {
  using InputError::InputError;
};

/// A verification, validation or expectation failed. Exit status 1.
struct CheckFailed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A back end is unavailable or broke. Exit status 3.
struct BackendError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace restitch
