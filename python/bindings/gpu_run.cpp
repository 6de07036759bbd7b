#include "python/bindings/gpu_run.hpp"

#include <algorithm>
#include <bit>

namespace restitch::python {
namespace {

hw::Communicator join_circle(Rank own, const GpuRun::Circle& circle) {
  const auto& [text, ranks] = circle;
  if (ranks.size() < 2) return {};
  hw::Communicator joined{.members = std::vector<int>(std::ranges::max(ranks) + 1, -1)};
  for (int member = 0; member < std::ssize(ranks); ++member) joined.members[ranks[member]] = member;
  ncclUniqueId id{};
  text.copy(id.internal, NCCL_UNIQUE_ID_BYTES);
  const hw::Nccl& nccl = hw::Nccl::instance();
  nccl.require(
      nccl.init_rank(&joined.handle, static_cast<int>(ranks.size()), id, joined.members.at(own)),
      "connect");
  return joined;
}

}  // namespace

std::string GpuRun::make_id() {
  const hw::Nccl& nccl = hw::Nccl::instance();
  ncclUniqueId id{};
  nccl.require(nccl.get_unique_id(&id), "make a communicator's id");
  return {id.internal, NCCL_UNIQUE_ID_BYTES};
}

int GpuRun::nccl_version() { return hw::Nccl::instance().version_code; }

GpuRun::GpuRun(int device, Rank rank, const Circle& network, const Circle& nvlink)
    : device_(device) {
  hw::select_gpu(device);
  communicators_ = {join_circle(rank, network), join_circle(rank, nvlink),
                    hw::Nccl::instance().orders_launches()};
}

/// Aborting waits for no peer, and ends the kernels of a failed run before their memory is freed.
GpuRun::~GpuRun() {
  for (ncclComm_t comm : {communicators_.network.handle, communicators_.nvlink.handle}) {
    if (comm != nullptr) hw::Nccl::instance().abort(comm);
  }
}

void GpuRun::bind(hw::Part part) {
  hw::select_gpu(device_);
  const bool connected = runner_ != nullptr;
  runner_.reset();
  runner_ = std::make_unique<hw::GpuRunner>(std::move(part), &cancelled_);
  connected ? runner_->adopt(communicators_) : runner_->connect(communicators_);
}

std::vector<hw::Interval> GpuRun::run(std::uintptr_t stream) {
  hw::select_gpu(device_);
  runner_->issue(std::bit_cast<cudaStream_t>(stream), true);
  runner_->finish();
  std::vector<hw::Interval> intervals;
  runner_->append_intervals(intervals);
  return intervals;
}

}  // namespace restitch::python
