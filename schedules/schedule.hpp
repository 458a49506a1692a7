// How each algorithm runs. A schedule applies directives to the handles that an algorithm returns,
// and defines no value. There is one for CPUs and one for GPUs.
#pragma once

#include <Halide.h>

#include <memory>
#include <string>
#include <vector>

#include "generators/algorithms/ids.hpp"
#include "generators/algorithms/search.hpp"
#include "generators/algorithms/segment.hpp"
#include "schedules/directives.hpp"
#include "schedules/table/knobs.hpp"

namespace segfold::gen {

// What a schedule knows of the data.
struct Layout {
  int data_bytes = 4;
  int state_bytes = 4;
  Halide::Expr width;                                   // of the output
  bool even_ranges = false;                             // every range of a fold has the same length
  bool loaded_ranges = false;                           // they come from memory
  std::vector<std::string> inputs = {"data", "other"};  // as in Prefetch::buffer
  // A map's items are a few of many, and a multiple of its lanes. The next launch has those that
  // follow.
  bool is_window = false;
  bool is_formula = false;  // a GPU's vectors then run across a row, whatever the lanes
};

struct Pack {
  Halide::ImageParam source;
  std::array<Halide::Var, 4> axes;
  Halide::Func turned{"turned"};  // only in a transposition: the source, with two axes exchanged
  Halide::Func output{"output"};
};

class Schedule {
 public:
  virtual ~Schedule() = default;

  // How fold() wants its ranges spread.
  [[nodiscard]] virtual Lanes lanes() const = 0;
  [[nodiscard]] virtual ScatterForm scatter_form() const = 0;
  // Whether a fold lifts so many elements for each state it emits that only the lift's cost counts.
  [[nodiscard]] virtual bool lifts_widely() const = 0;

  virtual void fold(Fold& fold) = 0;
  // After the kernel that it is in.
  virtual void nested(Nested& nested) = 0;
  virtual void merge(Update& merge) = 0;
  virtual void map(Map& map) = 0;
  virtual void in_place(InPlace& kernel) = 0;
  virtual void scatter(Scatter& scatter) = 0;
  virtual void bisect(Search& search) = 0;
  virtual void compare(Search& search) = 0;
  virtual void ids(IdMap& map) = 0;
  virtual void group_few(FewGroups& groups) = 0;
  virtual void pack(Pack& pack) = 0;

  // What the calls above have asked for, beyond Halide's own directives.
  Directives directives;
};

std::unique_ptr<Schedule> cpu_schedule(const Knobs& knobs, const Layout& layout,
                                       const Halide::Target& target);
std::unique_ptr<Schedule> gpu_schedule(const Knobs& knobs, const Layout& layout,
                                       const Halide::Target& target);

}  // namespace segfold::gen
