#include "runtime/python/arguments.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace segfold::python {
namespace {

PyObject* exception_for(segfold_status status) {
  switch (status) {
    case SEGFOLD_INVALID_TYPE: return PyExc_TypeError;
    case SEGFOLD_OUT_OF_MEMORY: return PyExc_MemoryError;
    case SEGFOLD_NO_DEVICE:
    case SEGFOLD_DEVICE_ERROR:
    case SEGFOLD_INTERNAL_ERROR: return PyExc_RuntimeError;
    default: return PyExc_ValueError;
  }
}

[[noreturn]] void refuse(PyObject* exception, const char* op, const char* name, const char* wanted,
                         nb::handle given) {
  PyErr_Clear();
  PyErr_Format(exception, "%s: %s must be %s, but is %.100R", op, name, wanted, given.ptr());
  throw nb::python_error();
}

// Null if `value` is no integer.
nb::object as_index(nb::handle value) {
  nb::object index = nb::steal(PyNumber_Index(value.ptr()));
  if (!index.is_valid()) PyErr_Clear();
  return index;
}

const char* read_variant(const char* op, nb::handle value) {
  if (!nb::isinstance<nb::str>(value)) refuse(PyExc_TypeError, op, "variant", "a name", value);
  const char* name = nullptr;
  if (PyArg_Parse(value.ptr(), "s", &name) == 0) nb::raise_python_error();
  return name;
}

const segfold_tuning* read_tuning(const char* op, nb::handle value) {
  const Tuning* tuning = nullptr;
  if (!nb::try_cast(value, tuning)) refuse(PyExc_TypeError, op, "tuning", "a Tuning", value);
  return tuning->loaded.get();
}

bool is_true(nb::handle value) { return static_cast<bool>(nb::bool_(value)); }

int64_t read_integer(const char* op, const char* name, nb::handle value) {
  const nb::object index = as_index(value);
  if (!index.is_valid() || PyBool_Check(value.ptr())) {
    refuse(PyExc_TypeError, op, name, "an integer", value);
  }
  int64_t number = 0;
  if (!nb::try_cast(index, number)) refuse(PyExc_ValueError, op, name, "within 64 bits", value);
  return number;
}

segfold_scalar read_scalar(const char* op, const char* name, nb::handle value) {
  segfold_scalar scalar{};
  const nb::object index = PyFloat_Check(value.ptr()) ? nb::object() : as_index(value);
  if (index.is_valid() && nb::try_cast(index, scalar.value.i)) {
    scalar.kind = SEGFOLD_SCALAR_INT;
  } else if (index.is_valid() && nb::try_cast(index, scalar.value.u)) {
    scalar.kind = SEGFOLD_SCALAR_UINT;
  } else {
    scalar = {SEGFOLD_SCALAR_FLOAT, {.f = PyFloat_AsDouble(value.ptr())}};
    if (PyErr_Occurred() != nullptr) {
      refuse(index.is_valid() ? PyExc_ValueError : PyExc_TypeError, op, name,
             "a number that the data's type can hold", value);
    }
  }
  return scalar;
}

std::vector<int32_t> read_axes(const char* op, nb::handle axis) {
  if (!nb::isinstance<nb::tuple>(axis) && !nb::isinstance<nb::list>(axis)) {
    return {read_int32(op, "axis", axis)};
  }
  std::vector<int32_t> axes;
  for (const nb::handle each : axis) axes.push_back(read_int32(op, "axis", each));
  return axes;
}

core::Type read_type(const char* op, nb::handle value) {
  const auto type = core::find_type(nb::str(value).c_str());
  if (!type) refuse(PyExc_TypeError, op, "out_type", "a float or integer type", value);
  return *type;
}

}  // namespace

void check(segfold_status status) {
  if (status == SEGFOLD_OK) return;
  if (PyErr_Occurred() != nullptr) throw nb::python_error();  // see check_interrupt()
  // Unlike PyErr_SetString, this survives a file name that is not UTF-8.
  PyErr_Format(exception_for(status), "%s", segfold_last_error());
  throw nb::python_error();
}

const core::Operator& operator_numbered(int32_t number) {
  if (const core::Operator* op = core::find_operator(number)) return *op;
  throw nb::value_error("no such operator");
}

int32_t read_int32(const char* op, const char* name, nb::handle value) {
  const int64_t number = read_integer(op, name, value);
  if (!std::in_range<int32_t>(number)) refuse(PyExc_ValueError, op, name, "within 32 bits", value);
  return static_cast<int32_t>(number);
}

