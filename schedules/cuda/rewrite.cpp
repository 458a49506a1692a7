#include "schedules/cuda/rewrite.hpp"

#include <array>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "schedules/cuda/device_mutator.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

class UnrollSteps : public ir::IRMutator {
 public:
  explicit UnrollSteps(const Unroll& unroll) : loop_(unroll.loop), unroll_(unroll.copies) {}

 private:
  using IRMutator::visit;

  // If the body is `if (step < bound) ...`, that bound.
  static std::optional<Expr> bound_of(const ir::For& loop) {
    const auto* guard = loop.body.as<ir::IfThenElse>();
    if (guard == nullptr || guard->else_case.defined()) return std::nullopt;
    const Expr condition = ir::substitute_in_all_lets(guard->condition);
    const auto* less = condition.as<ir::LT>();
    const auto* step = less == nullptr ? nullptr : less->a.as<ir::Variable>();
    if (step == nullptr || step->name != loop.name || ir::expr_uses_var(less->b, loop.name)) {
      return std::nullopt;
    }
    return ir::common_subexpression_elimination(less->b);
  }

  ir::Stmt visit(const ir::For* loop) override {
    if (!is_loop(*loop, loop_) || !ir::is_const_zero(loop->min)) {
      return IRMutator::visit(loop);
    }
    const std::optional<Expr> bound = bound_of(*loop);
    const ir::Stmt body = bound ? loop->body.as<ir::IfThenElse>()->then_case : loop->body;
    const Expr steps = variable(loop->name + ".steps");
    const Expr extent = max(bound ? min(loop->extent, *bound) : loop->extent, 0);
    return ir::LetStmt::make(loop->name + ".steps", extent, unrolled(*loop, steps, body));
  }

  [[nodiscard]] ir::Stmt unrolled(const ir::For& loop, const Expr& steps,
                                  const ir::Stmt& body) const {
    const auto repeat = [&](const Expr& first, const Expr& count, const ir::Stmt& what) {
      return ir::For::make(loop.name, first, count, loop.for_type, loop.partition_policy,
                           loop.device_api, what);
    };
    if (unroll_ == 1) return repeat(0, steps, body);
    std::vector<ir::Stmt> copies;
    copies.reserve(unroll_);
    for (int copy = 0; copy < unroll_; ++copy) {
      copies.push_back(ir::substitute(loop.name, variable(loop.name) * unroll_ + copy, body));
    }
    return ir::Block::make(repeat(0, steps / unroll_, ir::Block::make(copies)),
                           repeat(steps / unroll_ * unroll_, steps % unroll_, body));
  }

  static Expr variable(const std::string& name) {
    return ir::Variable::make(Halide::Int(32), name);
  }

  Halide::LoopLevel loop_;
  int unroll_;
};

class AtomicsAsAdditions : public DeviceMutator<Halide::DeviceAPI::CUDA> {
  using DeviceMutator::visit;

  ir::Stmt visit(const ir::Atomic* atomic) override {
    ir::Stmt body = atomic->body;
    while (const auto* let = body.as<ir::LetStmt>())
      body = ir::substitute(let->name, let->value, let->body);
    body = ir::substitute_in_all_lets(body);
    const auto* store = body.as<ir::Store>();
    const auto* least = store == nullptr ? nullptr : store->value.as<ir::Min>();
    const auto* sum = store == nullptr ? nullptr : store->value.as<ir::Add>();
    if (least == nullptr && sum == nullptr)
      throw std::logic_error("an atomic update is neither a minimum nor a sum");
    const auto [a, b] =
        least != nullptr ? std::pair(least->a, least->b) : std::pair(sum->a, sum->b);
    const auto* first = a.as<ir::Load>();
    const Expr offered = first != nullptr && first->name == store->name ? b : a;

    const std::string name = store->name + ".offered";
    const Expr value = ir::Variable::make(offered.type(), name);
    const Expr held = ir::Load::make(offered.type(), store->name, store->index, {}, store->param,
                                     store->predicate, store->alignment);
    ir::Stmt update =
        ir::Atomic::make(atomic->producer_name, atomic->mutex_name,
                         ir::Store::make(store->name, held + value, store->index, store->param,
                                         store->predicate, store->alignment));
    // Few rows lower their slot, so a plain load spares most atomics, even on a hot id. A stale
    // value is too high, which costs only an atomic. Oclgrind would report that load as a race, and
    // so would racecheck in shared memory, where an atomic is cheap.
    if (on_device() && least != nullptr && store->param.defined()) {
      update = ir::IfThenElse::make(value < held, update);
    }
    return ir::LetStmt::make(name, offered, update);
  }
};

}  // namespace

ir::Stmt atomics_as_additions(const ir::Stmt& body) { return AtomicsAsAdditions().mutate(body); }

std::string addition_as_minimum(std::string source, int count) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kNames = {{
      {"atom.global.add.u32", "atom.global.min.s32"},
      {"atom.global.add.u64", "atom.global.min.s64"},
      {"atom.shared.add.u32", "atom.shared.min.s32"},
      {"atom.shared.add.u64", "atom.shared.min.s64"},
      {"atomic_add(", "atomic_min("},
      {"atom_add(", "atom_min("},
  }};
  for (const auto& [addition, minimum] : kNames) {
    for (size_t at = source.find(addition); at != std::string::npos; at = source.find(addition)) {
      source.replace(at, addition.size(), minimum);
      --count;
    }
  }
  if (count != 0)
    throw std::logic_error("an atomic minimum was not compiled to one native addition");
  return source;
}

std::string shared_as_elements(const std::string& source, int bytes) {
  return ir::replace_all(source, "__local int16*", bytes == 8 ? "__local long*" : "__local int*");
}

std::string declare_shared(const std::string& ptx) {
  std::string result;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line); result += line + '\n') {
    if (line.starts_with(".address_size") && ptx.find(".shared") != std::string::npos) {
      line += "\n.extern .shared .align 16 .b8 sgf_shared[];";
    } else if (line.find(".shared") != std::string::npos) {
      const size_t open = line.find('[');
      if (open == std::string::npos) throw std::logic_error("an unknown use of shared memory");
      const size_t length = line.find_first_of("+]", open) - open - 1;
      const std::string address = line.substr(open + 1, length);
      line = "\t{ .reg .u64 %at; mov.u64 %at, sgf_shared; add.s64 %at, %at, " + address + ";\n" +
             line.replace(open + 1, length, "%at") + "\n\t}";
    }
  }
  return result;
}

std::string rare_loops_rolled(const std::string& ptx) {
  const std::string label_end = std::string(".") + kRareLoop + "\"\n";
  return ir::replace_all(ptx, label_end, label_end + "\t.pragma \"nounroll\";\n");
}

std::string without_constant_loads(const std::string& ptx) {
  return ir::replace_all(ptx, "ld.global.nc.", "ld.global.");
}

ir::Stmt unroll_steps(const ir::Stmt& body, const Unroll& unroll) {
  return UnrollSteps(unroll).mutate(body);
}

}  // namespace segfold::gen
