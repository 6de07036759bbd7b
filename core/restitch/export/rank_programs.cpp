#include "restitch/export/rank_programs.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>
#include <set>

#include "restitch/base/progress.hpp"
#include "restitch/demand/locate.hpp"
#include "restitch/schedule/steps.hpp"

namespace restitch {
namespace {

std::string exported_name(const std::string& name) {
  return nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Strided elements of one buffer.
struct ExportedView {
  Place place;
  std::string buffer;  // empty in scratch
  Index copy = 0;
  Index offset = 0;
  Shape shape;
  std::vector<Index> strides;

  [[nodiscard]] std::string text() const {
    const std::string named =
        place.space == Space::scratch
            ? ""
            : fmt::format(R"("buffer":{},"copy":{},)", exported_name(buffer), copy);
    return fmt::format(
        R"({{"rank":{},"space":"{}",{}"dtype":"{}","offset":{},"shape":[{}],"strides":[{}]}})",
        place.rank, name_of(place.space), named, name_of(place.dtype), offset,
        fmt::join(shape, ","), fmt::join(strides, ","));
  }
};

/// Writes the program of one rank.
class RankExporter {
 public:
  RankExporter(std::ostream& out, const Plan& plan, Rank rank)
      : out_(out), job_(*plan.job), schedule_(plan.schedule), rank_(rank) {}

  void write(const Steps& steps, const std::vector<int>& own_steps, Index scratch) {
    out_ << fmt::format(R"({{"rank":{},"scratch_bytes":{},"buffers":[)", rank_, scratch);
    for (const Side side : {Side::source, Side::target}) write_buffers(side);
    open_list(R"(],"steps":[)");
    for (const int id : own_steps) {
      const Step& step = steps.all()[id];
      std::vector<std::ptrdiff_t> after;
      for (const int awaited : step.after) {
        if (awaited != no_step)
          after.push_back(std::ranges::lower_bound(own_steps, awaited) - own_steps.begin());
      }
      item(fmt::format(R"({{"round":{},"lane":"{}","after":[{}])", step.round, name_of(step.lane),
                       fmt::join(after, ",")));
      open_list(R"(,"operations":[)");
      for (const int operation : steps.operations(id)) write_operation(operation);
      out_ << "]}";
      first_ = false;
    }
    out_ << "]}";
  }

 private:
  void open_list(std::string_view text) {
    out_ << text;
    first_ = true;
  }

  void item(std::string_view text) {
    out_ << (std::exchange(first_, false) ? "\n" : ",\n") << text;
  }

  void write_buffers(Side side) {
    std::set<std::string> names;
    for (const Tensor& tensor : job_.workload().tensors) {
      const Holding& holding = tensor.on(side);
      const Shard* shard = holding.layout->shard_of(rank_);
      if (shard == nullptr) continue;
      const auto [name, added] = names.insert(holding.buffer_prefix + shard->buffer_suffix);
      if (!added) continue;
      item(fmt::format(R"({{"space":"{}","buffer":{},"copies":{},"dtype":"{}","elements":{}}})",
                       side == Side::source ? "source" : "target", exported_name(*name),
                       tensor.count, name_of(holding.dtype), shard->buffer_elements));
    }
  }

  /// Where `place` has one extent of `range`.
  [[nodiscard]] ExportedView view_of(const Place& place, Range range, const Extent& extent) const {
    const Shape shape = extents(extent.box);
    if (place.space == Space::scratch) {
      return {.place = place,
              .offset = place.offset / size_of(place.dtype) + extent.position - range.begin,
              .shape = shape,
              .strides = row_major_strides(shape)};
    }
    const Side side = place.space == Space::source ? Side::source : Side::target;
    const Holding& holding = job_.workload().tensors[extent.tensor].on(side);
    Tile tile = locate(job_.workload(), extent, side, place.rank);
    return {
        place,       holding.buffer_prefix + holding.layout->shard_of(place.rank)->buffer_suffix,
        extent.copy, tile.offset,
        shape,       std::move(tile.strides)};
  }

  /// All of `range`, which `place` has as one run of memory.
  [[nodiscard]] std::string run_of(const Place& place, Range range) const {
    ExportedView view =
        view_of(place, range, extents_of(job_.demand, {range.begin, range.begin + 1}).front());
    view.shape = {range.size()};
    view.strides = {1};
    return view.text();
  }

  void write_messages(int id, const Operation& operation) {
    for (std::size_t hop = 0; hop < operation.to.size(); ++hop) {
      const Place& from = hop == 0 ? operation.from : operation.to[hop - 1];
      const Place& to = operation.to[hop];
      if (from.rank != rank_ && to.rank != rank_) continue;
      const std::string ends =
          operation.kind == OpKind::signal
              ? ""
              : fmt::format(R"(,"from":{},"to":{})", run_of(from, operation.range),
                            run_of(to, operation.range));
      item(fmt::format(R"({{"kind":"{}","peer":{},"id":{},"hop":{}{}}})",
                       from.rank == rank_ ? "send" : "receive",
                       from.rank == rank_ ? to.rank : from.rank, id, hop, ends));
    }
  }

  void write_local(const Operation& operation) {
    const Range range = operation.range;
    const Reduction reduction = job_.demand.format_at(range.begin).reduction;
    const Place& to = operation.to.front();
    if (operation.kind == OpKind::divide) {
      return item(fmt::format(R"({{"kind":"divide","divisor":{},"to":{}}})", reduction.divisor,
                              run_of(to, range)));
    }
    const std::string kind = operation.kind == OpKind::copy
                                 ? R"("copy")"
                                 : fmt::format(R"("reduce","op":"{}")", name_of(reduction.op));
    const auto write_ends = [&](const std::string& from_view, const std::string& to_view) {
      item(fmt::format(R"({{"kind":{},"from":{},"to":{}}})", kind, from_view, to_view));
    };
    if (operation.from.space == Space::scratch && to.space == Space::scratch)
      return write_ends(run_of(operation.from, range), run_of(to, range));
    for (const Extent& extent : extents_of(job_.demand, range))
      write_ends(view_of(operation.from, range, extent).text(), view_of(to, range, extent).text());
  }

  void write_zero_fill() {
    for (const Tensor& tensor : job_.workload().tensors) {
      const Shard* shard = tensor.target.layout->shard_of(rank_);
      if (shard == nullptr) continue;
      for (const Range padding : shard->padding) {
        ExportedView view{.place = {rank_, Space::target, tensor.target.dtype},
                          .buffer = tensor.target.buffer_prefix + shard->buffer_suffix,
                          .offset = padding.begin,
                          .shape = {padding.size()},
                          .strides = {1}};
        for (; view.copy < tensor.count; ++view.copy)
          item(fmt::format(R"({{"kind":"zero","to":{}}})", view.text()));
      }
    }
  }

  void write_operation(int id) {
    const Operation& operation = schedule_.operations[id];
    if (is_communication(operation.lane)) return write_messages(id, operation);
    if (operation.kind == OpKind::zero_fill) return write_zero_fill();
    // Quantising comes before or after all else, and is left to the caller's own kernels.
    if (operation.kind != OpKind::quantize) write_local(operation);
  }

  std::ostream& out_;
  const Job& job_;
  const Schedule& schedule_;
  Rank rank_;
  bool first_ = true;  // of the innermost list
};

}  // namespace

void write_rank_programs(std::ostream& out, const Plan& plan) {
  if (plan.schedule.library) {
    throw NotApplicable(fmt::format(
        "the strategy {} stands for NCCL's own call, so it has no steps to export; plan with "
        "another, such as auto",
        plan.strategy));
  }
  const Job& job = *plan.job;
  const int gpus = job.topology.gpus();
  const Steps steps(plan.schedule, gpus);
  const std::vector<Index> scratch = scratch_bytes(plan.schedule, gpus);
  std::vector<std::vector<int>> by_rank(gpus);
  for (int id = 0; id < std::ssize(steps.all()); ++id) by_rank[steps.all()[id].rank].push_back(id);

  const std::vector<Quantization>& quantizations = job.workload().quantizations;
  const char* quantize = quantizations.empty()                        ? "null"
                         : quantizations.front().side == Side::source ? R"("source")"
                                                                      : R"("target")";
  out << fmt::format(
      R"({{"format":"restitch-export","version":1,"scenario":{},"strategy":{},"quantize":{},)"
      R"("world_size":{},"ranks":[)",
      exported_name(job.name()), exported_name(plan.strategy), quantize,
      job.workload().ranks.back() + 1);
  for (const Rank rank : job.workload().ranks) {
    report_progress("exporting", static_cast<double>(rank) / gpus);
    out << (rank == job.workload().ranks.front() ? "\n" : ",\n");
    RankExporter(out, plan, rank).write(steps, by_rank[rank], scratch[rank]);
  }
  out << "\n]}\n";
}

}  // namespace restitch
