// Runs candidates on the subject's inputs. It trusts them not to crash: only a Worker makes one.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "tools/formula/job.hpp"
#include "tools/tune/store.hpp"

namespace segfold::tune {

class Rig {
 public:
  Rig(const Subject& subject, const Store& store);

  // Runs it once, and throws if the result is wrong. The default comes first.
  void check(const Candidate& candidate);

  // Milliseconds for one eager call. A short call is repeated, and averaged.
  double time(const Candidate& candidate);

  // Text that only candidates with the same code share.
  [[nodiscard]] const std::string& code(const Candidate& candidate) const {
    return checked_.at(&candidate).code;
  }

  // Of a formula: the milliseconds of each nest, and the whole schedule that it has.
  std::vector<double> nests(const Candidate& candidate);
  [[nodiscard]] formula::Schedule schedule(const Candidate& candidate) const;

  // Milliseconds to move the call's bytes at the memory's best rate.
  double floor();

 private:
  using Call = std::function<void()>;
  struct Checked {
    Call call;
    std::string code;
    std::vector<const core::PreparedFormula*> programs = {};
    int repeats = 1;
  };

  // Their code stays in this process for good.
  Checked load_formula(const Candidate& candidate);
  Checked load_operator(const Candidate& candidate);

  const std::vector<tools::HostTensor>& fetch_outputs();
  // What is wrong with them, or "".
  std::string fault();
  [[nodiscard]] double run(const Call& call, int repeats) const;
  void poison_outputs();
  void judge_outputs();

  const Subject& subject_;
  const Store& store_;
  std::optional<tools::Job> job_;
  std::optional<tools::FormulaJob> formula_job_;
  std::map<const Candidate*, Checked> checked_;
  std::set<std::vector<size_t>> right_outputs_;  // hashes of those that have been accepted
  std::vector<tools::HostTensor> defaults_;
};

}  // namespace segfold::tune
