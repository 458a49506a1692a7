// Runs an operator's candidates, which the scalar reference judges unless the reducer is a user's.
#include "tools/bench/floor.hpp"
#include "tools/reference/reference.hpp"
#include "tools/tune/operator_subject.hpp"
#include "tools/tune/rig.hpp"

namespace segfold::tune {
namespace {

// The stock registry, and one variant besides.
struct WiderCatalog {
  explicit WiderCatalog(const core::Variant& added)
      : variant(added), registry(core::stock_registry()) {
    tables.insert(tables.end(), registry.tables, registry.tables + registry.count);
    registry = {tables.data(), registry.count + 1, registry.cuda, registry.opencl};
    catalog.emplace(registry);
  }

  core::Variant variant;
  core::Table table{&variant, 1};
  std::vector<const core::Table*> tables{&table};
  core::Registry registry;
  std::optional<core::Catalog> catalog;
};

class OperatorRig final : public Rig {
 public:
  OperatorRig(const OperatorSubject& subject, const Store& store)
      : Rig(subject),
        subject_(subject),
        store_(store),
        job_(subject.workload.request, subject.workload.inputs) {
    // The trials time the library's default call, so whatever that misses is reported here.
    core::run_eager(operation_of(job_), job_.call());
  }

 private:
  Call load(const Candidate& candidate) override {
    const core::Variant variant = subject_.load(candidate, store_);
    if (!operation_) {
      const core::Operator& op = subject_.op();
      segfold_options options = job_.options();
      options.validate = 0;
      operation_.emplace(*wider_.emplace(variant).catalog, op,
                         core::read_signature(op, job_.call()), &options);
    }
    return [this, variant] {
      operation_->forced = &variant;
      core::run_eager(*operation_, job_.call());
    };
  }

  std::string fault() override {
    if (!subject_.reducer.empty()) return Rig::fault();
    return reference::check(job_.on_host(), &job_.options());
  }

  const std::vector<tools::HostTensor>& fetch_outputs() override { return job_.fetch_outputs(); }
  [[nodiscard]] void* device_memory(size_t output) const override {
    return job_.call().outputs[output]->data;
  }
  size_t bytes_moved() override { return bench::bytes_moved(job_); }

  const OperatorSubject& subject_;
  const Store& store_;
  tools::Job job_;
  std::optional<WiderCatalog> wider_;
  std::optional<core::Operation> operation_;
};

}  // namespace

std::unique_ptr<Rig> OperatorSubject::make_rig(const Store& store) const {
  return std::make_unique<OperatorRig>(*this, store);
}

}  // namespace segfold::tune
