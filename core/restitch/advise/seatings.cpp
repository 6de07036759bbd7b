// Starts from regular seatings, matches ranks that have bytes in common where the sides share GPUs,
// and then swaps runs of ranks for as long as that lowers the traffic's score.

#include "restitch/advise/seatings.hpp"

#include <boost/container_hash/hash.hpp>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "restitch/advise/assignment.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/framework/deployment.hpp"
#include "restitch/layout/layout_file.hpp"

namespace restitch {
namespace {

/// In steps of Traffic::score: a second or two. A count, so that the advice is the same on any
/// machine.
constexpr Index swap_effort = 300'000'000;
/// Matching takes the square of this in memory, and up to its cube in time.
constexpr std::size_t most_matched_ranks = 2048;
/// With fewer swaps than this for each, a large job searches from fewer seatings.
constexpr Index tries_of_a_start = 500;
constexpr std::size_t most_seatings = 48;
/// A seating whose score is further than this from the best is not worth simulating.
constexpr double promising_ratio = 1.25;
/// Scores closer than this differ by rounding.
constexpr double same_score = 1e-9;

using Gains = std::vector<std::vector<double>>;

class SeatingSearch {
 public:
  SeatingSearch(const Job& job, RankGroups groups)
      : topology_(job.topology),
        traffic_(job),
        groups_(std::move(groups)),
        given_(seating_of(job)) {
    for (const Cluster& pool : job.cluster().parts())
      pool_of_.resize(pool_of_.size() + pool.gpus(), pool_of_.empty() ? 0 : pool_of_.back() + 1);
    pool_of_.resize(topology_.gpus());
    shared_ = given_[0].size() + given_[1].size() - job.workload().ranks.size();
    const std::vector<Seating> regular = regular_seatings(job.workload().ranks);
    for (const int side : {0, 1}) {
      for (const int size : groups_[side]) {
        int fewest = span_of(given_[side], size);
        for (const Seating& seating : regular)
          fewest = std::min(fewest, span_of(seating[side], size));
        spans_[side].push_back(fewest);
      }
    }
    consider(given_);
    for (const Seating& seating : regular) consider(seating);
  }

  std::vector<Seating> run() && {
    if (shared_ > 0 && std::max(given_[0].size(), given_[1].size()) <= most_matched_ranks) {
      const Gains common = traffic_.common_bytes();
      for (const Seating& start : found()) match(start, common);
    }
    // The second round starts from the neighbours that the first has met.
    for (int round = 0; round < 2; ++round) {
      const Index tries = swap_effort / 2 / traffic_.effort();
      std::vector<Seating> starts = found();
      starts.resize(std::min(std::ssize(starts), 1 + tries / tries_of_a_start));
      for (const Seating& start : starts) {
        report_progress("swapping ranks", 0);
        swap_runs(start, tries / std::ssize(starts));
      }
    }
    const double worst = found_.empty() ? 0 : found_.begin()->first * promising_ratio;
    std::erase_if(found_, [&](const auto& entry) { return entry.first > worst; });
    std::vector<Seating> seatings = found();
    // The planner breaks ties by rank, so a mirror image may be a few percent faster.
    if (!seatings.empty()) seatings.push_back(mirrored(seatings.front()));
    std::erase(seatings, given_);
    return seatings;
  }

 private:
  /// Each side in order on its own GPUs. Then, on the job's GPUs and on the cluster's first, both
  /// sides cut into equal parts that take turns, or sides that share GPUs on top of each other.
  [[nodiscard]] std::vector<Seating> regular_seatings(const std::vector<Rank>& used) const {
    std::vector<Seating> seatings{given_};
    for (std::vector<Rank>& ranks : seatings[0]) std::ranges::sort(ranks);
    std::vector<Rank> first(used.size());
    std::iota(first.begin(), first.end(), 0);
    for (const std::vector<Rank>& gpus : {used, first}) {
      if (shared_ > 0) {
        seatings.push_back({std::vector(gpus.begin(), gpus.begin() + std::ssize(given_[0])),
                            std::vector(gpus.end() - std::ssize(given_[1]), gpus.end())});
        continue;
      }
      const std::size_t most = std::gcd(given_[0].size(), given_[1].size());
      for (std::size_t parts = 1; parts <= most; ++parts) {
        if (most % parts != 0) continue;
        for (const int leader : {0, 1}) {
          Seating& seating = seatings.emplace_back();
          for (std::size_t i = 0; i < gpus.size(); ++i) {
            const bool leads = i % (gpus.size() / parts) < given_[leader].size() / parts;
            seating[leads ? leader : 1 - leader].push_back(gpus[i]);
          }
        }
      }
    }
    std::erase_if(seatings, [&](const Seating& seating) { return !keeps_pools(seating); });
    return seatings;
  }

