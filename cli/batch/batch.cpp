// `restitch batch`: runs the points that the output folder lacks, then merges all that it has.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/batch/outputs.hpp"
#include "cli/batch/workers.hpp"
#include "cli/command.hpp"
#include "cli/points.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/progress.hpp"

namespace restitch::cli {
namespace {

struct BatchArguments {
  std::vector<std::string> paths;
  std::string output;
  std::string jobs;
  std::string shard = "0/1";
};

/// Every `count`-th point of the batch, from the `index`-th on.
struct BatchShard {
  Index index = 0;
  Index count = 1;
};

struct BatchWork {
  Index total = 0;
  Index ran = 0;
  Index reused = 0;
  int status = 0;
};

Index whole_option(const char* name, std::string text, Index min, Index max) {
  Node value = scalar_node(std::move(text));
  value.path = name;
  return value.integer(min, max);
}

BatchShard parse_batch_shard(const std::string& text) {
  const auto slash = text.find('/');
  if (slash == std::string::npos)
    throw InputError(fmt::format("--shard {}: write it as I/N, such as 0/4", text));
  const BatchShard shard{whole_option("--shard", text.substr(0, slash), 0, 1'000'000),
                         whole_option("--shard", text.substr(slash + 1), 1, 1'000'000)};
  if (shard.index >= shard.count) {
    throw InputError(fmt::format("--shard {}: shards count from 0, so the last is {}/{}", text,
                                 shard.count - 1, shard.count));
  }
  return shard;
}

Json failed_point(const Source& source, Index point, const std::string& error, int status) {
  return {{"scenario", source.file.stem().string()},
          {"error", error},
          {"status", status},
          {"point",
           source.sweep ? Json::parse(to_json_text(source.sweep->values(point))) : Json::object()}};
}

/// A point that ended in an error is tried again, since the cause may have been the machine.
void take_point(const Source& source, Index point, const Store& store, Workers& workers,
                BatchWork& work) {
  const std::string key = store.key(source, point);
  if (const std::optional<Json> result = store.find(key); result && !result->contains("error")) {
    ++work.reused;
    work.status = std::max(work.status, status_of(*result));
    return;
  }
  const auto run_and_save = [&] {
    store.save(key, source.sweep ? run_point(*source.sweep, point, source.file, "")
                                 : failed_point(source, point, source.error, 2));
  };
  workers.start(run_and_save, [&source, point, key, &store, &work](const std::string& crash) {
    if (!crash.empty())
      store.save(key, failed_point(source, point, "the point crashed with " + crash, 3));
    const std::optional<Json> result = store.find(key);
    if (!result) throw BackendError("a result has vanished; is the output folder being removed?");
    ++work.ran;
    work.status = std::max(work.status, status_of(*result));
  });
}

BatchWork run_points(const Sources& sources, const Store& store, BatchShard shard, int jobs) {
  BatchWork work{.total = ceil_div(sources.points() - shard.index, shard.count)};
  const auto show = [&] {
    const Index done = work.ran + work.reused;
    report_progress(fmt::format("{} of {} points", done, work.total),
                    static_cast<double>(done) / static_cast<double>(work.total));
  };
  Workers workers(jobs, show);
  Index ordinal = 0;
  for (const Source& source : sources.all) {
    for (Index point = 0; point < source.points(); ++point) {
      if (ordinal++ % shard.count != shard.index) continue;
      take_point(source, point, store, workers, work);
      show();
    }
  }
  workers.finish();
  return work;
}

std::string batch_summary(const Sources& sources, const BatchWork& work, const Merged& merged,
                          const std::filesystem::path& output) {
  std::string text;
  if (!sources.passed_over.empty()) {
    const std::size_t more = sources.passed_over.size() - 1;
    text += fmt::format("Passed over, as no scenario: {}{}\n", sources.passed_over.front(),
                        more > 0 ? fmt::format(" and {} more", more) : "");
  }
  for (const std::string& failure : merged.failures) text += fmt::format("FAILED {}\n", failure);
  if (const Index more = merged.failed - std::ssize(merged.failures); more > 0)
    text += fmt::format("... and {} more\n", more);
  if (merged.too_large > 0)
    text += fmt::format("Points that DO NOT FIT their GPUs: {}\n", merged.too_large);
  if (merged.kept > 0)
    text += fmt::format("Results of other batches, kept in the folder: {}\n", merged.kept);
  return text + fmt::format("Points: {} ok, {} failed{} ({} run now, {} reused). See {}\n",
                            merged.passed, merged.failed,
                            merged.pending > 0 ? fmt::format(", {} pending", merged.pending) : "",
                            work.ran, work.reused, (output / "report.html").string());
}

int run_batch(const BatchArguments& given, const Invocation& invocation) {
  if (given.output.empty()) throw InputError("name the output folder with -o DIR");
  const BatchShard shard = parse_batch_shard(given.shard);
  const auto jobs = static_cast<int>(
      given.jobs.empty() ? usable_cores() : whole_option("--jobs", given.jobs, 1, 4096));
  const Sources sources = find_sources(given.paths, invocation.settings);
  const std::filesystem::path output = given.output;
  const Store store(output);
  check_outputs(sources, store, output);
  const BatchWork work = run_points(sources, store, shard, jobs);

  report_progress("writing the results", 1);
  const std::vector<Listing> listings = listings_of(sources, store);
  const Merged merged = write_outputs(sources, listings, store, output);
  if (invocation.json) {
    print_results(listings, store);
  } else {
    print(batch_summary(sources, work, merged, output));
  }
  if (shard.count == 1 && merged.pending > 0)
    throw InputError(
        "a model, layout, stack or cluster file changed while the batch ran; run it again");
  return work.status;
}

}  // namespace

Action declare_batch(Arguments& arguments) {
  auto given = std::make_shared<BatchArguments>();
  arguments.texts("paths", given->paths, "Scenarios, sweeps, folders of them, or examples");
  arguments.text("-o,--output", given->output,
                 "The folder for the results; points that it already has are not run again");
  arguments.text("-j,--jobs", given->jobs, "Points at a time; by default one for each core");
  arguments.text("--shard", given->shard,
                 "I/N: run only share I of N, from 0; shards with one output folder merge");
  return [given](const Invocation& invocation) { return run_batch(*given, invocation); };
}

}  // namespace restitch::cli
