#include "hw/run/world.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <limits>
#include <thread>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/base/quantity.hpp"

#ifdef RESTITCH_WITH_MPI
#include <mpi.h>
#endif

namespace restitch::hw {
namespace {

/// How many processes a launcher says that it started.
int launched_processes() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return static_cast<int>(parse_integer(value));
  }
  return 1;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

#ifdef RESTITCH_WITH_MPI

void hand_over_to_mpi(const char* /*twin*/, char** /*arguments*/) {}

struct World::Mpi {
  std::vector<MPI_Request> requests;
  std::vector<void*> owners;

  static void require(int status, std::string_view what) {
    if (status == MPI_SUCCESS) return;
    std::string text(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw BackendError(fmt::format("MPI failed {}: {}", what, text.substr(0, length)));
  }

  /// Polls hard at first, so that processes leave a barrier together, and then gives up the core.
  static void finish(MPI_Request request, double timeout, std::string_view occasion) {
    const Clock::time_point start = Clock::now();
    for (int done = 0;;) {
      require(MPI_Test(&request, &done, MPI_STATUS_IGNORE), occasion);
      if (done != 0) return;
      if (seconds_since(start) > timeout) {
        throw BackendError(fmt::format(
            "timed out after {} waiting for the other processes {}: one is lost or stuck, or needs "
            "a longer --timeout",
            format_seconds(timeout), occasion));
      }
      if (seconds_since(start) < 1e-3) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }
  }
};

World::World(double timeout) : timeout_(timeout) {
  const int launched = launched_processes();
  if (launched <= 1) return;
  int provided = 0;
  Mpi::require(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "to start");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &process_);
  MPI_Comm_size(MPI_COMM_WORLD, &processes_);
  if (processes_ != launched) {
    throw BackendError(fmt::format(
        "the launcher started {} processes, but MPI joined {}: use the mpirun of the MPI that this "
        "program was built with, or srun --mpi=pmix",
        launched, processes_));
  }
  mpi_ = std::make_unique<Mpi>();
}

World::~World() {
  if (mpi_ && std::uncaught_exceptions() == 0) MPI_Finalize();
}

void World::barrier(std::string_view occasion) {
  if (!mpi_) return;
  MPI_Request request = MPI_REQUEST_NULL;
  Mpi::require(MPI_Ibarrier(MPI_COMM_WORLD, &request), occasion);
  Mpi::finish(request, timeout_, occasion);
}

std::vector<std::string> World::gather(const std::string& mine, std::string_view occasion) {
  if (!mpi_) return {mine};
  const int size = static_cast<int>(mine.size());
  std::vector<int> sizes(processes_);
  MPI_Request request = MPI_REQUEST_NULL;
  Mpi::require(
      MPI_Iallgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request),
      occasion);
  Mpi::finish(request, timeout_, occasion);

  std::vector<int> offsets{0};
  for (const int each : sizes) {
    if (each > std::numeric_limits<int>::max() - offsets.back()) {
      throw BackendError(fmt::format("there is too much for MPI to gather {}", occasion));
    }
    offsets.push_back(offsets.back() + each);
  }
  std::string all(offsets.back(), '\0');
  Mpi::require(MPI_Iallgatherv(mine.data(), size, MPI_BYTE, all.data(), sizes.data(),
                               offsets.data(), MPI_BYTE, MPI_COMM_WORLD, &request),
               occasion);
  Mpi::finish(request, timeout_, occasion);
  std::vector<std::string> parts(processes_);
  for (int i = 0; i < processes_; ++i) parts[i] = all.substr(offsets[i], sizes[i]);
  return parts;
}

void World::start(const Transfer& t) {
  MPI_Request* request = &mpi_->requests.emplace_back();
  mpi_->owners.push_back(t.owner);
  const int bytes = static_cast<int>(t.bytes);
  // A synchronous send ends only once its receive has begun, as in NCCL.
  Mpi::require(t.sends
                   ? MPI_Issend(t.data, bytes, MPI_BYTE, t.process, t.tag, MPI_COMM_WORLD, request)
                   : MPI_Irecv(t.data, bytes, MPI_BYTE, t.process, t.tag, MPI_COMM_WORLD, request),
               "to start a transfer");
}

std::vector<void*> World::poll() {
  if (!mpi_ || mpi_->requests.empty()) return {};
  std::vector<int> indices(mpi_->requests.size());
  int count = 0;
  Mpi::require(MPI_Testsome(static_cast<int>(indices.size()), mpi_->requests.data(), &count,
                            indices.data(), MPI_STATUSES_IGNORE),
               "in a transfer");
  std::vector<void*> ended(count);
  for (int i = 0; i < count; ++i) ended[i] = std::exchange(mpi_->owners[indices[i]], nullptr);
  std::erase(mpi_->requests, MPI_REQUEST_NULL);
  std::erase(mpi_->owners, nullptr);
  return ended;
}

#else

void hand_over_to_mpi(const char* twin, char** arguments) {
  if (launched_processes() <= 1) return;
  std::error_code error;
  const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error && own.filename() != twin) execv((own.parent_path() / twin).c_str(), arguments);
}

struct World::Mpi {};

World::World(double timeout) : timeout_(timeout) {
  if (launched_processes() > 1) {
    throw BackendError(
        "a launcher started several processes, but this program has no MPI: install the package "
        "restitch-hw, or install "
        "libopenmpi-dev and build again, or run one process");
  }
}

World::~World() = default;
void World::barrier(std::string_view /*occasion*/) {}
std::vector<std::string> World::gather(const std::string& mine, std::string_view /*occasion*/) {
  return {mine};
}
void World::start(const Transfer& /*transfer*/) { throw BackendError("built without MPI"); }
std::vector<void*> World::poll() { return {}; }

#endif

std::vector<std::vector<double>> World::gather(const std::vector<double>& mine,
                                               std::string_view occasion) {
  const auto* first = reinterpret_cast<const char*>(mine.data());
  std::vector<std::vector<double>> all;
  for (const std::string& bytes :
       gather(std::string(first, first + mine.size() * sizeof(double)), occasion)) {
    std::vector<double>& numbers = all.emplace_back(bytes.size() / sizeof(double));
    bytes.copy(reinterpret_cast<char*>(numbers.data()), bytes.size());
  }
  return all;
}

}  // namespace restitch::hw
