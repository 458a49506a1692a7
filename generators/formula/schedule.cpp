#include "generators/formula/schedule.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "generators/formula/lexer.hpp"

namespace segfold::formula {
namespace {

struct SettingInfo {
  std::string name;
  std::vector<std::string> words;  // for the values from 1, unless it is a knob
  int least, most;
  bool is_power_of_two;
  std::vector<int> tried;
};

const SettingInfo& info(Setting setting) {
  static const std::array<SettingInfo, 6> all = {{
      {"place", {"inline", "kept", "stored"}, 1, 3, false, {kInline, kKept, kStored}},
      {"strategy", {"gather", "scatter"}, 1, 2, false, {kGather, kScatter}},
      {"accumulators", {}, 1, 16, false, {16, 4, 2}},
      {"prefetch", {}, -1, 64, false, {-1, 4, 8, 16, 32, 64}},
      {"chunk", {}, 16, 1024, true, {256, 64, 1024}},
      {"block", {}, 32, 512, true, {128, 64, 512, 32}},
  }};
  return all.at(static_cast<size_t>(setting));
}

std::string gradient_heading(const std::set<std::string>& inputs) {
  std::string heading = "gradient";
  for (const std::string& input : inputs) heading += ' ' + input;
  return heading;
}

class ScheduleReader {
 public:
  explicit ScheduleReader(Schedule& schedule) : schedule_(schedule), text_(schedule.text) {}

  void run() {
    constexpr std::string_view kEnds = "\r\n;#", kBreaks = "\r\n;# \t,:=";
    Words words;
    for (size_t at = 0, end = 0; at <= text_.size(); at = end) {
      const char c = at < text_.size() ? text_[at] : '\n';
      end = c == '#' ? text_.find_first_of("\r\n", at) : text_.find_first_of(kBreaks, at);
      end = std::max(std::min(end, text_.size()), at + 1);
      if (kEnds.find(c) != std::string_view::npos) {
        read_line(std::exchange(words, {}));
      } else if (c != ' ' && c != '\t' && c != ',') {
        words.push_back(text_.substr(at, end - at));
      }
    }
  }

 private:
  using Words = std::vector<std::string_view>;

  [[nodiscard]] int offset(std::string_view word) const {
    return static_cast<int>(word.data() - text_.data());
  }

  void require(bool holds, std::string_view word, const std::string& problem) const {
    if (!holds) schedule_.fail(offset(word), problem);
  }

  void read_line(Words words) {
    if (words.empty() || words == Words{"-"}) return;
    if (words.back() == ":") {
      words.pop_back();
      const bool is_gradient = words.size() > 1 && words[0] == "gradient";
      require(is_gradient || words == Words{kForward}, words.empty() ? text_ : words[0],
              "expected settings after the colon, or a heading: 'formula:' or 'gradient INPUTS:'");
      for (size_t k = 1; k < words.size(); ++k)
        schedule_.inputs.emplace(words[k], offset(words[k]));
      heading_ = is_gradient ? gradient_heading({words.begin() + 1, words.end()}) : kForward;
      return;
    }
    const bool has_name = words.size() > 1 && words[1] == ":";
    const std::string name(has_name ? words[0] : kEvery);
    Schedule::Line& line = schedule_.sections[heading_][name];
    line.offset = offset(words[0]);
    for (size_t next = has_name ? 2 : 0; next < words.size();) {
      const std::string_view word = words[next];
      const auto [setting, value] = read_setting(words, next);
      require(!line.settings.contains(setting), word,
              name + " is given its " + info(setting).name + " twice");
      require(name != kEvery || setting != Setting::place, word,
              "a place is for one value, as in 'NAME: " + std::string(word) + "'");
      require(name != kEvery || setting != Setting::chunk || heading_ == kForward, word,
              "a gradient has the chunk that * has in its formula, so give it there");
      if (value != 0) line.settings[setting] = value;
      line.offsets[setting] = offset(word);
    }
  }

