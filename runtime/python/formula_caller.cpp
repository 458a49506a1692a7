#include "runtime/python/formula_caller.hpp"

#include <nanobind/stl/vector.h>

#include "runtime/python/arguments.hpp"
#include "runtime/python/shutdown.hpp"

namespace segfold::python {
namespace {

constexpr int64_t kOpen = -1;

}  // namespace

FormulaCaller::FormulaCaller(const formula::Program& program, const FormulaRunner& runner)
    : program_(program), runner_(runner) {}

bool FormulaCaller::complete(Tensors tensors, Sizes& sizes) const {
  sizes.resize(program_.extents.size(), kOpen);
  const auto shows = [&](int extent, int64_t size) {
    if (sizes[extent] == kOpen) sizes[extent] = size;
    return sizes[extent] == size;
  };
  for (size_t k = 0, next = program_.inputs.size(); k < program_.inputs.size(); ++k) {
    const formula::Tensor& input = program_.tensors[program_.inputs[k]];
    if (tensors[k] == nullptr || tensors[k]->ndim != std::ssize(input.shape) ||
        !std::equal(input.shape.begin(), input.shape.end(), tensors[k]->shape, shows)) {
      return false;
    }
    if (input.range < 0) continue;
    const DLTensor* offsets = tensors[next + 1];
    next += 2;
    if (offsets != nullptr && !(offsets->ndim == 1 && shows(input.range, offsets->shape[0] - 1)))
      return false;
  }
  return std::ranges::equal(sizes, program_.extents, [](int64_t size, const auto& extent) {
    return size == kOpen || (size >= extent.least && size <= core::kMaxExtent);
  });
}

nb::object FormulaCaller::measure(nb::handle arrays, Sizes sizes) const {
  std::vector<DLTensor> views(nb::len(arrays));
  std::vector<const DLTensor*> tensors(views.size());
  for (size_t k = 0; k < views.size(); ++k) {
    if (arrays[k].is_none()) continue;
    if (!view_plain(arrays[k], views[k])) return nb::none();
    tensors[k] = &views[k];
  }
  return complete(tensors, sizes) ? tuple_of(sizes) : nb::none();
}

nb::handle FormulaCaller::result_types(nb::handle operation, nb::handle arrays, Tensors tensors) {
  std::string key;
  for (const DLTensor* input : tensors.first(program_.inputs.size())) {
    key += {static_cast<char>(input->dtype.code), static_cast<char>(input->dtype.bits)};
  }
  if (const auto known = types_.find(key); known != types_.end()) return known->second;
  return types_.emplace(key, operation.attr("result_types")(arrays)).first->second;
}

template <auto kMethod>
nb::list FormulaCaller::invoke(nb::handle operation, nb::handle arrays, Sizes& sizes,
                               std::string& text) {
  const nb::list names = operation.attr("array_names");
  const nb::object leader = operation.attr("leader")(arrays);
  const Exchange exchange("formula", leader[0], leader[1]);
  const size_t count = names.size();
  std::vector<Borrowed> loans(count + program_.results().size());
  std::vector<const DLTensor*> tensors(loans.size());
  for (size_t k = 0; k < count; ++k) {
    const nb::object array = arrays[k];
    if (array.is_none() && k >= program_.inputs.size()) continue;
    exchange.lend(loans[k], names[k], array, false);
    tensors[k] = &loans[k].tensor();
  }
  const nb::handle types = result_types(operation, arrays, tensors);
  if (const Sizes given = sizes;
      !complete(tensors, sizes) || std::ranges::count(sizes, kOpen) > 0) {
    sizes = nb::cast<Sizes>(operation.attr("measured")(arrays, given));
  }

  nb::list results;
  for (size_t k = 0; k < program_.results().size(); ++k) {
    Sizes shape;
    for (const int extent : program_.tensors[program_.results()[k]].shape)
      shape.push_back(sizes[extent]);
    results.append(exchange.allocate(loans[count + k], shape, types[k]));
    tensors[count + k] = &loans[count + k].tensor();
  }
  const Threads threads = threads_for(exchange.has_tensors());
  exchange.run([&] {
    const core::Borrowing borrowed(threads.pool);
    return (runner_.*kMethod)({Tensors(tensors).first(count), Tensors(tensors).subspan(count),
                               sizes, exchange.stream(), threads.count},
                              text);
  });
  nb::list finished;
  for (const nb::handle result : results) finished.append(exchange.finish(result));
  return finished;
}

nb::list FormulaCaller::run(nb::handle operation, nb::handle arrays, Sizes sizes) {
  std::string warning;
  nb::list results = invoke<&FormulaRunner::run>(operation, arrays, sizes, warning);
  if (!warning.empty() && PyErr_WarnFormat(PyExc_RuntimeWarning, 4, "%s", warning.c_str()) != 0)
    nb::raise_python_error();
  return results;
}

nb::object FormulaCaller::explain(nb::handle operation, nb::handle arrays, Sizes sizes) {
  std::string text;
  invoke<&FormulaRunner::explain>(operation, arrays, sizes, text);
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

}  // namespace segfold::python
