// Makes the one call that this build holds, and some that it leaves out.
#include <iostream>
#include <segfold/segfold.hpp>

namespace {

template <class Call>
void print_failure(const Call& call) try {
  call();
} catch (const segfold::Error& error) {
  std::cout << error.status() << ' ' << error.what() << '\n';
}

}  // namespace

int main() {
  const std::vector<float> edges = {10, 20, 30};
  const std::vector<float> values = {25, 5, 30};
  const std::vector<int> whole = {1, 2, 3};
  std::vector<int> out(3);
  std::vector<int> count(1);
  print_failure([&] { segfold::upper_bound(edges, values, out); });
  std::cout << out[0] << ' ' << out[1] << ' ' << out[2] << '\n';

  print_failure([&] { segfold::lower_bound(edges, values, out); });
  print_failure([&] { segfold::equal_count(edges, values, count); });
  print_failure([&] { segfold::upper_bound(whole, whole, out); });
  print_failure([&] {
    segfold::upper_bound(segfold::Tensor(edges).on_cuda(), segfold::Tensor(values).on_cuda(),
                         segfold::MutableTensor(out).on_cuda());
  });
}
