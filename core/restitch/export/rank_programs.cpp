#include "restitch/export/rank_programs.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "restitch/base/error.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/demand/locate.hpp"
#include "restitch/program/lowering.hpp"

namespace restitch {
namespace {

std::string exported_name(const std::string& name) {
  return nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// With several waves, quantising comes between the messages, and so is the program's own work.
bool caller_quantizes(const Workload& workload) {
  return !workload.quantizations.empty() && workload.waves <= 1;
}

/// `buffer` gives only its rank, space, name and copy.
std::string view_text(const program::Buffer& buffer, const program::View& view,
                      const Shape& shape) {
  const std::string named =
      buffer.space == Space::scratch
          ? ""
          : fmt::format(R"("buffer":{},"copy":{},)", exported_name(buffer.name), buffer.copy);
  return fmt::format(
      R"({{"rank":{},"space":"{}",{}"dtype":"{}","offset":{},"shape":[{}],"strides":[{}]}})",
      buffer.rank, name_of(buffer.space), named, name_of(view.dtype), view.offset,
      fmt::join(shape, ","), fmt::join(view.strides, ","));
}

/// Where a peer has a message. Its own program is not needed for that.
std::string remote_text(const Job& job, const Place& place, Range range) {
  program::Buffer buffer{place.rank, place.space};
  Index offset = place.offset / size_of(place.dtype);
  if (place.space != Space::scratch) {
    const Side side = place.space == Space::source ? Side::source : Side::target;
    const Extent first = extents_of(job.demand, {range.begin, range.begin + 1}).front();
    const auto [shard, tile] = locate_all(job.workload(), first, side, place.rank).at(0);
    buffer.name =
        job.workload().tensors[first.tensor].on(side).buffer_prefix + shard->buffer_suffix;
    buffer.copy = first.copy;
    offset = tile.offset;
  }
  return view_text(buffer, {.dtype = place.dtype, .offset = offset, .strides = {1}},
                   {range.size()});
}

/// Prints one program. What only quantising needs goes under keys of its own, so that a caller
/// with its own kernels for that can pass it by.
class ProgramWriter {
 public:
  ProgramWriter(std::ostream& out, const Job& job, const program::Lowering& lowering,
                const program::Program& program)
      : out_(out), job_(job), lowering_(lowering), program_(program) {}

  void write() {
    out_ << fmt::format(R"({{"rank":{},"scratch_bytes":{})", program_.ranks.front(),
                        program_.buffers.back().bytes());
    write_buffers("buffers", false);
    if (caller_quantizes(job_.workload())) write_buffers("quantize_buffers", true);
    out_ << R"(,"steps":[)";
    for (const program::Step& step : program_.steps) {
      out_ << (&step == program_.steps.data() ? "\n" : ",\n");
      write_step(step);
    }
    out_ << "]}";
  }

 private:
  void write_list(std::string_view key, const std::vector<std::string>& items) {
    out_ << fmt::format(",\"{}\":[{}{}]", key, items.empty() ? "" : "\n", fmt::join(items, ",\n"));
  }

  void write_buffers(std::string_view key, bool only_quantized) {
    const std::vector<program::Buffer>& buffers = program_.buffers;
    std::vector<std::string> items;
    // The last copy of each stands for all. Scratch comes after them.
    for (std::size_t i = 0; i + 1 < buffers.size(); ++i) {
      const program::Buffer& buffer = buffers[i];
      if (buffer.only_quantized != only_quantized || buffers[i + 1].copy > 0) continue;
      items.push_back(fmt::format(
          R"({{"space":"{}","buffer":{},"copies":{},"dtype":"{}","elements":{}{}}})",
          name_of(buffer.space), exported_name(buffer.name), buffer.copy + 1, name_of(buffer.dtype),
          buffer.elements, buffer.on_host ? R"(,"memory":"host")" : ""));
      listed_[&buffer - buffer.copy] = items.size() - 1;
    }
    write_list(key, items);
  }

  void write_step(const program::Step& step) {
    std::vector<int> after(step.after.begin(), step.after.end());
    std::erase(after, program::none);
    out_ << fmt::format(R"({{"round":{},"lane":"{}","after":[{}])", step.round, name_of(step.lane),
                        fmt::join(after, ","));
    std::vector<std::string> operations;
    std::vector<std::string> quantizing;
    operations.reserve(step.messages.size());
    for (const program::Message& message : step.messages) operations.push_back(text_of(message));
    for (const program::Kernel& kernel : step.kernels) {
      for (const program::Move& move : kernel.moves) {
        const bool aside = program_.buffers[move.to.buffer].only_quantized;
        (aside ? quantizing : operations).push_back(text_of(move));
      }
      for (const program::Quantize& task : kernel.quantizes) {
        (caller_quantizes(job_.workload()) ? quantizing : operations).push_back(text_of(task));
      }
    }
    write_list("operations", operations);
    if (!quantizing.empty()) write_list("quantize", quantizing);
    out_ << "}";
  }

  [[nodiscard]] std::string text_of(const program::View& view, const Shape& shape) const {
    return view_text(program_.buffers[view.buffer], view, shape);
  }

  [[nodiscard]] std::string text_of(const program::Message& message) const {
    std::string ends;
    if (message.bytes > 0) {
      const Operation& transfer = lowering_.issued()[message.id];
      const DType dtype = transfer.from.dtype;
      const std::string own = text_of({message.buffer, dtype, message.offset / size_of(dtype), {1}},
                                      {transfer.range.size()});
      const std::string remote =
          remote_text(job_, message.sends ? transfer.to[0] : transfer.from, transfer.range);
      ends = fmt::format(R"(,"from":{},"to":{})", message.sends ? own : remote,
                         message.sends ? remote : own);
    }
    return fmt::format(R"({{"kind":"{}","peer":{},"id":{},"hop":0{}}})",
                       message.sends ? "send" : "receive", message.peer, message.id, ends);
  }

  [[nodiscard]] std::string text_of(const program::Move& move) const {
    using Kind = program::Move::Kind;
    const std::string to = text_of(move.to, move.shape);
    if (move.kind == Kind::zero) return fmt::format(R"({{"kind":"zero","to":{}}})", to);
    if (move.kind == Kind::divide) {
      return fmt::format(R"({{"kind":"divide","divisor":{},"to":{}}})", move.divisor, to);
    }
    const std::string kind = move.kind == Kind::copy
                                 ? R"("copy")"
                                 : fmt::format(R"("reduce","op":"{}")", name_of(move.op));
    return fmt::format(R"({{"kind":{},"from":{},"to":{}}})", kind, text_of(move.from, move.shape),
                       to);
  }

  /// A rank can have tens of thousands of these, so they name a buffer by its place in a list.
  [[nodiscard]] std::string text_of(const program::Quantize& task) const {
    const auto matrix = [&](const program::View& view) {
      const program::Buffer& buffer = program_.buffers[view.buffer];
      if (buffer.space == Space::scratch)
        return fmt::format(R"(["scratch","{}",0,{},{}])", name_of(view.dtype), view.offset,
                           fmt::join(view.strides, ","));
      return fmt::format(R"(["{}",{},{},{},{}])",
                         buffer.only_quantized ? "quantize_buffers" : "buffers",
                         listed_.at(&buffer - buffer.copy), buffer.copy, view.offset,
                         fmt::join(view.strides, ","));
    };
    return fmt::format(
        R"({{"kind":"quantize","shape":[{}],"block":{},"block_columns":{},"part":{},"parts":{},"values":{},)"
        R"("codes":{},"scales":{}}})",
        fmt::join(task.shape, ","), task.block, task.block_columns, task.part, task.parts,
        matrix(task.values), matrix(task.codes), matrix(task.scales));
  }

  std::ostream& out_;
  const Job& job_;
  const program::Lowering& lowering_;
  const program::Program& program_;
  std::unordered_map<const program::Buffer*, std::size_t> listed_;  // by first copy
};

void write_export(std::ostream& out, const Plan& plan, std::optional<Rank> only) {
  if (plan.schedule.library) {
    throw NotApplicable(fmt::format(
        "the strategy {} stands for NCCL's own call, so it has no steps to export; plan with "
        "another, such as auto",
        plan.strategy));
  }
  const Job& job = *plan.job;
  const std::vector<Quantization>& quantizations = job.workload().quantizations;
  const char* quantize = !caller_quantizes(job.workload())            ? "null"
                         : quantizations.front().side == Side::source ? R"("source")"
                                                                      : R"("target")";
  out << fmt::format(
      R"({{"format":"restitch-export","version":1,"scenario":{},"strategy":{},"digest":"{}",)"
      R"("quantize":{},"world_size":{},{}"ranks":[)",
      exported_name(job.name()), exported_name(plan.strategy), digest_of(plan), quantize,
      job.workload().ranks.back() + 1, only ? fmt::format(R"("only_rank":{},)", *only) : "");
  const program::Lowering lowering(plan);
  const std::vector<Rank> ranks = only ? std::vector{*only} : job.workload().ranks;
  for (const Rank rank : ranks) {
    const program::Program lowered = lowering.program_of({rank});
    report_progress("exporting", static_cast<double>(rank) / job.topology.gpus());
    out << (rank == ranks.front() ? "\n" : ",\n");
    ProgramWriter(out, job, lowering, lowered).write();
  }
  out << "\n]}\n";
}

}  // namespace

void write_rank_programs(std::ostream& out, const Plan& plan) { write_export(out, plan, {}); }

void write_rank_program(std::ostream& out, const Plan& plan, Rank rank) {
  write_export(out, plan, rank);
}

}  // namespace restitch
