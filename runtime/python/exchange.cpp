#include "runtime/python/exchange.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

#include "runtime/python/arguments.hpp"
#include "runtime/python/shutdown.hpp"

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

// Faulting in a large result 4 KiB at a time can take longer than computing it. NumPy asks for huge
// pages by itself, and PyTorch does not.
void ask_for_huge_pages(const DLTensor& dense) {
  constexpr size_t kLeast = size_t{4} << 20;
  size_t bytes = dense.dtype.bits / 8;
  for (int axis = 0; axis < dense.ndim; ++axis) bytes *= dense.shape[axis];
  if (dense.device.device_type != kDLCPU || bytes < kLeast) return;
  void* start = dense.data;
  const auto page = static_cast<size_t>(getpagesize());
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes, MADV_HUGEPAGE);
}

}  // namespace

Threads threads_for(bool has_tensors) {
  const int32_t count = threads_of_pytorch();
  if (count == 0 || (count > 1 && !has_tensors)) return {};
  Threads threads{count > 1 ? core::openmp_team().pool : segfold_pool{}};
  if (threads.pool.run != nullptr) return threads;
  core::guard("threads", [&] { threads.count = core::threads_beside(count); });  // the call reports
  return threads;
}

Exchange::Exchange(const char* subject, nb::handle name, nb::handle first) {
  static nb::handle kind;
  if (!kind.is_valid()) {
    kind = nb::getattr(nb::module_::import_("segfold._frameworks"), "Exchange").release();
  }
  python_ = kind(subject, name, first);
  on_gpu_ = nb::cast<bool>(python_.attr("on_gpu"));
  if (on_gpu_) stream_ = reinterpret_cast<void*>(nb::cast<uintptr_t>(python_.attr("stream")));
  has_tensors_ = nb::cast<bool>(python_.attr("framework").attr("has_openmp"));
}

void Exchange::lend(Borrowed& loan, nb::handle name, nb::handle array, bool writable) const {
  if (has_tensors_ && !on_gpu_ && !writable && loan.try_tensor(array)) return;
  loan.take(python_.attr("lend")(name, array, writable), writable);
}

nb::object Exchange::allocate(Borrowed& loan, std::span<const int64_t> shape,
                              nb::handle type) const {
  const nb::object pair = python_.attr("allocate")(tuple_of(shape), type);
  loan.take(pair[1], true);
  ask_for_huge_pages(loan.tensor());
  return pair[0];
}

void Exchange::run(const std::function<segfold_status()>& work) const {
  std::exception_ptr refusal;
  const core::LentScratch lent([&](size_t bytes) -> void* {
    const nb::gil_scoped_acquire held;
    try {
      Borrowed loan;
      scratch_.push_back(allocate(loan, std::array{static_cast<int64_t>(bytes)}, nb::str("uint8")));
      return static_cast<std::byte*>(loan.tensor().data) + loan.tensor().byte_offset;
    } catch (const nb::python_error&) {
      refusal = std::current_exception();
      return nullptr;
    }
  });
  const segfold_status status = [&] {
    const WithoutGil released;
    return work();
  }();
  if (refusal) std::rethrow_exception(refusal);
  check(status);
}

nb::object Exchange::finish(nb::handle allocated) const {
  return has_tensors_ ? nb::borrow(allocated) : python_.attr("finish")(allocated);
}

nb::object tuple_of(std::span<const int64_t> numbers) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(numbers)));
  if (!tuple.is_valid()) nb::raise_python_error();
  for (Py_ssize_t k = 0; const int64_t number : numbers) {
    PyTuple_SetItem(tuple.ptr(), k++, nb::int_(number).release().ptr());
  }
  return tuple;
}

}  // namespace segfold::python
