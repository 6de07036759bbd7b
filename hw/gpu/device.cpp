#include "hw/gpu/device.hpp"

#include <cstring>
#include <functional>
#include <thread>
#include <utility>

namespace restitch::hw {
namespace {

/// Our streams are not ordered with CUDA's default stream, so even a copy that we wait for goes on
/// one of them.
void copy_and_wait(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "start a copy");
  require(cudaStreamSynchronize(stream), "finish its kernels and copies");
}

/// Collects lists of tasks, so that they reach the device in one allocation and one copy.
class TaskUpload {
 public:
  /// The batch is filled in by `send`, and must stay where it is until then.
  template <class Task>
  void add(const std::vector<Task>& tasks, TaskBatch<Task>& batch) {
    if (tasks.empty()) return;
    const std::vector<std::uint32_t> firsts = first_chunks(tasks);
    batch.count = static_cast<std::uint32_t>(tasks.size());
    batch.chunks = firsts.back();
    binders_.emplace_back(
        [&batch, at = append(tasks), firsts_at = append(firsts)](const char* base) {
          batch.tasks = reinterpret_cast<const Task*>(base + at);
          batch.first_chunks = reinterpret_cast<const std::uint32_t*>(base + firsts_at);
        });
  }

  [[nodiscard]] GpuMemory send(cudaStream_t stream) const {
    GpuMemory memory = allocate_on_gpu(bytes_.size());
    if (!bytes_.empty()) copy_and_wait(memory.get(), bytes_.data(), bytes_.size(), stream);
    for (const auto& bind : binders_) bind(memory.get());
    return memory;
  }

 private:
  template <class Item>
  std::size_t append(const std::vector<Item>& items) {
    static_assert(std::is_trivially_copyable_v<Item> && alignof(Item) <= 16);
    const std::size_t at = (bytes_.size() + 15) / 16 * 16;
    bytes_.resize(at + items.size() * sizeof(Item));
    std::memcpy(bytes_.data() + at, items.data(), items.size() * sizeof(Item));
    return at;
  }

  std::vector<char> bytes_;
  std::vector<std::function<void(const char*)>> binders_;
};

void record_event(const GpuEvent& event, cudaStream_t stream) {
  require(cudaEventRecord(event.get(), stream), "record an event");
}

/// Waits for what the event has last recorded; recording it again later changes nothing.
void wait_for_event(cudaStream_t stream, const GpuEvent& event) {
  require(cudaStreamWaitEvent(stream, event.get(), 0), "make a stream wait");
}

}  // namespace

GpuDevice::GpuDevice(int ordinal, const Program& program)
    : ordinal_(ordinal), program_(program), stages_(program.stages.size()) {
  select();
  require(load_kernels(), "load the kernels (for another GPU, set CMAKE_CUDA_ARCHITECTURES)");
  arena_ = allocate_on_gpu(program.arena_bytes);
  spare_ = allocate_on_gpu(2);
  for (int lane = 0; lane < lane_count; ++lane) {
    streams_[lane] = make_stream(is_communication(static_cast<Lane>(lane)));
  }
  for (GpuEvent* event : {&start_, &lane_end_, &finish_}) *event = make_event();
  TaskUpload upload;
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    upload.add(program.stages[i].kernel.moves, stages_[i].moves);
    upload.add(program.stages[i].kernel.quantizes, stages_[i].quantizes);
    stages_[i].begin = make_event();
    stages_[i].end = make_event();
  }
  tasks_ = upload.send(main_stream());
}

void GpuDevice::select() const { require(cudaSetDevice(ordinal_), "select a GPU"); }

void GpuDevice::connect(const CommunicatorIds& ids, int device, int devices) {
  const Nccl& nccl = Nccl::instance();
  for (int lane = 0; lane < lane_count; ++lane) {
    if (!ids[lane]) continue;
    nccl.require(nccl.init_rank(&communicators_[lane], devices, *ids[lane], device), "connect");
  }
}

void GpuDevice::disconnect() {
  const Nccl& nccl = Nccl::instance();
  for (ncclComm_t& comm : communicators_) {
    if (comm != nullptr) nccl.require(nccl.destroy(std::exchange(comm, nullptr)), "disconnect");
  }
}

double GpuDevice::run(int times, bool traced) {
  record_event(start_, main_stream());
  for (int done = 0; done < times; ++done) {
    // The lanes fork from the main stream and join it again, so runs do not overlap on a device.
    for (int lane = 1; lane < lane_count; ++lane) {
      wait_for_event(streams_[lane].get(), done == 0 ? start_ : finish_);
    }
    for (issued_ = 0; issued_ < std::ssize(stages_); ++issued_) issue(issued_, traced);
    for (int lane = 1; lane < lane_count; ++lane) {
      record_event(lane_end_, streams_[lane].get());
      wait_for_event(main_stream(), lane_end_);
    }
    record_event(finish_, main_stream());
  }
  await_finish();
  return seconds_between(start_, finish_);
}

