// The stock operators as Python's plain data, and as Runners.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "runtime/python/arguments.hpp"
#include "runtime/python/bindings.hpp"
#include "runtime/python/runner.hpp"

namespace segfold::python {
namespace {

// The arrays are the operator's inputs. The one size, if there is one, is num_segments.
class StockRunner final : public Runner {
 public:
  using Described = std::optional<std::pair<std::vector<int64_t>, std::string_view>>;

  StockRunner(int32_t op, nb::dict options)
      : options_(std::move(options)), settings_(operator_numbered(op)) {
    settings_.call.op = op;
    for (const auto [key, value] : options_) settings_.set(nb::cast<const char*>(key), value);
  }

  segfold_status run(const Invocation& call, std::string& /*warning*/) const noexcept override {
    segfold_call raw = settings_.call;
    raw.stream = call.stream;
    for (int slot = 0; slot < core::kInputs; ++slot) core::tensor_at(raw, slot) = call.arrays[slot];
    for (int slot = core::kInputs, next = 0; slot < core::kTensors; ++slot) {
      if (settings_.gives(slot)) core::tensor_at(raw, slot) = call.results[next++];
    }
    if (!call.sizes.empty()) {
      raw.num_segments = call.sizes[0];
    } else if (settings_.counts_segments) {
      const segfold_status status = count_segments(settings_.op, raw);
      if (status != SEGFOLD_OK) return status;
    }
    return segfold_run(&raw, &settings_.options);
  }

  // Has the library check inputs of these shapes and types.
  [[nodiscard]] std::vector<std::string_view> result_types(std::vector<Described> inputs,
                                                           int64_t num_segments) const {
    segfold_call raw = settings_.call;
    raw.num_segments = num_segments;
    std::array<DLTensor, core::kInputs> tensors{};
    for (int slot = 0; slot < core::kInputs; ++slot) {
      Described& input = inputs.at(slot);
      if (!input) continue;
      tensors[slot] = {.device = {kDLCPU, 0},
                       .ndim = static_cast<int32_t>(input->first.size()),
                       .dtype = core::info(core::find_type(input->second).value()).dlpack(),
                       .shape = input->first.data()};
      core::tensor_at(raw, slot) = &tensors[slot];
    }
    int32_t rank = 0;
    std::array<int64_t, SEGFOLD_MAX_RANK> shape{};
    check(segfold_output_shape(&raw, 0, &rank, shape.data()));
    std::vector<std::string_view> types;
    for (int slot = core::kInputs; slot < core::kTensors; ++slot) {
      if (settings_.gives(slot))
        types.push_back(core::info(settings_.type_of_output(raw, slot)).name);
    }
    return types;
  }

 private:
  nb::dict options_;
  Settings settings_;
};

// Those by which Python finds a result's shape, where sizes are symbols.
const char* name_of(core::Rule rule) {
  switch (rule) {
    case core::Rule::first: return "first";
    case core::Rule::second: return "second";
    case core::Rule::segments: return "segments";
    case core::Rule::gathered: return "gathered";
    case core::Rule::weights: return "weights";
    case core::Rule::elements: return "elements";
    case core::Rule::entries: return "entries";
    case core::Rule::bounds: return "bounds";
    case core::Rule::reduced: return "reduced";
    case core::Rule::prefix: return "prefix";
    case core::Rule::one:
    case core::Rule::total: return "one";
    default: return "";
  }
}

const char* kind_of(uint32_t types) {
  switch (types) {
    case core::kAsFirst: return "first";
    case core::kAsSum: return "sum";
    case core::kAsMean:
    case core::kAsFloat: return "float";
    case core::kIndexTypes: return "index";
    default: return "";
  }
}

// As the fields of Tensor and Option in segfold/_schemas.py.
nb::tuple describe(const core::Operator& op) {
  nb::list tensors, options;
  for (int slot = 0; slot < core::kTensors; ++slot) {
    const core::Argument& tensor = op.tensor(slot);
    tensors.append(nb::make_tuple(op.has(slot) ? tensor.name : "", name_of(tensor.shape),
                                  kind_of(tensor.types), tensor.role != core::Role::values,
                                  tensor.optional));
  }
  for (const core::Option& option : core::kOptions) {
    if (!op.takes(option) || (core::kCommonOptions & core::taking({option})) != 0) continue;
    options.append(nb::make_tuple(
        keyword_of(option), option.about, is_positional(option),
        option.kind == core::Option::Kind::flag,
        option.kind == core::Option::Kind::scalar || option.kind == core::Option::Kind::real));
  }
  return nb::make_tuple(op.name, tensors, options, op.takes_out_type());
}

nb::list schemas() {
  nb::list all;
  for (const core::Operator& op : core::kOperators) all.append(describe(op));
  return all;
}

nb::dict wider_types() {
  nb::dict wider;
  for (const core::TypeInfo& narrow : core::kTypes) {
    nb::list names;
    for (const core::TypeInfo& wide : core::kTypes) {
      if (core::holds(wide, narrow)) names.append(wide.name);
    }
    wider[nb::cast(narrow.name)] = names;
  }
  return wider;
}

}  // namespace

void bind_stock(nb::module_& module) {
  module.def("schemas", schemas);
  module.def("wider_types", wider_types);
  nb::class_<StockRunner, Runner>(module, "StockRunner")
      .def(nb::init<int32_t, nb::dict>())
      .def("result_types", &StockRunner::result_types);
}

}  // namespace segfold::python
