#pragma once

#include <span>
#include <string>
#include <vector>

#include "restitch/planner/collective/nccl.hpp"

// Fits constants of clusters to measured times of NCCL's collectives.
namespace restitch {

/// A positive constant. All of `fields` get the same value; the first holds the starting guess.
struct Unknown {
  std::string key;
  std::vector<double*> fields;
  double max = unlimited;
  double pull = 1;  // back towards the guess, which decides what the samples leave open
};

struct Sample {
  const Cluster* cluster = nullptr;
  NcclCall call;
  double seconds = 0;
  double weight = 1;

  /// Predicted over measured, less 1.
  [[nodiscard]] double error() const;
};

/// Minimises the weighted errors in the logarithm of time: their squares while they are small and
/// their magnitudes beyond, so that a few stray rows do not drag the rest. An unknown that no
/// sample depends on keeps its guess. The results have four significant digits.
void fit(std::span<const Unknown> unknowns, std::span<const Sample> samples);

/// The median of the errors' magnitudes. `samples` is not empty.
double median_error(std::span<const Sample> samples);

}  // namespace restitch