void GpuDevice::issue(std::size_t index, bool traced) {
  const Stage& stage = program_.stages[index];
  const Prepared& prepared = stages_[index];
  cudaStream_t stream = streams_[static_cast<int>(stage.lane)].get();
  ncclComm_t comm = communicators_[static_cast<int>(stage.lane)];
  for (const int other : stage.after) {
    if (other != no_stage) wait_for_event(stream, stages_[other].end);
  }
  if (traced) record_event(prepared.begin, stream);
  if (stage.call) {
    Nccl::instance().issue_call(*stage.call, arena_.get(), spare_.get(), comm, stream);
  } else if (!stage.messages.empty()) {
    Nccl::instance().issue_group(stage.messages, arena_.get(), spare_.get(), comm, stream);
  }
  require(launch_moves(arena_.get(), prepared.moves, stream), "launch a kernel");
  require(launch_quantizes(arena_.get(), prepared.quantizes, stream), "launch a kernel");
  record_event(prepared.end, stream);
}

/// Polls, because a network error shows only in the communicator while its kernel spins on.
void GpuDevice::await_finish() const {
  const Nccl& nccl = Nccl::instance();
  cudaError_t status = cudaSuccess;
  while ((status = cudaEventQuery(finish_.get())) == cudaErrorNotReady) {
    for (ncclComm_t comm : communicators_) {
      if (comm == nullptr) continue;
      ncclResult_t result = ncclSuccess;
      nccl.require(nccl.async_error(comm, &result), "give its state");
      nccl.require(result, "finish a transfer");
    }
    std::this_thread::yield();
  }
  require(status, "finish a run");
}

void GpuDevice::append_intervals(std::vector<Interval>& intervals) const {
  for (const Prepared& stage : stages_) {
    intervals.push_back({seconds_between(start_, stage.begin), seconds_between(start_, stage.end)});
  }
}

int GpuDevice::unfinished_stage() const {
  const int issued = issued_;
  for (int index = 0; index < issued; ++index) {
    if (cudaEventQuery(stages_[index].end.get()) != cudaSuccess) return index;
  }
  // Otherwise the host is held up in the next stage, where NCCL waits for a peer to connect.
  return issued < std::ssize(stages_) ? issued : no_stage;
}

void GpuDevice::launch(const Kernel& kernel) {
  Prepared prepared;
  TaskUpload upload;
  upload.add(kernel.moves, prepared.moves);
  upload.add(kernel.quantizes, prepared.quantizes);
  const GpuMemory tasks = upload.send(main_stream());
  require(launch_moves(arena_.get(), prepared.moves, main_stream()), "launch a kernel");
  require(launch_quantizes(arena_.get(), prepared.quantizes, main_stream()), "launch a kernel");
  require(cudaStreamSynchronize(main_stream()), "finish a kernel");
}

Mismatches GpuDevice::stamp(const std::vector<Stamp>& stamps, bool check) {
  TaskBatch<Stamp> batch;
  TaskUpload upload;
  upload.add(stamps, batch);
  const GpuMemory tasks = upload.send(main_stream());
  Tally tally;
  const GpuMemory counted = allocate_on_gpu(sizeof tally);
  copy_and_wait(counted.get(), &tally, sizeof tally, main_stream());
  require(launch_stamps(arena_.get(), batch,
                        check ? reinterpret_cast<Tally*>(counted.get()) : nullptr, main_stream()),
          "launch a kernel");
  copy_and_wait(&tally, counted.get(), sizeof tally, main_stream());
  return {static_cast<Index>(tally.mismatches), tally.first >> 32,
          static_cast<std::uint32_t>(tally.first)};
}

Bits GpuDevice::read(Address address, DType dtype) {
  Bits bits = 0;
  copy_and_wait(&bits, arena_.get() + address, size_of(dtype), main_stream());
  return bits;
}

double GpuDevice::time_plain_copy(Ends ends, Index bytes) {
  record_event(start_, main_stream());
  require(cudaMemcpyAsync(arena_.get() + ends.to, arena_.get() + ends.from, bytes,
                          cudaMemcpyDeviceToDevice, main_stream()),
          "start a copy");
  record_event(finish_, main_stream());
  await_finish();
  return seconds_between(start_, finish_);
}

}  // namespace restitch::hw
