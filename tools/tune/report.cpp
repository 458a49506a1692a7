#include "tools/tune/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace segfold::tune {
namespace {

// Seconds run to the right, and milliseconds upwards on a logarithmic scale.
struct Frame {
  static constexpr double kLeft = 70, kRight = 700, kTop = 40, kBottom = 380;

  [[nodiscard]] double x(double seconds) const { return std::lerp(kLeft, kRight, seconds / end); }
  [[nodiscard]] double y(double ms) const {
    return std::lerp(kBottom, kTop, std::log(std::min(ms, most) / least) / std::log(most / least));
  }

  double end;
  double least;
  double most;
};

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     text);
}

std::string rule(double y, std::string_view colour) {
  return fmt::format("<path d='M{} {:.1f}H{}' stroke='{}'/>\n", Frame::kLeft, y, Frame::kRight,
                     colour);
}

std::string axes_of(const Frame& frame) {
  constexpr int kSteps = 5;
  std::string svg = label((Frame::kLeft + Frame::kRight) / 2, 418, "middle", "seconds of search") +
                    label(Frame::kLeft - 8, Frame::kTop - 16, "end", "ms");
  for (int step = 0; step <= kSteps; ++step) {
    const double seconds = frame.end * step / kSteps;
    const double ms = frame.least * std::pow(frame.most / frame.least, 1.0 * step / kSteps);
    svg += rule(frame.y(ms), "#e4e4e4");
    svg += label(Frame::kLeft - 8, frame.y(ms) + 4, "end", fmt::format("{:.3g}", ms));
    svg += label(frame.x(seconds), Frame::kBottom + 18, "middle", fmt::format("{:.3g}", seconds));
  }
  return svg;
}

}  // namespace

void print_outcome(const Outcome& outcome) {
  const tuning::Entry& entry = outcome.entry;
  const auto print_row = [&](double ms, std::string_view what) {
    const std::string share =
        entry.floor_ms ? fmt::format("{:.0f}%", 100 * *entry.floor_ms / ms) : "-";
    fmt::print("{:10.4g} {:10.2f}x {:>9}  {}\n", ms, entry.by_default.ms / ms, share, what);
  };
  fmt::print("{:>10} {:>11} {:>9}  schedule\n", "ms", "vs default", "of floor");
  for (const auto& [candidate, ratio, is_beyond_noise] : outcome.finalists) {
    const std::string& name = candidate.name;
    const char* kind = name == entry.by_default.variant ? "default" : "stock";
    print_row(entry.by_default.ms * ratio,
              candidate.schedule() + (name.empty() ? "" : fmt::format("  ({} {})", kind, name)) +
                  (ratio < 1 && !is_beyond_noise ? "  (within noise)" : ""));
  }
  if (entry.floor_ms > 0.0) print_row(*entry.floor_ms, "the floor: main memory's best rate");

  const auto failed = std::ranges::count(outcome.trials, std::optional<double>(), &Trial::ratio);
  fmt::print("\nTried {} of {} schedules; {} failed.\n", outcome.trials.size() + 1,
             outcome.schedules, failed);
  if (entry.ms == entry.by_default.ms) {
    fmt::print("None beats the default beyond noise, so it is kept.\n");
    return;
  }
  fmt::print("The winner, {} {}, takes {:.4g} ms: {:.2f}x the default's speed.\n", entry.strategy,
             entry.knobs, entry.ms, entry.by_default.ms / entry.ms);
  const bool is_stock = entry.problem.op != nullptr && entry.problem.reducer.empty();
  if (is_stock && entry.stock.empty()) fmt::print("The stock library keeps its default.\n");
  for (const auto& [variant, ms] : entry.stock) {
    fmt::print("The stock library takes {}: {:.2f}x.\n", variant, entry.by_default.ms / ms);
  }
}

std::string plot(const Subject& subject, const Outcome& outcome) {
  const double default_ms = outcome.entry.by_default.ms;
  const double floor_ms = outcome.entry.floor_ms.value_or(0);
  Frame frame{1e-3, floor_ms > 0 ? std::min(floor_ms, default_ms) : default_ms, 4 * default_ms};
  for (const Trial& trial : outcome.trials) {
    frame.end = std::max(frame.end, trial.seconds);
    frame.least = std::min(frame.least, default_ms * trial.ratio.value_or(1));
  }
  frame.least *= 0.9;

  // Only the tuner's own words, numbers and identifiers go in, and none of them needs escaping.
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 780 430' font-family='sans-serif' "
      "font-size='12'>\n<rect width='780' height='430' fill='white'/>\n" +
      label(Frame::kLeft, 24, "start", subject.describe()) + axes_of(frame);
  for (const auto& [ms, name] : {std::pair(default_ms, "default"), std::pair(floor_ms, "floor")}) {
    if (ms == 0) continue;
    svg += rule(frame.y(ms), "#555") + label(Frame::kRight + 8, frame.y(ms) + 4, "start", name);
  }
  std::string best_so_far = fmt::format("M{} {:.1f}", Frame::kLeft, frame.y(default_ms));
  double best = 1;
  for (const Trial& trial : outcome.trials) {
    const double x = frame.x(trial.seconds);
    svg += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='2.5' fill='{}' opacity='0.6'/>\n", x,
                       frame.y(trial.ratio ? default_ms * *trial.ratio : frame.most),
                       trial.ratio ? "#3b75af" : "#c53a32");
    best = std::min(best, trial.ratio.value_or(1));
    best_so_far += fmt::format("H{:.1f}V{:.1f}", x, frame.y(default_ms * best));
  }
  return svg + fmt::format("<path d='{}' fill='none' stroke='#e08214' stroke-width='2'/>\n</svg>\n",
                           best_so_far);
}

}  // namespace segfold::tune
