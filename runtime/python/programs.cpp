// The front end of formulas, for segfold/_programs.py.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "generators/formula/stages.hpp"
#include "runtime/jit/request.hpp"
#include "runtime/python/bindings.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::python {
namespace {

using formula::Program;
using Names = std::vector<std::string>;

void parse(Program* self, const nb::bytes& text, bool is_limited) {
  const auto origin = is_limited ? formula::Origin::user : formula::Origin::printed;
  new (self) Program(formula::parse({text.c_str(), text.size()}, {}, origin));
}

auto describe(const Program& program) {
  std::vector<std::tuple<std::string, std::vector<int>, int, int, std::string>> tensors;
  for (const formula::Tensor& tensor : program.tensors) {
    tensors.emplace_back(tensor.name, tensor.shape, tensor.range, tensor.of,
                         core::info(tensor.type).name);
  }
  return tensors;
}

auto extents_of(const Program& program) {
  std::vector<std::tuple<std::string, int64_t, bool, int64_t>> extents;
  for (const formula::Extent& extent : program.extents) {
    extents.emplace_back(extent.name, extent.least, extent.is_column && !extent.is_free,
                         extent.given.value_or(-1));
  }
  return extents;
}

auto axes_of(const Program& program) {
  std::map<std::string, int> axes;
  for (const formula::Axis& axis : program.axes) axes[axis.name] = axis.extent;
  return axes;
}

std::vector<core::Type> types_of(const Names& names) {
  std::vector<core::Type> types;
  for (const std::string& name : names) types.push_back(core::find_type(name).value());
  return types;
}

// As it would be compiled for these types and extents. An extent of 0 is left free.
Program specialised(const Program& program, const Names& types, const std::vector<int64_t>& sizes) {
  return jit::specialised(program, types_of(types), jit::constants_of(program, sizes));
}

}  // namespace

void bind_programs(nb::module_& module) {
  const nb::exception<formula::Mistake> error(module, "FormulaError", PyExc_ValueError);
  error.attr("__module__") = "segfold";
  error.attr("__doc__") = "A mistake in a formula, or a call whose shapes do not fit it.";

  module.def("axis_line", [](const nb::bytes& text, const Names& names) {
    return formula::with_axes({text.c_str(), text.size()}, names).substr(text.size());
  });
  nb::class_<formula::Schedule>(module, "Schedule")
      .def("__init__", [](formula::Schedule* self, const nb::bytes& text) {
        new (self) formula::Schedule(formula::Schedule::parse({text.c_str(), text.size()}));
      });
  nb::class_<Program>(module, "Program")
      .def("__init__", parse)
      .def("__str__", [](const Program& program) { return formula::print(program); })
      .def_prop_ro("tensors", describe)
      .def_prop_ro("extents", extents_of)
      .def_prop_ro("axes", axes_of)
      .def_ro("inputs", &Program::inputs)
      .def_prop_ro("results", &Program::results)
      .def("find_extent",
           [](const Program& program, const std::string& name) {
             return formula::find_extent(program, name);
           })
      .def("hint_for", formula::hint_for)
      .def("specialised", specialised)
      .def("derived", [](const Program& program,
                         const std::string& steps) { return formula::derive(program, steps); })
      .def("stretches",
           [](const Program& program, const Names& types, int input) {
             return formula::stretches_of(program, types_of(types), input);
           })
      .def("worth_saving", formula::worth_saving)
      .def("inputs_read", formula::inputs_read);
}

}  // namespace segfold::python
