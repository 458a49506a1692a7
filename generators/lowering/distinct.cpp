#include "generators/lowering/distinct.hpp"

#include <bit>
#include <sstream>

namespace segfold::gen {
namespace {

namespace ir = Halide::Internal;

// Writes all of a kernel that decides its code, with a number for each name. Halide's own printer
// would not do: it rounds constants, and leaves out types and alignments.
class Description : public ir::IRMutator {
 public:
  explicit Description(const Lowered& kernel) {
    const Directives& directives = kernel.directives;
    put(kernel.target.to_string(), directives.atomic_minima, directives.shared_atomic_bytes,
        directives.in_place);
    mutate(kernel.function.body);

    const std::vector<ir::LoweredArgument>& arguments = kernel.function.args;
    std::map<size_t, size_t> places;
    for (size_t place = 0; place < arguments.size(); ++place) {
      const auto found = numbers_.find(arguments[place].name);
      if (found != numbers_.end()) places[found->second] = place;
    }
    for (const auto& [number, place] : places) {
      put(number, arguments[place].is_buffer(), arguments[place].type);
      used.push_back(place);
    }
    loops = text_.str();

    text_.str("");
    for (const size_t place : used) put(place);
    for (const ir::LoweredArgument& argument : arguments) put(argument.is_buffer(), argument.type);
    signature = text_.str();
  }

  std::string loops, signature;
  std::vector<size_t> used;

  Halide::Expr mutate(const Halide::Expr& node) override {
    if (!node.defined()) return node;
    put('(', static_cast<int>(node.node_type()), node.type());
    describe(node);
    IRMutator::mutate(node);
    put(')');
    return node;
  }

  ir::Stmt mutate(const ir::Stmt& node) override {
    if (!node.defined()) return node;
    put('{', static_cast<int>(node.node_type()));
    describe(node);
    IRMutator::mutate(node);
    put('}');
    return node;
  }

 private:
  // Each describes what a node has besides its children.
  void describe(const Halide::Expr& node) {
    if (const auto* n = node.as<ir::IntImm>()) return put(n->value);
    if (const auto* n = node.as<ir::UIntImm>()) return put(n->value);
    if (const auto* n = node.as<ir::FloatImm>()) return put(std::bit_cast<uint64_t>(n->value));
    if (const auto* n = node.as<ir::StringImm>()) return put(n->value.size(), n->value);
    if (const auto* n = node.as<ir::Variable>()) return put(number(n->name));
    if (const auto* n = node.as<ir::Let>()) return put(number(n->name));
    if (const auto* n = node.as<ir::Load>()) return describe_access(*n);
    if (const auto* n = node.as<ir::Call>()) return put(n->name, static_cast<int>(n->call_type));
    if (const auto* n = node.as<ir::VectorReduce>()) return put(n->op);
    if (const auto* n = node.as<ir::Shuffle>()) {
      for (const int index : n->indices) put(index);
    }
  }

  void describe(const ir::Stmt& node) {
    if (const auto* n = node.as<ir::LetStmt>()) return put(number(n->name));
    if (const auto* n = node.as<ir::Store>()) return describe_access(*n);
    if (const auto* n = node.as<ir::Free>()) return put(number(n->name));
    if (const auto* n = node.as<ir::Atomic>()) return put(n->mutex_name);
    if (const auto* n = node.as<ir::For>())
      return put(number(n->name), n->for_type, static_cast<int>(n->device_api));
    if (const auto* n = node.as<ir::Allocate>()) {
      put(number(n->name), n->type, n->memory_type, n->extents.size(), n->padding,
          n->free_function);
    }
  }

  template <class Access>
  void describe_access(const Access& access) {
    put(number(access.name), access.alignment.modulus, access.alignment.remainder,
        access.param.defined() ? access.param.host_alignment() : 0);
  }

  // Halide reads meaning into some endings: x.buffer describes x, and a GPU's loop names its axis.
  std::string number(const std::string& name) {
    const size_t dot = name.rfind('.');
    std::string ending = dot == std::string::npos ? "" : name.substr(dot);
    if (ending != ".buffer" && ending.find("_id_") == std::string::npos) ending.clear();
    const std::string stem = name.substr(0, name.size() - ending.size());
    return std::to_string(numbers_.try_emplace(stem, numbers_.size()).first->second) + ending;
  }

  template <class... Values>
  void put(const Values&... values) {
    ((text_ << values << ' '), ...);
  }

  std::ostringstream text_;
  std::map<std::string, size_t> numbers_;
};

Halide::Expr value_of(const ir::LoweredArgument& argument) {
  if (!argument.is_buffer()) return ir::Variable::make(argument.type, argument.name);
  return ir::Variable::make(Halide::type_of<halide_buffer_t*>(), argument.name + ".buffer");
}

}  // namespace

std::string DistinctKernels::add(Lowered kernel) {
  const Description description(kernel);
  const auto [entry, is_first] =
      firsts_.try_emplace(description.loops, First{kernels_.size(), description.used, {}});
  First& first = entry->second;
  std::string& name = first.names[description.signature];
  if (!name.empty()) return name;

  ir::LoweredFunc& function = kernel.function;
  std::ostringstream hash;
  hash << std::hex << std::hash<std::string>()(description.loops + description.signature);
  name = function.name += "_" + hash.str();
  if (is_first) {
    kernels_.push_back(std::move(kernel));
    return name;
  }

  const ir::LoweredFunc& twin = kernels_[first.kernel].function;
  std::vector<Halide::Expr> values;
  for (const ir::LoweredArgument& unused : twin.args)
    values.push_back(ir::make_zero(value_of(unused).type()));
  values[0] = value_of(function.args[0]);  // the launch context
  for (size_t i = 0; i < first.used.size(); ++i)
    values[first.used[i]] = value_of(function.args[description.used[i]]);
  function.body =
      ir::Evaluate::make(ir::Call::make(Halide::Int(32), twin.name, values, ir::Call::Extern));
  callers_.emplace_back(function, first.kernel);
  return name;
}

std::vector<Code> DistinctKernels::callers(const std::vector<Code>& all) const {
  std::vector<Code> code;
  code.reserve(callers_.size());
  for (const auto& [function, twin] : callers_) code.push_back({function, all.at(twin).gpu_source});
  return code;
}

std::vector<Code> DistinctKernels::generate() const {
  std::vector<Code> code = generate_code(kernels_);
  std::ranges::move(callers(code), std::back_inserter(code));
  return code;
}

}  // namespace segfold::gen