  std::pair<Setting, int> read_setting(const Words& words, size_t& next) const {
    const std::string_view word = words[next++];
    for (int number = 0; number <= static_cast<int>(Setting::block); ++number) {
      const auto setting = static_cast<Setting>(number);
      const SettingInfo& known = info(setting);
      if (const auto found = std::ranges::find(known.words, word); found != known.words.end())
        return {setting, static_cast<int>(found - known.words.begin()) + 1};
      if (!known.words.empty() || word != known.name) continue;
      require(next + 1 < words.size() && words[next] == "=", word,
              "expected " + known.name + "=NUMBER");
      const std::string_view digits = words[(next += 2) - 1];
      int value = 0;
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
      require(error == std::errc() && end == digits.end() && (value == 0 || allows(setting, value)),
              digits,
              known.name + " must be " + (known.is_power_of_two ? "a power of two " : "") +
                  "from " + std::to_string(known.least) + " to " + std::to_string(known.most));
      return {setting, value};
    }
    schedule_.fail(offset(word),
                   "after 'NAME:' come inline, kept or stored; gather or scatter; and "
                   "accumulators=, prefetch=, chunk= or block=");
  }

  Schedule& schedule_;
  std::string_view text_;
  std::string heading_ = kForward;
};

}  // namespace

std::string print(Setting setting, int value) {
  const SettingInfo& known = info(setting);
  return known.words.empty() ? known.name + '=' + std::to_string(value) : known.words.at(value - 1);
}

std::string print(const Settings& settings) {
  std::string text;
  for (const auto& [setting, value] : settings) text += ' ' + print(setting, value);
  return text;
}

bool allows(Setting setting, int value) {
  const SettingInfo& known = info(setting);
  return value != 0 && value >= known.least && value <= known.most &&
         (!known.is_power_of_two || std::has_single_bit<unsigned>(value));
}

std::vector<int> worth_trying(Setting setting) { return info(setting).tried; }

std::string heading_of(const Program& program) {
  if (program.steps.size() > 1) return "";
  if (program.steps.empty() || program.steps[0].kind == Step::Kind::saving) return kForward;
  if (program.steps[0].kind != Step::Kind::gradient) return "";
  std::set<std::string> inputs;
  for (const int result : program.results())
    inputs.insert(program.tensors[program.tensors[result].of].name);
  return gradient_heading(inputs);
}

Schedule Schedule::parse(std::string_view text, bool is_strict) {
  Schedule schedule{.text = std::string(plain_text(text, true, "schedule")),
                    .is_strict = is_strict};
  ScheduleReader(schedule).run();
  return schedule;
}

// A chunk orders a sum, and a derivative must find the very values that its formula did.
Schedule::Lines Schedule::lines_for(const Program& program) const {
  const std::string heading = heading_of(program);
  Lines lines = sections.contains(heading) ? sections.at(heading) : Lines();
  const int chunk =
      sections.contains(kForward) ? asked_of(sections.at(kForward), kEvery, Setting::chunk) : 0;
  if (chunk != 0) lines[kEvery].settings[Setting::chunk] = chunk;
  return lines;
}

Schedule Schedule::only_for(const Program& program) const {
  Lines lines = lines_for(program);
  Schedule own;
  if (const auto chunk = lines[kEvery].settings.extract(Setting::chunk))
    own.sections[kForward][kEvery].settings[Setting::chunk] = chunk.mapped();
  for (auto& [name, line] : lines)
    own.sections[heading_of(program)][name].settings.merge(line.settings);
  own.text = own.print();
  return own;
}

std::string Schedule::print() const {
  std::string all;
  for (const auto& [heading, lines] : sections) {
    std::string own;
    for (const auto& [name, line] : lines) {
      if (!line.settings.empty()) own += "; " + name + ':' + formula::print(line.settings);
    }
    if (!own.empty()) all += heading == kForward ? own : "; " + heading + ':' + own;
  }
  if (!all.starts_with("; *: ") || all.rfind(';') > 0) return all.empty() ? "-" : all.substr(2);
  std::ranges::replace(all, ' ', ',');
  return all.substr(5);
}

void Schedule::fail(int offset, const std::string& problem) const try {
  formula::fail(text, offset, problem);
} catch (const Mistake& mistake) {
  throw Mistake(std::string("the schedule, ") + mistake.what());
}

}  // namespace segfold::formula