const char* keyword_of(const core::Option& option) {
  const core::OptionId id = option;
  if (id == "axes") return "axis";
  if (id == "keep_dims") return "keepdims";
  return id == "nondeterministic" ? "deterministic" : option.name;
}

bool is_positional(const core::Option& option) {
  return (core::taking({option}) & core::taking({"num_segments", "axes", "keep_dims"})) != 0;
}

void Settings::set(std::string_view keyword, nb::handle value) {
  const bool given = !value.is_none();
  for (const core::Option& option : core::kOptions) {
    if (!op.takes(option) || keyword != keyword_of(option)) continue;
    if (given) set_option(option, value);
    return;
  }
  if (keyword == "out_type" && op.takes_out_type()) {
    if (given) out_type = read_type(op.name, value);
  } else if (keyword == "outputs" && op.tensor(core::kInputs).optional) {
    set_outputs(value);
  } else if (keyword == "variant") {
    if (given) options.variant = read_variant(op.name, value);
  } else if (keyword == "tuning") {
    if (given) options.tuning = read_tuning(op.name, value);
  } else {
    nb::raise_type_error("%s() got an unexpected keyword argument '%s'", op.name,
                         std::string(keyword).c_str());
  }
}

void Settings::set_option(const core::Option& option, nb::handle value) {
  using enum core::Option::Kind;
  const core::OptionId id = option;
  if (option.kind == axes) {
    axes_ = read_axes(op.name, value);
    call.axes = axes_.data();
    call.num_axes = static_cast<int32_t>(axes_.size());
  } else if (option.kind == scalar) {
    const segfold_scalar number = read_scalar(op.name, option.name, value);
    std::memcpy(reinterpret_cast<char*>(&options) + option.offset, &number, sizeof number);
  } else if (option.kind == real) {
    const double number = PyFloat_AsDouble(value.ptr());
    if (PyErr_Occurred() != nullptr)
      refuse(PyExc_TypeError, op.name, option.name, "a number", value);
    option.set(call, options, std::bit_cast<int64_t>(number));
  } else if (option.kind == flag) {
    option.set(call, options, is_true(value) != (id == "nondeterministic") ? 1 : 0);
  } else {
    option.set(call, options,
               option.kind == int32 ? read_int32(op.name, option.name, value)
                                    : read_integer(op.name, option.name, value));
  }
  counts_segments &= id != "num_segments";
  // To the library, axis 0 is the default.
  has_axis_ |= id == "axis";
  if (has_axis_ && call.axis == 0 && call.batch_dims > 0)
    refuse(PyExc_ValueError, op.name, "axis", "after the batch_dims", nb::int_(0));
}

void Settings::set_outputs(nb::handle names) {
  for (const nb::handle name : names) {
    for (int slot = core::kInputs; slot < core::kTensors && op.has(slot); ++slot) {
      if (name.equal(nb::str(op.tensor(slot).name))) optional_outputs_ |= 1U << slot;
    }
  }
}

bool Settings::gives(int slot) const {
  return op.has(slot) && (!op.tensor(slot).optional || (optional_outputs_ >> slot & 1U) != 0);
}

core::Type Settings::type_of_output(const segfold_call& raw, int slot) const {
  if (op.tensor(slot).shape == core::Rule::weights && raw.weights != nullptr)
    return core::find_type(raw.weights->dtype).value();
  const core::Type first = core::find_type(raw.inputs[0]->dtype).value();
  if (!out_type) return op.default_type(slot, first);
  const uint32_t allowed = op.types_of(slot, first);
  if ((allowed & core::info(*out_type).bit()) != 0) return *out_type;
  nb::raise_type_error("%s: out_type must be %s, but is %s", op.name,
                       core::type_names(allowed).c_str(),
                       std::string(core::info(*out_type).name).c_str());
}

segfold_status count_segments(const core::Operator& op, segfold_call& raw) {
  // Wrong types and shapes are refused under the operator's name, before any id is read. The
  // shape of upstream depends on the answer.
  if (!op.has(core::kUpstream)) {
    int32_t rank = 0;
    std::array<int64_t, SEGFOLD_MAX_RANK> shape{};
    const segfold_status status = segfold_output_shape(&raw, 0, &rank, shape.data());
    if (status != SEGFOLD_OK) return status;
  }
  return segfold_count_segments(raw.inputs[op.key_slot()], raw.stream, &raw.num_segments);
}

}  // namespace segfold::python
