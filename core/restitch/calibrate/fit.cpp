// Levenberg-Marquardt over the logarithms of the unknowns.
#include "restitch/calibrate/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "restitch/base/quantity.hpp"

namespace restitch {
namespace {

constexpr double small_error = 0.04;  // about what sites with like hardware differ by
constexpr double slope_step = 1e-4;
constexpr double longest_step = 1;  // a factor of e: the model is far from linear beyond
constexpr int fit_iterations = 80;
constexpr double most_damping = 1e6;

/// Gauss-Jordan elimination. A positive definite matrix needs no pivots.
std::vector<double> solve_linear(std::vector<std::vector<double>> matrix,
                                 std::vector<double> right) {
  for (std::size_t pivot = 0; pivot < right.size(); ++pivot) {
    for (std::size_t row = 0; row < right.size(); ++row) {
      if (row == pivot) continue;
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      for (std::size_t i = pivot; i < right.size(); ++i)
        matrix[row][i] -= factor * matrix[pivot][i];
      right[row] -= factor * right[pivot];
    }
  }
  for (std::size_t row = 0; row < right.size(); ++row) right[row] /= matrix[row][row];
  return right;
}

class FitProblem {
 public:
  using Point = std::vector<double>;

  FitProblem(std::span<const Unknown> unknowns, std::span<const Sample> samples)
      : unknowns_(unknowns), samples_(samples) {
    for (const Unknown& unknown : unknowns) guess_.push_back(std::log(*unknown.fields.front()));
  }

  void solve() {
    Point point = guess_;
    double damping = 1;
    for (int i = 0; i < fit_iterations && damping < most_damping; ++i) improve(point, damping);
    for (std::size_t i = 0; i < point.size(); ++i) {
      const double value = parse_number(fmt::format("{:.4g}", std::exp(point[i])));
      for (double* field : unknowns_[i].fields) *field = value;
    }
  }

 private:
  static double dot(const Point& a, const Point& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  /// Also leaves the unknowns at `point`.
  Point residuals(const Point& point) {
    Point result;
    for (std::size_t i = 0; i < point.size(); ++i) {
      for (double* field : unknowns_[i].fields) *field = std::exp(point[i]);
      result.push_back(unknowns_[i].pull * (point[i] - guess_[i]));
    }
    for (const Sample& sample : samples_) {
      const double error = std::log1p(sample.error());
      const double loss = 2 * sample.weight * (std::hypot(error, small_error) - small_error);
      result.push_back(std::copysign(std::sqrt(loss), error));
    }
    return result;
  }

  /// Takes one step downhill, with as much more damping as that needs.
  void improve(Point& point, double& damping) {
    const std::size_t count = point.size();
    const Point here = residuals(point);
    std::vector<Point> slopes;
    for (std::size_t i = 0; i < count; ++i) {
      Point beside = point;
      beside[i] += slope_step;
      Point slope = residuals(beside);
      for (std::size_t k = 0; k < slope.size(); ++k) slope[k] = (slope[k] - here[k]) / slope_step;
      const bool pinned = point[i] >= std::log(unknowns_[i].max) && dot(slope, here) < 0;
      slopes.push_back(pinned ? Point(slope.size()) : std::move(slope));
    }
    for (; damping < most_damping; damping *= 4) {
      std::vector<Point> normal(count);
      Point downhill;
      for (std::size_t i = 0; i < count; ++i) {
        downhill.push_back(-dot(slopes[i], here));
        for (const Point& other : slopes) normal[i].push_back(dot(slopes[i], other));
        normal[i][i] += damping;
      }
      const Point step = solve_linear(std::move(normal), std::move(downhill));
      Point next = point;
      for (std::size_t i = 0; i < count; ++i) {
        next[i] = std::min(next[i] + std::clamp(step[i], -longest_step, longest_step),
                           std::log(unknowns_[i].max));
      }
      if (const Point there = residuals(next); dot(there, there) < dot(here, here)) {
        point = next;
        damping /= 3;
        return;
      }
    }
  }

  std::span<const Unknown> unknowns_;
  std::span<const Sample> samples_;
  Point guess_;
};

}  // namespace

double Sample::error() const { return predict_nccl(*cluster, call).seconds / seconds - 1; }

void fit(std::span<const Unknown> unknowns, std::span<const Sample> samples) {
  FitProblem(unknowns, samples).solve();
}

double median_error(std::span<const Sample> samples) {
  std::vector<double> errors;
  for (const Sample& sample : samples) errors.push_back(std::abs(sample.error()));
  std::ranges::sort(errors);
  return (errors[(errors.size() - 1) / 2] + errors[errors.size() / 2]) / 2;
}

}  // namespace restitch
