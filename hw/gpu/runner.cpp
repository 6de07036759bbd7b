#include "hw/gpu/runner.hpp"

#include <set>
#include <thread>
#include <utility>

namespace restitch::hw {
namespace {

/// A launch blocks once CUDA's queue is full, and a blocked thread cannot see a transfer fail.
constexpr int most_queued_steps = 256;

}  // namespace

GpuRunner::GpuRunner(Part part, const std::atomic<bool>* cancelled)
    : part_(std::move(part)), cancelled_(cancelled), steps_(lowered().steps.size()) {
  require_memory_of(lowered(), part_.memory);
  require_kernels();
  spare_ = allocate_on_gpu(2);
  for (int lane = 0; lane < lane_count; ++lane) {
    streams_[lane] = make_stream(is_communication(static_cast<Lane>(lane)));
  }
  for (GpuEvent* event : {&start_, &lane_end_, &finish_, &previous_finish_}) *event = make_event();
  TaskUpload upload;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const std::vector<program::Kernel>& kernels = lowered().steps[i].kernels;
    steps_[i] = {std::vector<GpuKernel>(kernels.size()), make_event(), make_event()};
    for (std::size_t k = 0; k < kernels.size(); ++k) {
      steps_[i].kernels[k].add_to(upload, compile(kernels[k], part_.memory));
    }
  }
  tasks_ = upload.send(stream_of(Lane::pack));
}

cudaStream_t GpuRunner::stream_of(Lane lane) const {
  const bool shares = lane == Lane::nvlink && !communicators_.ordered;
  return streams_[static_cast<int>(shares ? Lane::network : lane)].get();
}

const Communicator& GpuRunner::communicator_of(Lane lane) const {
  return lane == Lane::nvlink ? communicators_.nvlink : communicators_.network;
}

void GpuRunner::connect(Communicators communicators) {
  communicators_ = std::move(communicators);
  for (const Lane lane : {Lane::network, Lane::nvlink}) {
    const Communicator& communicator = communicator_of(lane);
    std::set<std::pair<bool, int>> connections;
    std::vector<program::Message> signals;
    for (const program::Step& step : lowered().steps) {
      if (step.lane != lane) continue;
      for (const program::Message& m : step.messages) {
        if (connections.emplace(m.sends, communicator.member(m.peer)).second) {
          signals.push_back({.sends = m.sends, .peer = m.peer});
        }
      }
    }
    if (signals.empty()) continue;
    Nccl::instance().issue_group(signals, {}, spare_.get(), communicator, stream_of(lane));
    record_event(lane_end_, stream_of(lane));
    await(lane_end_);
  }
}

void GpuRunner::issue(cudaStream_t stream, bool traced) {
  await(previous_finish_);
  std::swap(finish_, previous_finish_);
  record_event(start_, stream);
  for (const GpuStream& lane : streams_) {
    wait_for_event(lane.get(), start_);
    wait_for_event(lane.get(), previous_finish_);
  }
  for (issued_ = 0; issued_ < std::ssize(steps_); ++issued_) {
    if (issued_ >= most_queued_steps) await(steps_[issued_ - most_queued_steps].end);
    issue_step(issued_, traced);
  }
  for (const GpuStream& lane : streams_) {
    record_event(lane_end_, lane.get());
    wait_for_event(stream, lane_end_);
  }
  record_event(finish_, stream);
}

void GpuRunner::finish() const { await(finish_); }

void GpuRunner::issue_step(int index, bool traced) {
  const program::Step& step = lowered().steps[index];
  const Prepared& prepared = steps_[index];
  cudaStream_t stream = stream_of(step.lane);
  for (int lane = 0; lane < lane_count; ++lane) {
    if (step.after[lane] == program::none || lane == static_cast<int>(step.lane)) continue;
    wait_for_event(stream, steps_[step.after[lane]].end);
  }
  if (traced) record_event(prepared.begin, stream);
  const Communicator& communicator = communicator_of(step.lane);
  if (step.call) {
    Nccl::instance().issue_call(*step.call, part_.memory, spare_.get(), communicator, stream);
  } else if (!step.messages.empty()) {
    Nccl::instance().issue_group(step.messages, part_.memory, spare_.get(), communicator, stream);
  }
  for (const GpuKernel& kernel : prepared.kernels) kernel.launch(stream);
  record_event(prepared.end, stream);
}

/// Polls, because a network error shows only in the communicator while its kernel spins on.
void GpuRunner::await(const GpuEvent& event) const {
  cudaError_t status = cudaSuccess;
  while ((status = cudaEventQuery(event.get())) == cudaErrorNotReady) {
    if (cancelled_ != nullptr && *cancelled_) throw BackendError("the run was cancelled");
    for (ncclComm_t comm : {communicators_.network.handle, communicators_.nvlink.handle}) {
      if (comm == nullptr) continue;
      const Nccl& nccl = Nccl::instance();
      ncclResult_t result = ncclSuccess;
      nccl.require(nccl.async_error(comm, &result), "give its state");
      nccl.require(result, "finish a transfer");
    }
    std::this_thread::yield();
  }
  require(status, "finish a run");
}

void GpuRunner::append_intervals(std::vector<Interval>& intervals) const {
  for (const Prepared& step : steps_) {
    intervals.push_back({seconds_between(start_, step.begin), seconds_between(start_, step.end)});
  }
}

int GpuRunner::unfinished_step() const {
  const int issued = issued_;
  for (int index = 0; index < issued; ++index) {
    if (cudaEventQuery(steps_[index].end.get()) != cudaSuccess) return index;
  }
  // Otherwise the host is held up in the next step, within NCCL.
  return issued < std::ssize(steps_) ? issued : program::none;
}

}  // namespace restitch::hw
