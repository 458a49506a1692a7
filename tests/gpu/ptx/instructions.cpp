// What each instruction does, as NVIDIA's PTX ISA describes it. One that Segfold's kernels and
// CUB's sort do not use is left out, and so is one whose result the ISA does not fix, but for the
// power of two in attention.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tests/gpu/ptx/machine.hpp"

namespace segfold::test::ptx {
namespace {

using Steps = std::map<std::string, Step, std::less<>>;
using Half = _Float16;
using U32 = uint32_t;
using U64 = uint64_t;

template <class F, class Result, class... Operands>
Step bind(Result (F::* /*call*/)(Operands...) const) {
  return [](Instruction& i, const Lanes& lanes) {
    [&]<size_t... k>(std::index_sequence<k...>) {
      lanes.for_each([x = i.x](Thread t) { t.put(x[0], F{}(t.get<Operands>(x[k + 1])...)); });
    }
    (std::index_sequence_for<Operands...>());
  };
}

// The instruction that sets its first operand to a function of the others.
template <class F>
Step pure(F /*function*/) {
  return bind<F>(&F::operator());
}

// A GPU's float32 arithmetic keeps no NaN's sign or payload.
template <class T>
T result(T value) {
  if constexpr (std::is_same_v<T, float>) {
    if (std::isnan(value)) return std::bit_cast<float>(0x7fffffff);
  }
  return value;
}

float flush(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

template <class T>
T extract(T a, U32 start, U32 length) {
  constexpr U32 kBits = sizeof(T) * 8;
  start = std::min(start & 0xff, kBits);
  length = std::min(length & 0xff, kBits - start);
  return length == 0 ? T(0) : T(T(U64(a) << (kBits - start - length)) >> (kBits - length));
}

U32 permute(U32 a, U32 b, U32 selectors) {
  U32 bytes = 0;
  for (int k = 0; k < 4; ++k, selectors >>= 4) {
    const auto byte = static_cast<int8_t>((U64{b} << 32 | a) >> (selectors & 7) * 8);
    bytes |= U32{static_cast<uint8_t>((selectors & 8) != 0 ? byte >> 7 : byte)} << k * 8;
  }
  return bytes;
}

template <class T>
Steps integer_steps() {
  constexpr U32 kBits = sizeof(T) * 8;
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, U64>;
  using Widest = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
  using Bits = std::make_unsigned_t<T>;
  return {
      {"add", pure([](T a, T b) { return T(U64(a) + b); })},
      {"sub", pure([](T a, T b) { return T(U64(a) - b); })},
      {"mul.lo", pure([](T a, T b) { return T(U64(a) * b); })},
      {"mul.hi", pure([](T a, T b) { return T(Widest(a) * b >> kBits); })},
      {"mul.wide", pure([](T a, T b) { return Wide(a) * b; })},
      {"mad.lo", pure([](T a, T b, T c) { return T(U64(a) * b + c); })},
      {"mad.wide", pure([](T a, T b, U64 c) { return U64(a) * b + c; })},
      {"div", pure([](T a, T b) { return T(b == 0       ? -1
                                           : b == T(-1) ? Widest(a) / b
                                                        : a / b); })},
      {"rem", pure([](T a, T b) { return T(b == 0       ? -1
                                           : b == T(-1) ? Widest(a) % b
                                                        : a % b); })},
      {"neg", pure([](T a) { return T(-U64(a)); })},
      {"abs", pure([](T a) { return T(a > 0 ? U64(a) : -U64(a)); })},
      {"min", pure([](T a, T b) { return std::min(a, b); })},
      {"max", pure([](T a, T b) { return std::max(a, b); })},
      {"and", pure([](T a, T b) { return T(a & b); })},
      {"or", pure([](T a, T b) { return T(a | b); })},
      {"xor", pure([](T a, T b) { return T(a ^ b); })},
      {"not", pure([](T a) { return T(~a); })},
      {"shl", pure([](T a, U32 by) { return T(by >= kBits ? 0 : U64(a) << by); })},
      {"shr", pure([](T a, U32 by) { return T(by >= kBits ? a >> (kBits - 1) >> 1 : a >> by); })},
      {"popc", pure([](Bits a) { return std::popcount(a); })},
      {"clz", pure([](Bits a) { return std::countl_zero(a); })},
      {"bfe", pure([](T a, U32 start, U32 length) { return extract(a, start, length); })},
      {"prmt", pure([](U32 a, U32 b, U32 selectors) { return permute(a, b, selectors); })},
      {"bmsk.clamp", pure([](U32 start, U32 length) {
         return U32(((U64{1} << std::min(length, 32U)) - 1) << std::min(start, 32U));
       })},
      {"cvta.to.global", pure([](T a) { return a; })},
      {"setp.ne", pure([](T a, T b) { return a != b; })},
  };
}

// Without ".rn", ptxas may fuse a product into a sum, so those forms are left out.
template <class T>
Steps float_steps() {
  return {
      {"add.rn", pure([](T a, T b) { return result(a + b); })},
      {"sub.rn", pure([](T a, T b) { return result(a - b); })},
      {"mul.rn", pure([](T a, T b) { return result(a * b); })},
      {"div.rn", pure([](T a, T b) { return result(a / b); })},
      {"fma.rn", pure([](T a, T b, T c) { return result(std::fma(a, b, c)); })},
      {"rcp.rn", pure([](T a) { return result(1 / a); })},
      {"sqrt.rn", pure([](T a) { return result(std::sqrt(a)); })},
      {"neg", pure([](T a) { return result(-a); })},
      {"abs", pure([](T a) { return result(std::abs(a)); })},
      {"min", pure([](T a, T b) { return result(std::fmin(a, b)); })},
      {"max", pure([](T a, T b) { return result(std::fmax(a, b)); })},
      {"copysign", pure([](T a, T b) { return std::copysign(b, a); })},
      {"setp.ne", pure([](T a, T b) { return a < b || a > b; })},
      {"setp.neu", pure([](T a, T b) { return a != b; })},
      {"setp.equ", pure([](T a, T b) { return !(a < b || a > b); })},
      {"setp.ltu", pure([](T a, T b) { return !(a >= b); })},
      {"setp.leu", pure([](T a, T b) { return !(a > b); })},
      {"setp.gtu", pure([](T a, T b) { return !(a <= b); })},
      {"setp.geu", pure([](T a, T b) { return !(a < b); })},
      {"setp.nan", pure([](T a, T b) { return std::isunordered(a, b); })},
      {"setp.num", pure([](T a, T b) { return !std::isunordered(a, b); })},
  };
}

template <class T, Space space>
void load(Instruction& i, const Lanes& lanes) {
  const Places from = locate(space, i, lanes, i.x[i.parts], i.parts * sizeof(T));
  for (int k = 0; k < i.parts; ++k) {
    lanes.for_each([&](Thread t) { t.put(i.x[k], reinterpret_cast<T*>(from[t.index & 31])[k]); });
  }
}

template <class T, Space space>
void store(Instruction& i, const Lanes& lanes) {
  const Places to = locate(space, i, lanes, i.x[0], i.parts * sizeof(T));
  for (int k = 0; k < i.parts; ++k) {
    lanes.for_each(
        [&](Thread t) { reinterpret_cast<T*>(to[t.index & 31])[k] = t.get<T>(i.x[k + 1]); });
  }
}

template <class T, Space space, bool minimum>
void atomic(Instruction& i, const Lanes& lanes) {
  const Places at = locate(space, i, lanes, i.x[1], sizeof(T));
  lanes.for_each([&](Thread t) {
    T& held = *reinterpret_cast<T*>(at[t.index & 31]);
    const T given = t.get<T>(i.x[2]);
    t.put(i.x[0], held);
    if constexpr (minimum) {
      held = std::min(held, given);
    } else if constexpr (std::is_integral_v<T>) {
      held = T(U64(held) + given);
    } else if constexpr (std::is_same_v<T, float> && space == Space::global) {
      held = result(flush(flush(held) + flush(given)));
    } else {
      held = result<T>(held + given);
    }
  });
}

// A mov with braces packs or unpacks equal parts.
template <class T>
void pack(Instruction& i, const Lanes& lanes) {
  const size_t bits = sizeof(T) * 8 / i.parts;
  const U64 mask = (U64{1} << bits) - 1;
  lanes.for_each([&](Thread t) {
    U64 whole = i.unpacks ? t.get<U64>(i.x[i.parts]) : 0;
    for (int k = 0; k < i.parts; ++k) {
      if (i.unpacks) t.put(i.x[k], whole >> k * bits & mask);
      if (!i.unpacks) whole |= (t.get<U64>(i.x[k + 1]) & mask) << k * bits;
    }
    if (!i.unpacks) t.put(i.x[0], whole);
  });
}

template <class T>
Steps steps_of() {
  using enum Space;
  Steps steps = {
      {"ld.param", pure([](T a) { return a; })},
      {"ld.global", load<T, global>},
      {"ld.global.nc", load<T, global>},
      {"ld.volatile.global", load<T, global>},
      {"ld.shared", load<T, shared>},
      {"st.shared", store<T, shared>},
      {"st.global", store<T, global>},
      {"st.volatile.global", store<T, global>},
  };
  if constexpr (sizeof(T) >= 2 && !std::is_same_v<T, Half>) {
    steps.merge(Steps{
        {"mov", pure([](T a) { return a; })},
        {"pack", pack<T>},
        {"selp", pure([](T a, T b, bool first) { return first ? a : b; })},
        {"setp.eq", pure([](T a, T b) { return a == b; })},
        {"setp.lt", pure([](T a, T b) { return a < b; })},
        {"setp.le", pure([](T a, T b) { return a <= b; })},
        {"setp.gt", pure([](T a, T b) { return a > b; })},
        {"setp.ge", pure([](T a, T b) { return a >= b; })},
        {"atom.global.add", atomic<T, global, false>},
        {"atom.shared.add", atomic<T, shared, false>},
        {"atom.global.min", atomic<T, global, true>},
        {"atom.shared.min", atomic<T, shared, true>},
    });
    if constexpr (std::is_integral_v<T>) steps.merge(integer_steps<T>());
    if constexpr (std::is_floating_point_v<T>) steps.merge(float_steps<T>());
  }
  return steps;
}

template <class To, class From>
To saturate(From whole) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_integral_v<To>) {
    if (std::isnan(whole))
      return To(sizeof(To) < 8 && sizeof(From) < 8 ? 0 : U64{1} << (sizeof(To) * 8 - 1));
    if (whole <= From(Limits::min())) return Limits::min();
    if (whole >= From(Limits::max())) return Limits::max();
  }
  return result(To(whole));
}

template <class To, class From>
Step conversion(std::string_view name) {
  if (name == "cvt" || name == "cvt.rn") return pure([](From a) { return result(To(a)); });
  if constexpr (std::is_same_v<From, float>) {
    if (name == "cvt.rmi.ftz")
      return pure([](From a) { return saturate<To>(std::floor(flush(a))); });
  }
  if constexpr (std::is_floating_point_v<From>) {
    if (name == "cvt.rzi") return pure([](From a) { return saturate<To>(std::trunc(a)); });
    if (name == "cvt.rmi") return pure([](From a) { return saturate<To>(std::floor(a)); });
    if (name == "cvt.rni") return pure([](From a) { return saturate<To>(std::rint(a)); });
  }
  return nullptr;
}

// Gives `use` a value of the named type.
template <class Use>
Step with_type(std::string_view type, Use use) {
  const bool sign = type[0] == 's';
  if (type == "f16") return use(Half{});
  if (type == "f32") return use(float{});
  if (type == "f64") return use(double{});
  if (type.ends_with('8')) return sign ? use(int8_t{}) : use(uint8_t{});
  if (type.ends_with("16")) return sign ? use(int16_t{}) : use(uint16_t{});
  if (type.ends_with("32")) return sign ? use(int32_t{}) : use(uint32_t{});
  return sign ? use(int64_t{}) : use(uint64_t{});
}

Step find(const Steps& steps, std::string_view name) {
  const auto found = steps.find(name);
  return found == steps.end() ? nullptr : found->second;
}

enum class Shuffle : uint8_t { up, index, butterfly };

template <Shuffle mode>
void shuffle(Instruction& i, const Lanes& lanes) {
  std::array<U32, kWarp> offered{};
  lanes.for_each([&](Thread t) { offered[t.index & 31] = t.get<U32>(i.x[1]); });
  lanes.for_each([&](Thread t) {
    const int lane = t.index & 31;
    const int given = t.get<int>(i.x[2]) & 31;
    const int segment = t.get<int>(i.x[3]) >> 8 & 31;
    const int limit = (lane & segment) | (t.get<int>(i.x[3]) & 31 & ~segment);
    const int source = mode == Shuffle::up      ? lane - given
                       : mode == Shuffle::index ? (lane & segment) | (given & ~segment)
                                                : lane ^ given;
    const bool valid = mode == Shuffle::up ? source >= limit : source <= limit;
    if (valid && (lanes.mask >> source & 1) == 0) throw std::runtime_error("no such lane");
    t.put(i.x[0], offered[valid ? source : lane]);
    t.put(i.valid, valid);
  });
}

void ballot(Instruction& i, const Lanes& lanes) {
  const U32 votes = lanes.where(i.x[1]);
  lanes.for_each([&](Thread t) { t.put(i.x[0], votes & t.get<U32>(i.x[2])); });
}

// Those that go by their whole name.
bool decode_plain(Instruction& i, std::string_view name) {
  using enum Flow;
  static const std::map<std::string_view, std::pair<Flow, Step>> known = {
      {"bra", {branch, nullptr}},
      {"bra.uni", {branch, nullptr}},
      {"ret", {exit, nullptr}},
      {"exit", {exit, nullptr}},
      {"membar.cta", {onward, [](Instruction&, const Lanes&) {}}},
      {"bfi.b32", {onward, pure([](U32 a, U32 b, U32 start, U32 length) {
                     const U64 mask = ((U64{1} << std::min(length, 32U)) - 1)
                                      << std::min(start, 32U);
                     return U32((U64{a} << std::min(start, 32U) & mask) | (b & ~mask));
                   })}},
      {"ex2.approx.f32", {onward, pure([](float a) { return std::exp2(a); })}},
      {"abs.f16", {onward, pure([](uint16_t a) { return a & 0x7fff; })}},
      {"neg.f16", {onward, pure([](uint16_t a) { return a ^ 0x8000; })}},
      {"setp.eq.f16", {onward, pure([](Half a, Half b) { return a == b; })}},
      {"setp.neu.f16", {onward, pure([](Half a, Half b) { return a != b; })}},
      {"setp.ne.f16", {onward, pure([](Half a, Half b) { return a < b || a > b; })}},
      {"setp.lt.f16", {onward, pure([](Half a, Half b) { return a < b; })}},
      {"setp.le.f16", {onward, pure([](Half a, Half b) { return a <= b; })}},
      {"setp.gt.f16", {onward, pure([](Half a, Half b) { return a > b; })}},
      {"setp.ge.f16", {onward, pure([](Half a, Half b) { return a >= b; })}},
      {"setp.equ.f16", {onward, pure([](Half a, Half b) { return !(a < b || a > b); })}},
      {"setp.ltu.f16", {onward, pure([](Half a, Half b) { return !(a >= b); })}},
      {"setp.leu.f16", {onward, pure([](Half a, Half b) { return !(a > b); })}},
      {"setp.gtu.f16", {onward, pure([](Half a, Half b) { return !(a <= b); })}},
      {"setp.geu.f16", {onward, pure([](Half a, Half b) { return !(a < b); })}},
      {"setp.nan.f16", {onward, pure([](Half a, Half b) { return !(a <= b || a > b); })}},
      {"setp.num.f16", {onward, pure([](Half a, Half b) { return a <= b || a > b; })}},
      {"mov.pred", {onward, pure([](bool a) { return a; })}},
      {"not.pred", {onward, pure([](bool a) { return !a; })}},
      {"and.pred", {onward, pure([](bool a, bool b) { return a && b; })}},
      {"or.pred", {onward, pure([](bool a, bool b) { return a || b; })}},
      {"xor.pred", {onward, pure([](bool a, bool b) { return a != b; })}},
      {"bar.sync", {wait_for_block, nullptr}},
      {"bar.red.or.pred", {wait_for_block, nullptr}},
      {"bar.warp.sync", {wait_for_warp, nullptr}},
      {"shfl.sync.up.b32", {wait_for_warp, shuffle<Shuffle::up>}},
      {"shfl.sync.bfly.b32", {wait_for_warp, shuffle<Shuffle::butterfly>}},
      {"shfl.sync.idx.b32", {wait_for_warp, shuffle<Shuffle::index>}},
      {"vote.sync.ballot.b32", {wait_for_warp, ballot}},
      {"vote.ballot.sync.b32", {wait_for_warp, ballot}},
  };
  const auto found = known.find(name);
  // A second operand would make it a barrier for part of the block.
  if (found == known.end() || (name == "bar.sync" && i.operands > 1)) return false;
  std::tie(i.flow, i.step) = found->second;
  return true;
}

// Removes the last part of the name, if it is one of these.
std::string_view take(std::string_view& name, std::initializer_list<std::string_view> parts) {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  if (last == name || std::ranges::find(parts, last) == parts.end()) return {};
  name.remove_suffix(last.size() + 1);
  return last;
}

std::string_view take_type(std::string_view& name) {
  return take(name, {"b8", "b16", "b32", "b64", "s8", "s16", "s32", "s64", "u8", "u16", "u32",
                     "u64", "f16", "f32", "f64"});
}

}  // namespace

void decode(Instruction& i, std::string_view name) {
  if (decode_plain(i, name)) return;
  const std::string_view type = take_type(name);
  if (const std::string_view to = take_type(name); !to.empty()) {
    i.step = with_type(to, [&]<class To>(To) {
      return with_type(type, [&]<class From>(From) { return conversion<To, From>(name); });
    });
  } else if (!type.empty() && type != "f16") {
    take(name, {"v2", "v4"});
    if (name == "mov" && i.parts > 1) name = "pack";
    i.step = with_type(type, [&]<class T>(T) {
      static const Steps steps = steps_of<T>();
      return find(steps, name);
    });
  }
  if (i.step == nullptr || (name == "ld.param" && (i.offset != 0 || i.parts > 1))) {
    throw std::runtime_error("unknown instruction");
  }
  if (name.ends_with(".nc")) i.use = Use::read_constant;
  if (name.starts_with("st.")) i.use = Use::write;
  if (name.starts_with("atom.")) i.use = Use::atomic;
}

}  // namespace segfold::test::ptx
