// Five questions about the flights that left New York in 2013, one Segfold call each.
// Usage: flights FOLDER, where extract.py has written the columns.
#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <numeric>
#include <segfold/segfold.hpp>
#include <string>
#include <vector>

#include "tools/common/fail.hpp"
#include "tools/common/npy.hpp"

namespace {

constexpr int kDays = 365;
constexpr int kOrigins = 3;
constexpr int kHours = 24;

template <class T>
std::vector<T> read_column(const std::filesystem::path& path) {
  const segfold::tools::HostTensor column = segfold::tools::read_npy(path);
  if (column.type() != segfold::core::find_type(segfold::type_of<T>())) {
    segfold::tools::fail("{}: this is not the column that extract.py writes", path.string());
  }
  return {column.elements<T>().begin(), column.elements<T>().end()};
}

std::vector<std::string> read_words(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) segfold::tools::fail("{}: cannot read", path.string());
  return {std::istream_iterator<std::string>(file), {}};
}

// One element for each flight. A missing number is NaN.
struct Flights {
  std::filesystem::path folder;
  std::vector<float> dep_time = read_column<float>(folder / "dep_time.npy");
  std::vector<float> dep_delay = read_column<float>(folder / "dep_delay.npy");
  std::vector<float> arr_delay = read_column<float>(folder / "arr_delay.npy");
  std::vector<float> air_time = read_column<float>(folder / "air_time.npy");
  std::vector<int> day = read_column<int>(folder / "day.npy");
  std::vector<int> hour = read_column<int>(folder / "hour.npy");
  std::vector<int> origin = read_column<int>(folder / "origin.npy");
  std::vector<int> dest = read_column<int>(folder / "dest.npy");
  std::vector<std::string> airports = read_words(folder / "dest.txt");
};

// Runs a call several times, and prints the question with the variant and the median time.
void ask(std::string_view question, const segfold::Call& call,
         const segfold::Options& options = {}) {
  std::array<std::chrono::duration<double, std::micro>, 21> times{};
  for (auto& time : times) {
    const auto start = std::chrono::steady_clock::now();
    segfold::run(call, options);
    time = std::chrono::steady_clock::now() - start;
  }
  std::sort(times.begin(), times.end());
  fmt::print("\n{}\n  [{}, variant {}, {:.1f} microseconds]\n", question,
             segfold_operator_name(call.op), segfold::explain(call, options).variant,
             times[times.size() / 2].count());
}

// "9 January", for a day of 2013 counted from 0.
std::string date_of(ptrdiff_t day) {
  std::tm date{};
  date.tm_year = 2013 - 1900;
  date.tm_mday = static_cast<int>(day) + 1;
  timegm(&date);  // Carries the days over into months.
  return fmt::format("{} {:%B}", date.tm_mday, date);
}

void shortest_flights(const Flights& flights) {
  const auto count = std::ssize(flights.airports);
  std::vector<float> shortest(flights.airports.size());
  ask(fmt::format("What is the shortest flight to each of the {} destinations?", count),
      {SEGFOLD_UNSORTED_SEGMENT_MIN, {flights.air_time, flights.dest}, {shortest}, count},
      {.skip_nan = true});

  const auto to = [&](std::string_view airport) {
    const auto found = std::find(flights.airports.begin(), flights.airports.end(), airport);
    return shortest.at(static_cast<size_t>(found - flights.airports.begin()));
  };
  fmt::print("  {} minutes to BDL, {} to BOS, {} to LAX and {} to HNL.\n", to("BDL"), to("BOS"),
             to("LAX"), to("HNL"));
  int timed = 0;
  float total = 0;
  for (size_t i = 0; i < shortest.size(); ++i) {
    if (std::isnan(shortest[i])) {
      fmt::print("  No flight to {} has a recorded time.\n", flights.airports[i]);
    } else {
      ++timed;
      total += shortest[i];
    }
  }
  fmt::print("  The other {} add up to {} minutes.\n", timed, total);
}

void worst_delays(const Flights& flights) {
  // The table has October before February. The call reads it through `order`, without a copy.
  std::vector<int> order(flights.day.size());
  std::vector<int> offsets(kDays + 1);
  segfold::group_segments(flights.day, kDays, order, offsets);
  std::vector<int> days = flights.day;
  std::sort(days.begin(), days.end());

  std::vector<float> worst(kDays);
  ask("What was the worst departure delay of each day?",
      {SEGFOLD_SEGMENT_MAX, {flights.dep_delay, days, order}, {worst}, kDays}, {.skip_nan = true});

  const auto record = std::max_element(worst.begin(), worst.end());
  fmt::print("  {}, {} and {} minutes on the first three days, and the record of {} on {}.\n",
             worst[0], worst[1], worst[2], *record, date_of(record - worst.begin()));
  fmt::print("  The {} days add up to {} minutes.\n", kDays,
             std::reduce(worst.begin(), worst.end()));
}

void days_with_cancellations(const Flights& flights) {
  std::vector<uint8_t> cancelled(size_t{kDays} * kOrigins * kHours);
  for (size_t i = 0; i < flights.dep_time.size(); ++i) {
    const int cell =
        (flights.day.at(i) * kOrigins + flights.origin.at(i)) * kHours + flights.hour.at(i);
    if (std::isnan(flights.dep_time[i])) cancelled.at(static_cast<size_t>(cell)) = 1;
  }
  const segfold::Tensor table(cancelled, {kDays, kOrigins, kHours});

  std::array<bool, kDays> any{};
  ask("On how many days did some flight, from any airport at any hour, never leave?",
      {.op = SEGFOLD_REDUCE_ANY, .inputs = {table}, .outputs = {any}, .axes = {1, 2}});
  fmt::print("  On {} of the {} days.\n", std::count(any.begin(), any.end(), true), kDays);
}

void unchanged_delays(const Flights& flights) {
  std::array<int, 1> count{};
  ask("How many flights arrived exactly as late as they left?",
      {SEGFOLD_EQUAL_COUNT, {flights.dep_delay, flights.arr_delay}, {count}});
  fmt::print("  {} flights.\n", count[0]);
}

void punctuality(const Flights& flights) {
  std::vector<float> sorted = flights.arr_delay;
  const auto missing =
      std::partition(sorted.begin(), sorted.end(), [](float x) { return !std::isnan(x); });
  std::sort(sorted.begin(), missing);

  const std::array<float, 4> limits = {0, 15, 60, 180};
  std::array<int, 4> within{};
  ask("How many flights arrived on time, or nearly?",
      {SEGFOLD_UPPER_BOUND, {sorted, limits}, {within}});
  for (size_t i = 0; i < limits.size(); ++i) {
    fmt::print("  {} were at most {} minutes late.\n", within[i], limits[i]);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) segfold::tools::fail("give the folder that extract.py wrote");
  const Flights flights{argv[1]};
  fmt::print("{} flights were due to leave New York in 2013. Segfold {} may use {} threads.\n",
             flights.day.size(), segfold_version(), segfold::get_threads());
  shortest_flights(flights);
  worst_delays(flights);
  days_with_cancellations(flights);
  unchanged_delays(flights);
  punctuality(flights);
} catch (const std::exception& error) {
  std::fprintf(stderr, "flights: %s\n", error.what());
  return 1;
}
