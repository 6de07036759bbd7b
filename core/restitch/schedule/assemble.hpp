#pragma once

#include <vector>

#include "restitch/schedule/builder.hpp"

namespace restitch {

/// The Builder's last pass: orders the drafts, gives each slot its place in scratch, and adds the
/// waits that data and reused memory call for.
Schedule assemble(std::vector<Builder::Draft> drafts, const std::vector<Builder::SlotInfo>& slots,
                  int gpus, int idle_rounds);

}  // namespace restitch
