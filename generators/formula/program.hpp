// A formula as it was written, and the derivatives that are asked of it. docs/formulas.md says what
// the language means.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/schema/registry.hpp"

namespace segfold::formula {

// A user's mistake. Where it has a place, the message shows the line with a caret under it.
class Mistake : public std::invalid_argument {
 public:
  using invalid_argument::invalid_argument;
};

// Operators and functions. tables.cpp has each one's name, types and derivative.
enum class Function : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  negate,
  less,
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  bit_not,
  where,
  choose,  // the graph has wheres in its place
  minimum,
  maximum,
  clamp,
  abs,
  sign,
  floor,
  ceil,
  round,
  isnan,
  sqrt,
  rsqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  acos,
  atan2,
  tanh,
  erf,
  erfc,
  sigmoid,
  relu,
  leaky_relu,
  elu,
  gelu,
  silu,
  softplus,
  logaddexp,
  stop_gradient,
  scale_gradient,  // is gone once the derivatives have been taken
  scale,
  fill,     // the graph has a where in its place
  inside,   // in a graph: an id that is not stored, and so not checked, for the range `index`
  cast,     // to the node's type, as the user wrote it: to a half type it rounds
  promote,  // to the node's type, as typing adds it: to a half type it gives float32
  // Only rules name these. For finite x but 0, x is mantissa(x) * 2 ** exponent(x), with a
  // magnitude from 1 up to 2 and an int64.
  mantissa,
  exponent,
  ldexp,
};

inline constexpr int kWordBits = 32;

enum class Reducer : uint8_t {
  sum,
  prod,
  min,
  max,
  mean,
  var,
  std,
  norm,
  logsumexp,
  median,
  quantile,
  argmin,
  argmax,
  any,
  all,
  user,
  // These give each element a value of its group.
  softmax,
  log_softmax,
  cumsum,
  cumprod,
  cummin,
  cummax,
  logcumsumexp,
  rank,
  prod_others,
  // Only a graph has these.
  decayed_sum,  // cumsum with decay=
  kth,          // the element whose rank is the second value
  // mantissa() and exponent() of a product, which cannot underflow.
  prod_mantissa,
  prod_exponent,
  softmax_sum,  // a sum, weighed by the softmax of its second value
  bits,         // of kWordBits bools, each at its position
};

using Number = std::variant<bool, int64_t, double>;

struct Reduction;

struct Node {
  enum class Kind : uint8_t { number, axis, read, call, reducer };

  Kind kind = Kind::number;
  Number number = int64_t{0};
  int index = -1;  // into Program::axes or Program::tensors
  Function function = Function::add;
  // A call's arguments, a reducer's value, or a read's subscripts.
  std::vector<Node> operands;
  std::vector<Reduction> reduction;  // one, of a reducer
  // Known once typed. A call's operands then have the types that it works in: all the same, but
  // for the condition of where() and the exponent of ldexp(). An axis as a value is int64.
  core::Type type = core::Type::f32;
  int range = -1;  // an extent, if it is the read of an id in a subscript
  int offset = 0;  // in Program::text
};

struct Reduction {
  Reducer reducer = Reducer::sum;
  std::string user_name;
  std::optional<Node> where;
  bool skip_nan = false;
  std::optional<Number> empty;
  int64_t ddof = 0;
  std::optional<Node> second;  // a quantile's q, or decay=
  // Those of within=. Of prod_others: axes and ids, as on the left of a prod.
  std::vector<Node> keys;
  std::vector<Node> along;
  bool is_exclusive = false, is_reversed = false;
  int empty_offset = 0;
};

// One that is split has no reducer among its nodes, but may have a `reduction` as its whole right
// side. Each of its subscripts is an axis, an integer, or the read of an id.
struct Statement {
  int tensor = -1;               // -1 if the line only uses the shape of the read in `value`
  std::vector<Node> subscripts;  // on the left: axes, and with a reducer also ids
  // Once typed, it has the type that a reducer works in, which is the tensor's unless the reducer
  // gives a position or a truth.
  Node value;
  std::optional<Reduction> reduction;
  std::vector<int> axes;  // all that it runs over, in order of appearance
  int offset = 0;
};

// A length that some axes, dimensions and ranges share.
struct Extent {
  static constexpr int64_t kMostConstant = 1024;

