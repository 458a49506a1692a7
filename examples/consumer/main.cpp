#include <iostream>
#include <segfold/segfold.hpp>

int main() try {
  const std::vector<float> edges = {10, 20, 30};
  const std::vector<float> values = {25, 5, 30};
  std::vector<int> buckets(3);
  segfold::upper_bound(edges, values, buckets);
  std::cout << buckets[0] << ' ' << buckets[1] << ' ' << buckets[2] << '\n';  // 2 0 3
} catch (const segfold::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
