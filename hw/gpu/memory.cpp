#include "hw/gpu/memory.hpp"

#include "hw/gpu/upload.hpp"

namespace restitch::hw {
namespace {

class GpuAllocation final : public DeviceMemory {
 public:
  GpuAllocation(int ordinal, Index bytes) : ordinal_(ordinal) {
    select_gpu(ordinal);
    require_kernels();
    memory_ = allocate_on_gpu(bytes);
    stream_ = make_stream(false);
  }

  [[nodiscard]] char* data() const override { return memory_.get(); }

  void launch(const Kernel& kernel) override {
    cudaStream_t stream = selected_stream();
    GpuKernel prepared;
    TaskUpload upload;
    prepared.add_to(upload, kernel);
    const GpuMemory tasks = upload.send(stream);
    prepared.launch(stream);
    require(cudaStreamSynchronize(stream), "finish a kernel");
  }

  void write_stamps(const std::vector<Stamp>& stamps) override { stamp(stamps, false); }
  Mismatches check_stamps(const std::vector<Stamp>& stamps) override { return stamp(stamps, true); }

  Bits read(Address address, DType dtype) override {
    Bits bits = 0;
    copy_and_wait(&bits, memory_at(address), size_of(dtype), selected_stream());
    return bits;
  }

  double time_plain_copy(Ends ends, Index bytes) override {
    cudaStream_t stream = selected_stream();
    const GpuEvent start = make_event();
    const GpuEvent finish = make_event();
    record_event(start, stream);
    require(cudaMemcpyAsync(memory_at(ends.to), memory_at(ends.from), bytes,
                            cudaMemcpyDeviceToDevice, stream),
            "start a copy");
    record_event(finish, stream);
    require(cudaStreamSynchronize(stream), "finish a copy");
    return seconds_between(start, finish);
  }

 private:
  /// Any thread may call, so each call selects the GPU.
  [[nodiscard]] cudaStream_t selected_stream() const {
    select_gpu(ordinal_);
    return stream_.get();
  }

  Mismatches stamp(const std::vector<Stamp>& stamps, bool check) {
    if (stamps.empty()) return {};
    cudaStream_t stream = selected_stream();
    TaskBatch<Stamp> batch;
    TaskUpload upload;
    upload.add(stamps, batch);
    const GpuMemory tasks = upload.send(stream);
    Tally tally;
    const GpuMemory counted = allocate_on_gpu(sizeof tally);
    copy_and_wait(counted.get(), &tally, sizeof tally, stream);
    require(launch_stamps(batch, check ? reinterpret_cast<Tally*>(counted.get()) : nullptr, stream),
            "launch a kernel");
    copy_and_wait(&tally, counted.get(), sizeof tally, stream);
    return {static_cast<Index>(tally.mismatches), tally.first >> 32,
            static_cast<std::uint32_t>(tally.first)};
  }

  int ordinal_;
  GpuMemory memory_;
  GpuStream stream_;
};

}  // namespace

std::unique_ptr<DeviceMemory> make_gpu_memory(int ordinal, Index bytes) {
  return std::make_unique<GpuAllocation>(ordinal, bytes);
}

}  // namespace restitch::hw