  std::string name;              // for messages: "axis f", or "the range of dst"
  int64_t least = 0;             // a literal subscript raises it
  bool is_column = false;        // it follows another axis, and is no id's axis or range
  bool is_id_axis = false;       // an id has it as a dimension
  bool is_range = false;         // of an id
  bool is_free = false;          // it is never made a constant
  bool is_fewer = false;         // a table of Program::tables that has fewer rows than its id
  std::optional<int64_t> given;  // what every call must have

  // Whether the code has it built in.
  [[nodiscard]] bool is_constant() const {
    return is_column && given && *given >= 1 && *given <= kMostConstant;
  }
};

struct Axis {
  std::string name;
  int extent = -1;
  bool is_declared = false;  // by a line axis(NAME)
};

struct Tensor {
  std::string name;
  std::vector<int> shape;  // extents
  int range = -1;          // an extent, if it is used as an id
  int statement = -1;      // that defines it
  core::Type type = core::Type::f32;
  // Its reads with different constants have ranges of their own, and `range` is the first one's.
  bool has_parts = false;
  bool is_hidden = false;  // splitting a statement made it
  bool pads = false;       // an id from inside(): past its range it is padding
  int of = -1;             // if a step added it: the tensor that it is a copy or a derivative of
  std::optional<Number> literal;  // an input of rank 0 that is typed as this number would be
};

// What is made of a formula, or of the step before. The lists hold tensors.
struct Step {
  enum class Kind : uint8_t { gradient, tangent, saving, ids };

  Kind kind = Kind::gradient;
  std::vector<int> saved, seeds;  // the inputs that it adds
  std::vector<int> results;
};

struct Program {
  std::string text;
  std::vector<Extent> extents;
  std::vector<Axis> axes;
  std::vector<Tensor> tensors;
  std::vector<Statement> written;
  std::vector<Statement> statements;       // those, split
  std::set<std::vector<int>> rows_of_ids;  // the extents that each id's reads run over
  // The ranges at which a product could be taken for each of a table's rows, and not for each of
  // its id's, with the extents of the latter. Which is less work depends on the call.
  std::map<int, std::vector<int>> tables;
  std::vector<int> inputs;    // in order of first appearance, and then the steps'
  std::vector<int> returned;  // by the text
  std::vector<Step> steps;
  std::string derivation;  // all that derive() was given
  bool has_assumed_types = false;

  [[nodiscard]] const std::vector<int>& results() const {
    return steps.empty() ? returned : steps.back().results;
  }
};

// Everything below throws Mistake.

// Who wrote a text. A printed derivative may be longer than a user's formula, and a rule may name
// what is internal.
enum class Origin : uint8_t { user, printed, rule };

// Parses and checks all that needs no types. `reducers` are the names of the user's own.
Program parse(std::string_view text, const std::vector<std::string>& reducers = {},
              Origin origin = Origin::user);

// The text, with a line that makes axes of those names that would be inputs of rank 0.
std::string with_axes(std::string_view text, const std::vector<std::string>& names,
                      const std::vector<std::string>& reducers = {});

// For a message that this input is missing: the likely slip, or else nothing.
std::string hint_for(const Program& program, int input);

// Text that parses to the same program, with the same order of inputs. That of a derivative parses
// to the same values.
std::string print(const Program& program);
std::string print(const Program& program, const Statement& statement);
std::string print(const Number& number);

// The extent of the axis, or the range of the id, that has this name.
int find_extent(const Program& program, std::string_view name);

// Gives every node and tensor its type. `inputs` has one for each of Program::inputs.
Program with_types(Program program, const std::vector<core::Type>& inputs);

// The same as if all but ids were floats, with no mistake, for what has to do without types.
Program with_assumed_types(Program program);

// For an input that is a whole number: the least value of each stretch over which the types stay
// the same.
std::vector<int64_t> stretches_of(Program program, const std::vector<core::Type>& inputs,
                                  int input);

// Adds steps, one on each line. The extents and the earlier tensors keep their numbers. The names
// must be the program's, and * in place of RESULTS is all that have a derivative.
//
//   gradient INPUTS [/ RESULTS [/ SAVED]]  takes SAVED and d_RESULTS, and gives d_INPUTS
//   tangent INPUTS [/ RESULTS]             takes t_INPUTS, and gives t_RESULTS
//   saving TENSORS                         also gives these, as a gradient takes them
//   number INPUT VALUE                     is no step, but types that input as this literal
//   free NAME                              is no step, but keeps that extent from being a constant
//   ids TENSORS                            gives only these, with -1 where they are padding
Program derive(Program program, std::string_view steps);

}  // namespace segfold::formula
