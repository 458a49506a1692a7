#include "schedules/cpu/prefetch.hpp"

#include <algorithm>

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

constexpr int kLineBytes = 64;
constexpr int kLongestStretch = 1024;  // elements
constexpr int kLinesInFlight = 176;

ir::Stmt fetch(const ir::Load& load, const Expr& index) {
  const Expr base = Halide::reinterpret<uint64_t>(ir::Variable::make(Halide::Handle(), load.name));
  const Expr offset =
      Halide::cast<int64_t>(ir::common_subexpression_elimination(index)) * load.type.bytes();
  const Expr address = Halide::reinterpret(Halide::Handle(), base + Halide::cast<uint64_t>(offset));
  // A read, to be kept in every level of cache. Halide's intrinsic asks for none to keep it.
  return ir::Evaluate::make(
      ir::Call::make(Halide::Int(32), "llvm.prefetch.p0", {address, 0, 3, 1}, ir::Call::Extern));
}

// A tuple has a buffer for each of its values.
bool is_in(const ir::Load& load, const std::string& buffer) {
  return load.name == buffer || load.name.starts_with(buffer + '.');
}

// Keeps each load of a dense input inside it. `lasts` gets the names of their last indices.
class KeepInside : public ir::IRGraphMutator {
 public:
  std::map<std::string, Expr> lasts;

 private:
  using IRGraphMutator::visit;
  Expr visit(const ir::Load* load) override {
    if (!load->param.defined() || load->type.is_vector()) return IRGraphMutator::visit(load);
    const Expr buffer =
        ir::Variable::make(Halide::type_of<halide_buffer_t*>(), load->name + ".buffer");
    Expr size = Halide::cast<int64_t>(1);
    for (int d = 0; d < load->param.dimensions(); ++d)
      size *= ir::Call::make(Halide::Int(32), ir::Call::buffer_get_extent, {buffer, d},
                             ir::Call::Extern);
    const std::string last = load->name + ".last";
    lasts[last] = Halide::cast<uint64_t>(max(size, 1) - 1);
    const Expr index = min(Halide::cast<uint64_t>(mutate(load->index)),
                           ir::Variable::make(Halide::UInt(64), last));
    return ir::Load::make(load->type, load->name, Halide::cast<int64_t>(index), load->image,
                          load->param, load->predicate, {});
  }
};

// The loads of inputs, or of the buffer of that name, but not those that only make another's
// address.
class OuterLoads : public ir::IRGraphVisitor {
 public:
  explicit OuterLoads(const Expr& e, std::string name = "") : name_(std::move(name)) {
    e.accept(this);
  }
  std::vector<Expr> found;

 private:
  using IRGraphVisitor::visit;
  void visit(const ir::Load* load) override {
    if (load->param.defined() || is_in(*load, name_)) found.emplace_back(load);
  }

  std::string name_;
};

// Elements of one buffer that lie a known distance apart.
struct Stretch {
  Expr load;
  Expr index;
  int64_t first, last;  // from `index`
  int depth;            // 1, or one more than that of a load whose address it makes
};

class AddPrefetch : public ir::IRMutator {
 public:
  explicit AddPrefetch(Prefetch prefetch) : prefetch_(std::move(prefetch)) {}
  KeepInside inside_inputs;

