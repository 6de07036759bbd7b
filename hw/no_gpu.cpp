// Stands in for hw/gpu in a build without CUDA.
#include "hw/run/backend.hpp"

namespace restitch::hw {

std::unique_ptr<Backend> make_gpu_backend(World& /*world*/) {
  throw BackendError(
      "the gpu back end is unavailable: this program was built without the CUDA Toolkit and NCCL. "
      "Install both and build again; --backend cpu needs no GPU");
}

}  // namespace restitch::hw
