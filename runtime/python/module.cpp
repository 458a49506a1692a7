// segfold._native. The package names and documents the operators.
#include <string>

#include "runtime/cuda/library.hpp"
#include "runtime/python/arguments.hpp"
#include "runtime/python/bindings.hpp"
#include "runtime/python/call.hpp"
#include "runtime/python/shutdown.hpp"

namespace segfold::python {
namespace {

// Of an operator with one result. None if the call needs more.
nb::object run_plain(int32_t op, const nb::tuple& arguments, const nb::dict& keywords,
                     nb::handle kind) {
  Call call(op);
  if (!call.bind_plain(arguments, keywords, kind)) return nb::none();
  call.run();
  return call.result(core::kInputs);
}

nb::list run(int32_t op, const nb::dict& given) {
  Call call(op);
  call.bind(given);
  call.run();
  return call.results();
}

int64_t find_num_segments(nb::handle ids) {
  nb::dict given;
  given["ids"] = ids;
  Call call(SEGFOLD_GROUP_SEGMENTS);
  call.bind(given);
  return call.num_segments();
}

void load_tuning(Tuning* self, nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0) {
    nb::raise_python_error();
  }
  const auto bytes = nb::steal<nb::bytes>(encoded);
  segfold_tuning* loaded = nullptr;
  check(segfold_tuning_load(bytes.c_str(), &loaded));
  Tuning read{{loaded, segfold_tuning_free}};
  check(core::guard("Tuning", [&] { read.entries = tuning::read_file(bytes.c_str()); }));
  read.digest = std::hash<std::string>()(tuning::format(read.entries));
  new (self) Tuning(std::move(read));
}

void set_threads(nb::handle threads) {
  check(segfold_set_threads(read_int32("set_threads", "threads", threads)));
}

// Waits for a CUDA stream, on behalf of a framework that has no way to.
void wait_for(int ordinal, uintptr_t stream) {
  const nb::gil_scoped_release released;
  const auto pop = [](void* context) {
    reinterpret_cast<int (*)(void**)>(cuda::find_function("cuCtxPopCurrent_v2"))(&context);
  };
  void* context = cuda::primary_context(ordinal);
  cuda::call("cuCtxPushCurrent_v2", context);
  const std::unique_ptr<void, decltype(pop)> current(context, pop);
  cuda::call("cuStreamSynchronize", reinterpret_cast<void*>(stream));
}

void check_gpus() {
  check([] {
    const WithoutGil released;
    return segfold_check(nullptr);
  }());
}

}  // namespace
}  // namespace segfold::python

NB_MODULE(_native, module) {
  using namespace segfold::python;
  prepare_for_shutdown();
  // Whoever forks after calls on NumPy's arrays does not expect PyTorch's threads to have started.
  segfold::core::leave_openmp_alone();
  module.attr("version") = segfold_version();
  module.def("run_plain", run_plain, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::call_guard<InCall>());
  module.def("run", run, nb::call_guard<InCall>());
  module.def("count_segments", find_num_segments, nb::call_guard<InCall>());
  module.def("check", check_gpus, nb::call_guard<InCall>(),
             "Waits for the GPUs in use, and raises ValueError if any ids on them were bad.");
  module.def("wanted_of", wanted_of);
  module.def("wait_for", wait_for);
  module.def(
      "set_threads", set_threads, nb::arg("threads"), nb::call_guard<InCall>(),
      "Sets the default number of CPU threads. 0 returns to SEGFOLD_THREADS, or every core.");
  module.def("get_threads", segfold_get_threads, "The default number of CPU threads.");
  nb::class_<Tuning>(module, "Tuning",
                     "Tuning(path) reads a file written by `segfold tune`. Pass it as tuning=.")
      .def_ro("_digest", &Tuning::digest)
      .def("__init__", load_tuning, nb::arg("path"), nb::call_guard<InCall>());
  bind_programs(module);
  bind_runners(module);
  bind_stock(module);
  bind_xla(module);
}
