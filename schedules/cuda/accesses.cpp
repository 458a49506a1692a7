#include "schedules/cuda/accesses.hpp"

#include <optional>

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

class WidenAccesses : public ir::IRMutator {
 public:
  explicit WidenAccesses(const std::map<std::string, int>& aligned) : aligned_(aligned) {}

 private:
  using IRMutator::visit;
  using Known = ir::ModulusRemainder;

  static constexpr int kWidest = 16, kNarrowest = 8;  // bytes

  // Halide's own analysis stops at a cast.
  [[nodiscard]] Known known_of(const Expr& index) const {
    if (const auto* n = index.as<ir::IntImm>()) return {0, n->value};
    if (const auto* n = index.as<ir::Add>()) return known_of(n->a) + known_of(n->b);
    if (const auto* n = index.as<ir::Sub>()) return known_of(n->a) - known_of(n->b);
    if (const auto* n = index.as<ir::Mul>()) return known_of(n->a) * known_of(n->b);
    if (const auto* n = index.as<ir::Cast>(); n != nullptr && n->value.type() == Halide::Int(32))
      return known_of(n->value);
    const auto* variable = index.as<ir::Variable>();
    return variable != nullptr && known_.contains(variable->name) ? known_.get(variable->name)
                                                                  : Known();
  }

  template <class Let>
  auto within(const Let* let) {
    const ir::ScopedBinding<Known> binding(known_, let->name, known_of(let->value));
    return IRMutator::visit(let);
  }
  Expr visit(const ir::Let* let) override { return within(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return within(let); }

  // Some elements side by side, as words.
  struct Piece {
    int elements;
    Halide::Type words;

    // Rounded down, so that a broken promise gives a wrong result on a test device and not only a
    // fault on a GPU.
    [[nodiscard]] Expr index(const Expr& first, int number) const {
      const Expr base = (first / elements + number) * words.lanes();
      return words.is_scalar() ? base
                               : ir::Ramp::make(base, ir::make_one(base.type()), words.lanes());
    }
    [[nodiscard]] Known alignment() const { return {words.lanes(), 0}; }
  };

  static Piece piece_of(int bytes, Halide::Type type) {
    return {bytes / type.bytes(), bytes == kWidest ? Halide::UInt(32, 4) : Halide::UInt(64)};
  }

  // The widest that the buffer allows, and that the index is known to lie within.
  template <class Access>
  std::optional<Piece> piece_for(const Access& access, Halide::Type type) const {
    const auto* ramp = access.index.template as<ir::Ramp>();
    if (!access.param.defined() || !ir::is_const_one(access.predicate) ||
        (type.is_vector() && (ramp == nullptr || !ir::is_const_one(ramp->stride))))
      return std::nullopt;
    const int whole = type.bytes() * type.lanes();
    if (access.param.host_alignment() >= kWidest)
      return whole == kWidest ? std::optional(piece_of(whole, type)) : std::nullopt;
    const Known known = known_of(ramp != nullptr ? ramp->base : access.index);
    const auto found = aligned_.find(access.name);
    for (int bytes = found != aligned_.end() ? found->second : 0; bytes >= kNarrowest; bytes /= 2) {
      const Piece piece = piece_of(bytes, type);
      if (piece.elements > 1 && known.modulus % piece.elements == 0 &&
          (ramp == nullptr || (whole % bytes == 0 && known.remainder % piece.elements == 0)))
        return piece;
    }
    return std::nullopt;
  }

  Expr visit(const ir::Load* load) override {
    const std::optional<Piece> piece = piece_for(*load, load->type);
    const Expr index = mutate(load->index);
    if (!piece) {
      return ir::Load::make(load->type, load->name, index, load->image, load->param,
                            mutate(load->predicate),
                            load->param.defined() ? Known() : load->alignment);
    }
    const auto* ramp = index.as<ir::Ramp>();
    std::vector<Expr> parts;
    for (int k = 0; k * piece->elements < load->type.lanes(); ++k) {
      const Expr words = ir::Load::make(
          piece->words, load->name, piece->index(ramp != nullptr ? ramp->base : index, k),
          load->image, load->param, ir::const_true(piece->words.lanes()), piece->alignment());
      parts.push_back(reinterpret(load->type.with_lanes(piece->elements), words));
    }
    if (ramp != nullptr) return ir::Shuffle::make_concat(parts);
    const int64_t place = known_of(load->index).remainder & (piece->elements - 1);
    return ir::Shuffle::make_extract_element(parts[0], static_cast<int>(place));
  }

  ir::Stmt visit(const ir::Store* store) override {
    const Halide::Type type = store->value.type();
    const std::optional<Piece> piece = type.is_vector() ? piece_for(*store, type) : std::nullopt;
    const Expr value = mutate(store->value), index = mutate(store->index);
    if (!piece) {
      return ir::Store::make(store->name, value, index, store->param, mutate(store->predicate),
                             store->param.defined() ? Known() : store->alignment);
    }
    const std::string name = store->name + ".stored";
    std::vector<ir::Stmt> parts;
    for (int k = 0; k * piece->elements < type.lanes(); ++k) {
      const Expr part = ir::Shuffle::make_slice(ir::Variable::make(type, name), k * piece->elements,
                                                1, piece->elements);
      parts.push_back(ir::Store::make(store->name, reinterpret(piece->words, part),
                                      piece->index(index.as<ir::Ramp>()->base, k), store->param,
                                      ir::const_true(piece->words.lanes()), piece->alignment()));
    }
    return ir::LetStmt::make(name, value, ir::Block::make(parts));
  }

  const std::map<std::string, int>& aligned_;
  ir::Scope<Known> known_;
};

}  // namespace

ir::Stmt widen_accesses(const ir::Stmt& body, const std::map<std::string, int>& aligned) {
  return WidenAccesses(aligned).mutate(body);
}

}  // namespace segfold::gen
