#pragma once

#include <vector>

#include "hw/check/oracle.hpp"
#include "hw/program/tasks.hpp"

namespace restitch::hw {

void run_on_host(const Kernel& kernel);
void write_stamps_on_host(const std::vector<Stamp>& stamps);
Mismatches check_stamps_on_host(const std::vector<Stamp>& stamps);

}  // namespace restitch::hw
