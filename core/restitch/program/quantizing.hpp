#pragma once

#include "restitch/program/local.hpp"

namespace restitch::program {

/// Adds the work of the `quantize` operation at `place`. Throws InputError where the rank lacks
/// part of a block, or the place for its scale.
void compile_quantize(const Resolver& resolver, const Place& place, Kernel& kernel);

}  // namespace restitch::program
