// The Hungarian method: each row is added along a shortest augmenting path of reduced costs.

#include "restitch/advise/assignment.hpp"

#include <limits>

namespace restitch {

std::vector<int> best_assignment(const std::vector<std::vector<double>>& gains) {
  const auto size = static_cast<int>(gains.size());
  const int root = size;  // a column that holds the row being added
  constexpr int none = -1;
  std::vector<double> row_price(size);
  std::vector<double> column_price(size + 1);
  std::vector<int> row_in(size + 1, none);
  for (int added = 0; added < size; ++added) {
    std::vector<double> distance(size + 1, std::numeric_limits<double>::infinity());
    std::vector<int> before(size + 1, root);
    std::vector<bool> reached(size + 1);
    row_in[root] = added;
    int column = root;
    while (row_in[column] != none) {
      reached[column] = true;
      const int row = row_in[column];
      int nearest = none;
      for (int other = 0; other < size; ++other) {
        if (reached[other]) continue;
        const double cost = -gains[row][other] - row_price[row] - column_price[other];
        if (cost < distance[other]) {
          distance[other] = cost;
          before[other] = column;
        }
        // Among equals a free column ends the path at once.
        if (nearest == none || distance[other] < distance[nearest] ||
            (distance[other] == distance[nearest] && row_in[nearest] != none))
          nearest = other;
      }
      const double step = distance[nearest];
      for (int other = 0; other <= size; ++other) {
        if (reached[other]) {
          row_price[row_in[other]] += step;
          column_price[other] -= step;
        } else {
          distance[other] -= step;
        }
      }
      column = nearest;
    }
    for (; column != root; column = before[column]) row_in[column] = row_in[before[column]];
  }
  std::vector<int> columns(size);
  for (int column = 0; column < size; ++column) columns[row_in[column]] = column;
  return columns;
}

}  // namespace restitch
