// What the tuner may choose for all the stages of a formula. 0 leaves a knob to the schedule.
#pragma once

namespace segfold::gen {

struct FormulaKnobs {
  int accumulators = 0;  // vectors that a CPU keeps for a tile of columns: 1 to 16
  int prefetch = 0;      // rows that a CPU fetches ahead of a gather: 1 to 64, or -1 for none
  int chunk = 0;         // rows of a long range that are one piece: a power of two, 16 to 1,024
  int block = 0;         // threads in a GPU's block: a power of two, 32 to 512

  // The chunk orders a sum, and a derivative must find the very values that its formula did.
  [[nodiscard]] FormulaKnobs for_derivatives() const { return {.chunk = chunk}; }
};

}  // namespace segfold::gen