 private:
  using IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    if (loop_ == nullptr && !is_loop(*loop, prefetch_.loop)) return IRMutator::visit(loop);
    const ir::ScopedValue<bool> repeated(is_repeated_, loop_ != nullptr);
    const ir::ScopedValue<const ir::For*> inside(loop_, loop_ != nullptr ? loop_ : loop);
    return ir::For::make(loop->name, loop->min, loop->extent, loop->for_type,
                         loop->partition_policy, loop->device_api, with_fetches(loop->body));
  }

  // An address may need loads that are safe only under the condition, unless that is of an id.
  ir::Stmt visit(const ir::IfThenElse* choice) override {
    if (loop_ == nullptr || !OuterLoads(expanded(choice->condition)).found.empty())
      return IRMutator::visit(choice);
    return ir::IfThenElse::make(choice->condition, with_fetches(choice->then_case),
                                choice->else_case);
  }

  ir::Stmt visit(const ir::LetStmt* let) override {
    if (loop_ == nullptr) return IRMutator::visit(let);
    lets_.emplace_back(let->name, let->value);
    ir::Stmt mutated = IRMutator::visit(let);
    lets_.pop_back();
    return mutated;
  }

  ir::Stmt visit(const ir::Store* store) override {
    if (loop_ == nullptr) return store;
    for (const Expr& load : OuterLoads(expanded(store->value), prefetch_.buffer).found)
      note(load, 1);
    return store;
  }

  [[nodiscard]] Expr expanded(Expr e) const {
    for (const auto& [name, bound] : ir::reverse_view(lets_)) e = ir::Let::make(name, bound, e);
    return ir::substitute_in_all_lets(e);
  }

  ir::Stmt with_fetches(const ir::Stmt& body) {
    const ir::ScopedValue<std::vector<Stretch>> own(stretches_, {});
    const ir::Stmt mutated = mutate(body);
    std::vector<ir::Stmt> statements;
    const int distance = shortened();
    for (const Stretch& stretch : stretches_) {
      const ir::Load& load = *stretch.load.as<ir::Load>();
      Expr later = ir::Variable::make(Halide::Int(32), loop_->name) + distance * stretch.depth;
      if (!prefetch_.past_end) later = min(later, loop_->min + loop_->extent - 1);
      Expr index = ir::graph_substitute(loop_->name, later, stretch.index);
      if (prefetch_.past_end) index = inside_inputs.mutate(index);
      const int line = kLineBytes / load.type.bytes();
      for (int64_t at = stretch.first; at <= stretch.last; at += line)
        statements.push_back(fetch(load, index + static_cast<int>(at)));
      if (prefetch_.straddles && !is_repeated_ && stretch.last - stretch.first >= line / 4)
        statements.push_back(fetch(load, index + static_cast<int>(stretch.last)));
    }
    if (prefetch_.lines > 0 && std::ssize(statements) > prefetch_.lines)
      statements.resize(prefetch_.lines);
    statements.push_back(mutated);
    return ir::Block::make(statements);
  }

  [[nodiscard]] int shortened() const {
    int64_t lines = 0;
    for (const Stretch& each : stretches_)
      lines += 1 + (each.last - each.first) * each.load.type().bytes() / kLineBytes;
    if (!prefetch_.buffer.empty() || lines * prefetch_.distance <= kLinesInFlight)
      return prefetch_.distance;
    return static_cast<int>(std::max<int64_t>(kLinesInFlight / lines, 2));
  }

  [[nodiscard]] bool varies(const Expr& e) const {
    return ir::expr_uses_var(ir::common_subexpression_elimination(e), loop_->name);
  }

  void note(const Expr& expr, int depth) {
    const ir::Load& load = *expr.as<ir::Load>();
    const auto* ramp = load.index.as<ir::Ramp>();
    const bool is_dense = ramp != nullptr && ir::is_const_one(ramp->stride);
    // extract_lane() names what is repeated, and the ids are taken out from under those names.
    const Expr index =
        is_dense ? ramp->base : ir::substitute_in_all_lets(ir::extract_lane(load.index, 0));
    if (!varies(index)) return;
    if (prefetch_.buffer.empty()) {
      if (!is_dense && (load.type.is_vector() || !prefetch_.gathers)) return;
      bool is_gather = false;
      for (const Expr& id : OuterLoads(index).found) {
        is_gather |= varies(id);
        note(id, depth + 1);
      }
      if (!is_gather && !(is_dense && prefetch_.past_end)) return;
    } else if (!is_in(load, prefetch_.buffer)) {
      return;
    }
    for (Stretch& known : stretches_) {
      if (known.load.as<ir::Load>()->name != load.name) continue;
      const auto apart = ir::as_const_int(ir::simplify(index - cast(index.type(), known.index)));
      if (!apart || std::abs(*apart) > kLongestStretch) continue;
      known = {known.load, known.index, std::min(known.first, *apart),
               std::max(known.last, *apart + load.type.lanes() - 1), std::max(known.depth, depth)};
      return;
    }
    stretches_.push_back({expr, index, 0, load.type.lanes() - 1, depth});
  }

  Prefetch prefetch_;
  const ir::For* loop_ = nullptr;
  bool is_repeated_ = false;  // in a loop within that one
  std::vector<Stretch> stretches_;
  std::vector<std::pair<std::string, Expr>> lets_;  // those inside the loop
};

}  // namespace

ir::Stmt add_prefetch(const ir::Stmt& body, const Prefetch& prefetch) {
  AddPrefetch pass(prefetch);
  ir::Stmt fetching = pass.mutate(body);
  for (const auto& [name, last] : pass.inside_inputs.lasts)
    fetching = ir::LetStmt::make(name, last, fetching);
  return fetching;
}

}  // namespace segfold::gen
