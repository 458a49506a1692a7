// An operator with its types, device and options fixed: what both kinds of call are run by.
#pragma once

#include <memory>
#include <string>

#include "runtime/exec/call.hpp"
#include "runtime/exec/catalog.hpp"

namespace segfold::core {

struct Groups;
struct Operation;
class Peers;

// Stored measurements that overrule the kernel table's defaults.
class Tuning {
 public:
  virtual ~Tuning() = default;

  // One of operation.variants that the causes allow, or null to leave the choice to the table.
  // Where `reason` is not null, it adds its own.
  virtual const Variant* choose(const Operation& operation, const Call& call, const Causes& causes,
                                std::string* reason) const = 0;

  // False if it surely has no choice for the call.
  [[nodiscard]] virtual bool knows(const Operation& /*operation*/, const Call& /*call*/) const {
    return true;
  }
};

// The mode and the fill that an operator and its options come to.
struct Meaning {
  uint32_t mode = 0;
  uint64_t fill = 0;
};
Meaning meaning_of(const Operator& op, Type type, const segfold_options& options);

// How the kernels come by an operator with these types and options.
struct Route {
  Route(const Operator& op, const Signature& signature, bool skip_nan);
  // With no option, and a result of the data's own type if it may have that.
  Route(const Operator& op, Type data);

  // Those of op.family for `working`, or those of op.formula for all types.
  [[nodiscard]] Variants variants(const Catalog& catalog, const Operator& op, int32_t device) const;

  Type result;   // of the forward call's values
  Type working;  // what the data is converted to, unless a formula has its own type
  bool by_formula = false;
  bool converts = false;  // some tensor has a type that the tuned kernels do not take
};

struct Operation {
  // `given` may be null. Its tuning is ignored in favour of `tuning`, which may be null too.
  Operation(const Catalog& catalog, const Operator& op, const Signature& signature,
            const segfold_options* given, std::shared_ptr<const Tuning> tuning = nullptr);

  [[nodiscard]] Type type() const { return *signature.types[0]; }
  // At once. A GPU would have to wait, so it only does so to validate: see ids/faults.hpp.
  [[nodiscard]] bool checks_values() const { return gpu == nullptr || validate; }

  // The forced variant, or else the tuned one, or else the default.
  [[nodiscard]] const Variant& choose(const Call& call, const Causes& causes,
                                      std::string* reason) const;

  // Whether other calls may stand in for this one: its pieces, or one with fewer segments.
  [[nodiscard]] bool may_reshape(const Call& call) const {
    return !has_own_kernels && forced == nullptr && groups == nullptr && peers == nullptr &&
           (tuning == nullptr || !tuning->knows(*this, call));
  }

  // The kernels of Family::ids or Family::pack.
  [[nodiscard]] const Variant& support(Family family, Type type) const;

  // Loads every GPU kernel that a run could need.
  void load() const;

  const Catalog& catalog;
  const Operator& op;
  const char* subject = op.name;  // for a fault that a later call reports
  Signature signature;
  segfold_options options;  // without its pointers
  Route route;
  Gpu* gpu;
  Variants variants;
  const Variant* forced = nullptr;
  std::shared_ptr<const Tuning> tuning;
  const Groups* groups = nullptr;  // made in advance: a gather then never looks at the ids
  Peers* peers = nullptr;          // which have the rest of the rows
  Meaning meaning;
  int threads = 1;
  bool has_own_kernels = false;  // which were chosen and compiled for the shapes of its calls
  bool validate = false;
  bool refuses_large_ids = false;  // or else they drop their rows
  bool nondeterministic = false;
};

}  // namespace segfold::core