  /// The most domains that a group of this size lies in.
  [[nodiscard]] int span_of(const std::vector<Rank>& ranks, int size) const {
    std::vector<std::size_t> last_group(topology_.domains(), ranks.size());
    int most = 0;
    int span = 0;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      if (i % size == 0) span = 0;
      if (std::exchange(last_group[topology_.domain_of(ranks[i])], i / size) != i / size) ++span;
      most = std::max(most, span);
    }
    return most;
  }

  [[nodiscard]] bool keeps_pools(const Seating& seating) const {
    return std::ranges::all_of(std::array{0, 1}, [&](int side) {
      std::vector<int> surplus(std::ranges::max(pool_of_) + 1);
      for (const Rank rank : seating[side]) ++surplus[pool_of_[rank]];
      for (const Rank rank : given_[side]) --surplus[pool_of_[rank]];
      return std::ranges::max(surplus) == 0;
    });
  }

  [[nodiscard]] bool is_allowed(const Seating& seating) const {
    for (const int side : {0, 1}) {
      for (std::size_t g = 0; g < groups_[side].size(); ++g) {
        if (span_of(seating[side], groups_[side][g]) > spans_[side][g]) return false;
      }
    }
    return keeps_pools(seating);
  }

  [[nodiscard]] std::vector<Seating> found() const {
    std::vector<Seating> seatings;
    for (const auto& [score, seating] : found_) seatings.push_back(seating);
    return seatings;
  }

  /// With the GPUs that it uses of each domain in the opposite order.
  [[nodiscard]] Seating mirrored(Seating seating) const {
    std::vector<std::set<Rank>> used(topology_.domains());
    for (const Rank gpu : std::views::join(seating)) used[topology_.domain_of(gpu)].insert(gpu);
    for (Rank& gpu : std::views::join(seating)) {
      const std::set<Rank>& own = used[topology_.domain_of(gpu)];
      gpu = *std::next(own.rbegin(), std::distance(own.begin(), own.find(gpu)));
    }
    return seating;
  }

  /// The same for seatings that differ only by exchanging whole domains, or GPUs within one.
  [[nodiscard]] std::size_t shape_of(const Seating& seating) const {
    std::vector<std::array<int, 2>> guests(topology_.gpus(), {-1, -1});
    for (const int side : {0, 1}) {
      for (int i = 0; i < std::ssize(seating[side]); ++i) guests[seating[side][i]][side] = i;
    }
    std::vector<std::vector<std::array<int, 2>>> domains(topology_.domains());
    for (Rank gpu = 0; gpu < topology_.gpus(); ++gpu)
      domains[topology_.domain_of(gpu)].push_back(guests[gpu]);
    for (auto& domain : domains) std::ranges::sort(domain);
    std::ranges::sort(domains);
    return boost::hash_range(domains.begin(), domains.end());
  }

  /// Keeps the seating if it is new and among the best, and returns its score. Of equals the
  /// earlier come first, which are the more regular.
  double consider(const Seating& seating) {
    if (!is_allowed(seating)) return unlimited;
    const double score = traffic_.score(seating);
    const auto key = static_cast<float>(score);  // without the noise of rounding
    if (score == unlimited || (found_.size() == most_seatings && key >= found_.rbegin()->first))
      return score;
    if (seen_.emplace(key, shape_of(seating)).second) found_.emplace(key, seating);
    if (found_.size() > most_seatings) found_.erase(std::prev(found_.end()));
    return score;
  }

  /// Seats one side at its best for the other, and then that for the first, from either side.
  void match(const Seating& start, const Gains& common) {
    for (const int first : {1, 0}) {
      Seating seating = start;
      for (const int side : {first, 1 - first}) {
        std::set<int> sizes(groups_[side].begin(), groups_[side].end());
        sizes.insert(1);
        for (const int size : sizes) {
          Seating next = seating;
          next[side] = matched(seating, side, size, common);
          if (is_allowed(next) && traffic_.score(next) < traffic_.score(seating) * (1 - same_score))
            seating = std::move(next);
        }
        consider(seating);
      }
    }
  }

