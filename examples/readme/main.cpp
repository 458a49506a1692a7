#include <iostream>
#include <segfold/segfold.hpp>

int main() {
  const std::vector<float> prices = {5, 1, 7, 2, 4};
  const std::vector<int> shops = {2, 0, 2, 0, 1};
  std::vector<float> cheapest(3);
  segfold::unsorted_segment_min(prices, shops, 3, cheapest);
  for (float price : cheapest) std::cout << price << '\n';  // 1, 4, 5
}
