#include "runtime/python/torch_threads.hpp"

#include "runtime/python/arguments.hpp"

namespace segfold::python {
namespace {

// 0 until the program has imported it. Asking also gives this thread's OpenMP that number.
int32_t threads_of_pytorch() {
  static const nb::handle name = nb::str("torch").release();
  static nb::handle ask;
  if (!ask.is_valid()) {
    const nb::handle torch = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
    if (!torch.is_valid() || !nb::hasattr(torch, "get_num_threads")) return 0;
    ask = nb::getattr(torch, "get_num_threads").release();
  }
  return nb::cast<int32_t>(ask());
}

}  // namespace

Threads threads_for(nb::handle exchange) {
  const int32_t count = threads_of_pytorch();
  const bool has_tensors =
      exchange.is_valid() && nb::cast<bool>(exchange.attr("framework").attr("has_openmp"));
  if (count == 0 || (count > 1 && !has_tensors)) return {};
  Threads threads{count > 1 ? core::openmp_team().pool : segfold_pool{}};
  if (threads.pool.run != nullptr) return threads;
  core::guard("threads", [&] { threads.count = core::threads_beside(count); });  // the call reports
  return threads;
}

}  // namespace segfold::python