  /// The side's GPUs in the order that keeps most bytes in place, where each run of `size` ranks
  /// takes the GPUs of some such run.
  [[nodiscard]] std::vector<Rank> matched(const Seating& seating, int side, int size,
                                          const Gains& common) const {
    const std::vector<Rank>& gpus = seating[side];
    std::vector<int> neighbour(topology_.gpus(), -1);
    for (int i = 0; i < std::ssize(seating[1 - side]); ++i) neighbour[seating[1 - side][i]] = i;
    const auto within = [&](int run, int seats) {
      Gains gains(size, std::vector<double>(size));
      for (int i = 0; i < size; ++i) {
        for (int j = 0; j < size; ++j) {
          const int own = run * size + i;
          if (const int other = neighbour[gpus[seats * size + j]]; other >= 0)
            gains[i][j] = side == 0 ? common[own][other] : common[other][own];
        }
      }
      std::vector<int> order = size == 1 ? std::vector{0} : best_assignment(gains);
      double sum = 0;
      for (int i = 0; i < size; ++i) sum += gains[i][order[i]];
      return std::pair{sum, std::move(order)};
    };
    const int runs = static_cast<int>(gpus.size()) / size;
    Gains gains(runs, std::vector<double>(runs));
    for (int run = 0; run < runs; ++run) {
      for (int seats = 0; seats < runs; ++seats) gains[run][seats] = within(run, seats).first;
    }
    const std::vector<int> seats = best_assignment(gains);
    std::vector<Rank> ranks;
    for (int run = 0; run < runs; ++run) {
      for (const int j : within(run, seats[run]).second)
        ranks.push_back(gpus[seats[run] * size + j]);
    }
    return ranks;
  }

  /// Long runs first. Sides that share no GPU also swap with each other.
  void swap_runs(Seating seating, Index tries) {
    std::set<int, std::greater<>> lengths;
    for (const int side : {0, 1}) {
      for (int length = 1; length < std::ssize(seating[side]); ++length) {
        if (std::ssize(seating[side]) % length == 0) lengths.insert(length);
      }
    }
    double least = traffic_.score(seating);
    for (double before = unlimited; least < before && tries > 0;) {
      before = least;
      for (const int length : lengths) {
        std::vector<std::pair<int, std::span<Rank>>> runs;
        for (const int side : {0, 1}) {
          for (int i = 0; i + length <= std::ssize(seating[side]); i += length)
            runs.emplace_back(side, std::span(seating[side]).subspan(i, length));
        }
        for (std::size_t a = 0; a < runs.size(); ++a) {
          for (std::size_t b = a + 1; b < runs.size() && tries > 0; ++b) {
            if (shared_ > 0 && runs[a].first != runs[b].first) continue;
            --tries;
            std::ranges::swap_ranges(runs[a].second, runs[b].second);
            const double score = consider(seating);
            if (score < least * (1 - same_score)) {
              least = score;
            } else {
              std::ranges::swap_ranges(runs[a].second, runs[b].second);
            }
          }
        }
      }
    }
  }

  const Topology& topology_;
  Traffic traffic_;
  RankGroups groups_;
  RankGroups spans_;  // the most domains for each of groups_
  Seating given_;
  std::vector<int> pool_of_;                      // by GPU
  std::size_t shared_ = 0;                        // GPUs with a rank of each side
  std::multimap<float, Seating> found_;           // by score
  std::set<std::pair<float, std::size_t>> seen_;  // scores and shapes
};

}  // namespace

RankGroups rank_groups_of(const Job& job) {
  const Node* written = job.scenario.document.find("weight_sync");
  if (written == nullptr) return {};
  Node section = *written;
  RankGroups groups;
  for (const Side side : {Side::source, Side::target}) {
    std::vector<int>& sizes = groups[static_cast<int>(side)];
    if (const Node* file = section.at(side == Side::source ? "source" : "target").find("layout")) {
      sizes.push_back(static_cast<int>(load_layout(file->text()).files.size()));
      continue;
    }
    const framework::Deployment deployment = framework::read_deployment(
        section, side, family::read_checkpoint(section, {}), ranks_of_side(job.workload(), side));
    const framework::Degrees& degrees = deployment.degrees;
    sizes.push_back(static_cast<int>(degrees.tp));
    if (!deployment.framework->is_engine()) continue;
    Index engine = 1;
    for (const framework::Degree degree : deployment.framework->grid) engine *= degrees.*degree;
    sizes.push_back(static_cast<int>(engine));
  }
  return groups;
}

std::vector<Seating> promising_seatings(const Job& job, const RankGroups& groups) {
  return SeatingSearch(job, groups).run();
}

}  // namespace restitch
