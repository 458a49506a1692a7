// The six fused rows, written by hand for AVX2. compare/by_hand.py races them.
// Results repeat bit for bit at any number of threads. Unlike Segfold, these trust their ids, know
// no padding, give no promise about NaN, and add up a long segment in one chain on one thread.
#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#define INLINE inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))

// The edges grouped by one end. Arrays of positions are padded, so that looking ahead is safe.
struct Side {
  const int *offsets, *own, *other;  // own and other: the two ends of the edge at each position
  const int* tasks;                  // pairs of a first and a last segment, the heaviest first
  int task_count;
};

struct Graph {
  Side dst, src;
  const int *order, *rank;  // a position by source to its edge, and back
};

namespace {

using V = __m256;
using Ints = int __attribute__((vector_size(32)));
using Long = std::ptrdiff_t;
constexpr int kWidth = 64, kVectors = kWidth / 8;
constexpr int kAhead = 12;  // edges by which gathers are prefetched

struct Call {
  Graph graph;
  Long tile;  // segments on which attention's stages run in turn; 0 gives each a whole pass
  bool is_backward;
  float** arrays;

  // The target of the edge at a position by source.
  INLINE Long target(Long p) const { return graph.src.other[p]; }
};

template <int N, class F>
INLINE void unrolled(F f) {
  [&]<int... I>(std::integer_sequence<int, I...>) INLINED {
    (f(std::integral_constant<int, I>()), ...);
  }
  (std::make_integer_sequence<int, N>());
}
#define COLUMNS(...) unrolled<kVectors>([&](auto c) INLINED { __VA_ARGS__; })
#define SEGMENTS(i) for (Long i = first; i < last; ++i)
#define EDGES(p, side, i) \
  for (Long p = call.graph.side.offsets[i], end = call.graph.side.offsets[i + 1]; p < end; ++p)

INLINE V all(float x) { return _mm256_set1_ps(x); }
INLINE V load(const float* row, int c = 0) { return _mm256_loadu_ps(row + 8 * c); }
INLINE V vmax(V a, V b) { return _mm256_max_ps(a, b); }
// A value for each of the 4 heads fills both halves of a vector.
INLINE V load4(const float* at) { return _mm256_broadcast_ps(reinterpret_cast<const __m128*>(at)); }
INLINE void store4(float* at, V x) { _mm_storeu_ps(at, _mm256_castps256_ps128(x)); }

// For x <= 0, within 2 units in the last place. What would be subnormal is 0.
INLINE V vexp(V x) {
  const V shifted = _mm256_fmadd_ps(x, all(1.44269504f), all(0x1.8p23f + 127)),
          n = shifted - (0x1.8p23f + 127);
  const V r = _mm256_fnmadd_ps(n, all(1.42860677e-6f), _mm256_fnmadd_ps(n, all(0.693145752f), x));
  const V series =
      1 + r * (1 + r * (0.5f +
                        r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 +
                                                            r * (1.f / 720 + r * (1.f / 5040)))))));
  return _mm256_and_ps(series * V(Ints(shifted) << 23), _mm256_cmp_ps(x, all(-87.f), _CMP_NLT_UQ));
}

// NumPy's rows start 16 bytes into a line, so a row touches one line more than it fills.
INLINE void fetch(const float* table, Long row) {
  unrolled<(kWidth + 15) / 16>(
      [&](auto line) INLINED { __builtin_prefetch(table + row * kWidth + 16 * line); });
  __builtin_prefetch(table + row * kWidth + kWidth - 1);
}

INLINE void put(float* table, Long row, const V (&value)[kVectors]) {
  COLUMNS(_mm256_stream_ps(table + row * kWidth + 8 * c, value[c]));
}

// The sums of four vectors' lanes.
INLINE V sums(const V (&t)[4]) {
  const V a = _mm256_unpacklo_ps(t[0], t[1]) + _mm256_unpackhi_ps(t[0], t[1]);
  const V b = _mm256_unpacklo_ps(t[2], t[3]) + _mm256_unpackhi_ps(t[2], t[3]);
  const V r = _mm256_shuffle_ps(a, b, 0x44) + _mm256_shuffle_ps(a, b, 0xEE);
  return r + _mm256_permute2f128_ps(r, r, 1);
}

// Each head's dot product.
INLINE V dots(const float* a, const float* b) {
  V t[4] = {all(-0.f), all(-0.f), all(-0.f), all(-0.f)};
  COLUMNS(t[4 * c / kVectors] += load(a, c) * load(b, c));
  return sums(t);
}

// The value of the head that has the row's vector C.
template <int C>
INLINE V spread(V heads) {
  return _mm256_permute_ps(heads, 4 * C / kVectors * 0x55);
}

template <class F>
void each_task(const Side& side, const F& work) {
#pragma omp parallel
  {
    const F mine = work;
#pragma omp for schedule(dynamic) nowait
    for (int t = 0; t < side.task_count; ++t) mine(side.tasks[2 * t], side.tasks[2 * t + 1]);
    _mm_sfence();
  }
}

float* thread_room(Long floats) {
  static thread_local std::vector<float> room;
  if (std::ssize(room) < floats) room.resize(2 * floats);
  return room.data();
}

// Runs the stages in turn on each tile of segments, or with no tile on the whole graph. They share
// `floats` for each edge, which is in `whole` if that is given.
template <class... Stage>
void sweep(const Call& call, float* whole, int floats, Stage... stage) {
  const Side side = call.graph.dst;
  const Long tile = call.tile;
  if (tile == 0)
    return (each_task(side, [=](Long first, Long last) { stage(first, last, whole); }), ...);
  each_task(side, [=](Long first, Long last) {
    float* room = whole
                      ? nullptr
                      : thread_room(Long{floats} * (side.offsets[last] - side.offsets[first] + 8));
    for (Long i = first; i < last; i += tile)
      (stage(i, std::min(i + tile, last), whole ? whole : room - Long{floats} * side.offsets[i]),
       ...);
  });
}

void gcn(const Call call) {
  const float *x = call.arrays[0], *w = call.arrays[1];
  float* out = call.arrays[2];
  if (!call.is_backward) {
    return each_task(call.graph.dst, [=](Long first, Long last) {
      const int* src = call.graph.dst.other;
      SEGMENTS(i) {
        V sum[kVectors] = {};
        EDGES(e, dst, i) {
          fetch(x, src[e + kAhead]);
          COLUMNS(sum[c] += w[e] * load(x + Long{src[e]} * kWidth, c));
        }
        put(out, i, sum);
      }
    });
  }
  const float* g = call.arrays[3];
  float* d_x = call.arrays[4];
  each_task(call.graph.src, [=](Long first, Long last) {
    const int* order = call.graph.order;
    SEGMENTS(j) {
      V sum[kVectors] = {};
      EDGES(p, src, j) {
        fetch(g, call.target(p + kAhead)), __builtin_prefetch(w + order[p + kAhead]);
        const float* row = g + call.target(p) * kWidth;
        COLUMNS(sum[c] += w[order[p]] * load(row, c));
      }
      put(d_x, j, sum);
    }
  });
}

// The lanes of the row's vector c whose bits are set.
INLINE V masked(const uint64_t* bits, int c, V x) {
  const Ints word = Ints(all(reinterpret_cast<const float*>(bits)[c / 4]));
  return _mm256_blendv_ps(V{}, x, V(word << (Ints{31, 30, 29, 28, 27, 26, 25, 24} - 8 * (c % 4))));
}

void edge_max(const Call call) {
  const float *a = call.arrays[0], *b = call.arrays[1];
  float* out = call.arrays[2];
  auto* won = reinterpret_cast<uint64_t*>(
      call.arrays[3]);  // for each edge, the columns in which it is the maximum
  const int* src = call.graph.dst.other;
  if (!call.is_backward) {
    return each_task(call.graph.dst, [=](Long first, Long last) {
      SEGMENTS(i) {
        V best[kVectors];
        COLUMNS(best[c] = all(-INFINITY));
        EDGES(e, dst, i) {
          fetch(a, src[e + kAhead]);
          COLUMNS(best[c] = vmax(best[c], load(a + Long{src[e]} * kWidth, c)));
        }
        COLUMNS(best[c] = vmax(best[c] + load(b + i * kWidth, c), V{}));
        put(out, i, best);
        if (!won) continue;
        COLUMNS(best[c] = best[c] > 0 ? best[c] : all(NAN));
        EDGES(e, dst, i) {
          uint64_t bits = 0;
          COLUMNS(bits |=
                  uint64_t(_mm256_movemask_ps(
                      V(load(a + Long{src[e]} * kWidth, c) + load(b + i * kWidth, c) == best[c])))
                  << 8 * c);
          won[e] = bits;
        }
      }
    });
  }
  const float* g = call.arrays[5];
  float *room = call.arrays[4], *d_a = call.arrays[6], *d_b = call.arrays[7];
  // d_b first holds each winner's share, which is the same unless there are ties. `room` marks the
  // rows to redo.
  const auto shares = [=](Long i, bool divide) INLINED {
    uint64_t any = 0, twice = 0;
    EDGES(e, dst, i) twice |= any & won[e], any |= won[e];
    V share[kVectors], ties[kVectors] = {};
    COLUMNS(share[c] = masked(&any, c, load(g + i * kWidth, c)));
    if (twice && divide) {
      EDGES(e, dst, i) COLUMNS(ties[c] += masked(won + e, c, all(1)));
      COLUMNS(share[c] /= vmax(ties[c], all(1)));
    }
    COLUMNS(_mm256_storeu_ps(d_b + i * kWidth + 8 * c, share[c]));
    room[i] = twice != 0;
  };
  each_task(call.graph.dst, [=](Long first, Long last) { SEGMENTS(i) shares(i, true); });
  each_task(call.graph.src, [=](Long first, Long last) {
    const int* order = call.graph.order;
    SEGMENTS(j) {
      V sum[kVectors] = {};
      EDGES(p, src, j) {
        fetch(d_b, call.target(p + kAhead)), __builtin_prefetch(won + order[p + kAhead]);
        const float* row = d_b + call.target(p) * kWidth;
        COLUMNS(sum[c] += masked(won + order[p], c, load(row, c)));
      }
      put(d_a, j, sum);
    }
  });
  each_task(call.graph.dst, [=](Long first, Long last) {
    SEGMENTS(i) if (room[i] != 0) shares(i, false);
  });
}

void filter(const Call call) {
  const float *x = call.arrays[0], *w = call.arrays[1], *r = call.arrays[2];
  float* out = call.arrays[3];
  const int *src = call.graph.dst.other, *offsets = call.graph.dst.offsets;
  if (!call.is_backward) {
    return each_task(call.graph.dst, [=](Long first, Long last) {
      const Long base = offsets[first], count = offsets[last] - base;
      float* fades = thread_room(count + 8);
      for (Long k = 0; k < count; k += 8) {
        const V some = _mm256_maskload_ps(r + base + k,
                                          __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int(count - k)));
        _mm256_storeu_ps(fades + k, vexp(-some * some));
      }
      SEGMENTS(i) {
        V sum[kVectors] = {};
        EDGES(e, dst, i) {
          fetch(x, src[e + kAhead]), fetch(w, e + kAhead);
          const V fade = all(fades[e - base]);
          COLUMNS(sum[c] += fade * load(w + e * kWidth, c) * load(x + Long{src[e]} * kWidth, c));
        }
        put(out, i, sum);
      }
    });
  }
  const float* g = call.arrays[4];
  float *d_x = call.arrays[5], *d_w = call.arrays[6];
  each_task(call.graph.src, [=](Long first, Long last) {
    const int* order = call.graph.order;
    SEGMENTS(j) {
      V sum[kVectors] = {}, row[kVectors];
      EDGES(p, src, j) {
        const Long next = order[p + kAhead];
        fetch(g, call.target(p + kAhead)), fetch(w, next), __builtin_prefetch(r + next);
        const Long e = order[p], i = call.target(p);
        const V fade = vexp(all(-r[e] * r[e]));
        COLUMNS(const V pull = fade * load(g + i * kWidth, c);
                sum[c] += pull * load(w + e * kWidth, c); row[c] = pull * load(x + j * kWidth, c));
        put(d_w, e, row);
      }
      put(d_x, j, sum);
    }
  });
}

// Both kinds of attention. With Dot the score is q . k; without, leaky_relu(k + q) of 4 numbers
// each.
template <bool Dot>
struct Attention {
  static constexpr int kKey = Dot ? kWidth : 4;
  enum { kTop = 0, kScale = 4, kMean = 8, kQuery = 12, kNode = 16 };  // one line for each node

  Call call;
  const float *q = call.arrays[0], *k = call.arrays[1], *v = call.arrays[2];
  float *out = call.arrays[3], *nodes = call.arrays[4], *room = call.arrays[5];
  const float* g = call.arrays[6];
  float *d_q = call.arrays[7], *d_k = call.arrays[8], *d_v = call.arrays[9];
  const int* src = call.graph.dst.other;

  static INLINE V score(const float* query, const float* key) {
    if constexpr (Dot) return 0.25f * dots(query, key);
    const V sum = load4(query) + load4(key);
    return vmax(sum, 0.2f * sum);
  }
  static INLINE V slope(V score) { return Dot ? all(0.25f) : score > 0 ? all(1) : all(0.2f); }
  static INLINE V weight(V score, const float* node) {
    return vexp(score - load4(node + kTop)) * load4(node + kScale);
  }
  static INLINE V inverse(V total) { return total > 0 ? 1 / total : V{}; }
  INLINE void fetch_key(Long e) const {
    Dot ? fetch(k, src[e + kAhead]) : __builtin_prefetch(k + Long{src[e + kAhead]} * 4);
  }

  // The gradient of a query or a key: a row, or 4 numbers.
  struct Total {
    V sum[Dot ? kVectors : 1] = {};
    INLINE void add(V d_score, const float* row) {
      if constexpr (Dot)
        COLUMNS(sum[c] += spread<c>(d_score) * load(row, c));
      else
        sum[0] += d_score;
    }
    INLINE void write(float* table, Long i) const {
      if constexpr (Dot)
        put(table, i, sum);
      else
        store4(table + 4 * i, sum[0]);
    }
  };

  // The forward pass has three stages, which share 4 numbers for each edge.
  void find_scores(Long first, Long last, float* p) const {
    SEGMENTS(i) {
      V top = all(-INFINITY);
      EDGES(e, dst, i) {
        fetch_key(e);
        const V s = score(q + i * kKey, k + Long{src[e]} * kKey);
        store4(p + 4 * e, s), top = vmax(top, s);
      }
      if (nodes) store4(nodes + i * kNode + kTop, top);
      EDGES(e, dst, i) store4(p + 4 * e, load4(p + 4 * e) - top);
    }
  }
  void exponentiate(Long first, Long last, float* p) const {
    Long e = call.graph.dst.offsets[first];
    const Long end = call.graph.dst.offsets[last];
    for (; e + 2 <= end; e += 2) _mm256_storeu_ps(p + 4 * e, vexp(load(p + 4 * e)));
    for (; e < end; ++e) store4(p + 4 * e, vexp(load4(p + 4 * e)));
  }
  void add_values(Long first, Long last, const float* p) const {
    SEGMENTS(i) {
      V total = {}, sum[kVectors] = {};
      EDGES(e, dst, i) {
        fetch(v, src[e + kAhead]);
        const V share = load4(p + 4 * e);
        total += share;
        COLUMNS(sum[c] += spread<c>(share) * load(v + Long{src[e]} * kWidth, c));
      }
      total = inverse(total);
      if (nodes) store4(nodes + i * kNode + kScale, total);
      COLUMNS(sum[c] *= spread<c>(total));
      put(out, i, sum);
    }
  }

  void forward() const {
    sweep(
        call, room, 4, [*this](Long a, Long b, float* p) { find_scores(a, b, p); },
        [*this](Long a, Long b, float* p) { exponentiate(a, b, p); },
        [*this](Long a, Long b, float* p) { add_values(a, b, p); });
  }

  // With the mean of d_alpha known beforehand, d_score is found by source, where v's row is at hand
  // and g's is gathered anyway.
  void by_source(Long first, Long last) const {
    SEGMENTS(j) {
      V values[kVectors] = {};
      Total keys;
      EDGES(p, src, j) {
        const Long next = call.target(p + kAhead);
        fetch(g, next), __builtin_prefetch(nodes + next * kNode);
        const Long i = call.target(p);
        const float *node = nodes + i * kNode, *query = node + kQuery;
        const V s = score(query, k + j * kKey), alpha = weight(s, node);
        COLUMNS(values[c] += spread<c>(alpha) * load(g + i * kWidth, c));
        const V d_score =
            alpha * slope(s) * (dots(g + i * kWidth, v + j * kWidth) - load4(node + kMean));
        keys.add(d_score, query);
        store4(room + 4 * p, d_score);
      }
      put(d_v, j, values);
      keys.write(d_k, j);
    }
  }
  // The same for Dot, in stages on a few segments. The first brings the rows into the cache; short
  // loops overlap better than one long one.
  void by_source_staged(Long from, Long to) const {
    constexpr int kStaged = 4;
    const int* offsets = call.graph.src.offsets;
    const Long plane = 4 * (offsets[to] - offsets[from] + 2);
    float* const shared = thread_room(3 * plane);
    for (Long first = from; first < to; first += kStaged) {
      const Long last = std::min(first + kStaged, to), base = offsets[first],
                 count = offsets[last] - base;
      float *alphas = shared, *scales = shared + plane, *d_scores = shared + 2 * plane;
      SEGMENTS(j) EDGES(p, src, j) {
        const Long next = call.target(p + kAhead);
        fetch(g, next), __builtin_prefetch(nodes + next * kNode), fetch(q, next);
        const Long i = call.target(p), at = 4 * (p - base);
        const float* node = nodes + i * kNode;
        const V s = score(q + i * kWidth, k + j * kWidth);
        store4(alphas + at, s - load4(node + kTop)), store4(scales + at, load4(node + kScale));
        store4(d_scores + at,
               slope(s) * (dots(g + i * kWidth, v + j * kWidth) - load4(node + kMean)));
      }
      for (Long at = 0; at < 4 * count; at += 8) {
        const V alpha = vexp(load(alphas + at)) * load(scales + at);
        _mm256_storeu_ps(alphas + at, alpha),
            _mm256_storeu_ps(d_scores + at, alpha * load(d_scores + at));
      }
      SEGMENTS(j) {
        V values[kVectors] = {};
        Total keys;
        EDGES(p, src, j) {
          const Long at = 4 * (p - base);
          COLUMNS(values[c] +=
                  spread<c>(load4(alphas + at)) * load(g + call.target(p) * kWidth, c));
          store4(room + 4 * p, load4(d_scores + at));
        }
        put(d_v, j, values);
        EDGES(p, src, j) keys.add(load4(d_scores + 4 * (p - base)), q + call.target(p) * kWidth);
        keys.write(d_k, j);
      }
    }
  }
  void backward() const {
    each_task(call.graph.dst, [*this](Long first, Long last) {
      SEGMENTS(i) {
        store4(nodes + i * kNode + kMean, dots(g + i * kWidth, out + i * kWidth));
        if (!Dot) store4(nodes + i * kNode + kQuery, load4(q + 4 * i));
      }
    });
    each_task(call.graph.src,
              [*this](Long a, Long b) { Dot ? by_source_staged(a, b) : by_source(a, b); });
    each_task(call.graph.dst, [*this](Long first, Long last) {
      const int* rank = call.graph.rank;
      SEGMENTS(i) {
        Total queries;
        EDGES(e, dst, i) {
          if (Dot) fetch_key(e);
          __builtin_prefetch(room + 4 * Long{rank[e + (Dot ? 1 : 4) * kAhead]});
          queries.add(load4(room + 4 * rank[e]), k + Long{src[e]} * kKey);
        }
        queries.write(d_q, i);
      }
    });
  }
};

// For each segment, the sums over its edges of near * (other end - own end) and of near, where near
// is exp(-r2) times the other end's fourth number. Without Forces only the last is found.
template <bool Forces, bool BySource, class Emit>
void pair_sums(const Call call, const float* points, Emit emit) {
  const Side side = BySource ? call.graph.src : call.graph.dst;
  const auto other = [=](Long p) INLINED {
    return points + 4 * (BySource ? call.target(p) : side.other[p]);
  };
  each_task(side, [=](Long first, Long last) {
    float* room = thread_room(4 * (side.offsets[last] - side.offsets[first] + 32));
    for (Long from = first; from < last; from += 64) {
      const Long to = std::min(from + 64, last), base = side.offsets[from],
                 count = side.offsets[to] - base, plane = (count + 31) & -8;
      for (Long at = 0; at < count; at += 8) {  // eight edges at once, whatever their segments
        const Long p = base + at;
        V d[4];
        unrolled<4>([&](auto n) INLINED {
          __builtin_prefetch(other(p + n + 32)), __builtin_prefetch(other(p + n + 36));
          const V own = _mm256_loadu2_m128(points + 4 * Long{side.own[p + n + 4]},
                                           points + 4 * Long{side.own[p + n]});
          d[n] = _mm256_loadu2_m128(other(p + n + 4), other(p + n)) -
                 (BySource ? _mm256_blend_ps(own, V{}, 0x88) : own);
        });
        const V xy0 = _mm256_unpacklo_ps(d[0], d[1]), xy1 = _mm256_unpacklo_ps(d[2], d[3]);
        const V zw0 = _mm256_unpackhi_ps(d[0], d[1]), zw1 = _mm256_unpackhi_ps(d[2], d[3]);
        const V apart[3] = {_mm256_shuffle_ps(xy0, xy1, 0x44), _mm256_shuffle_ps(xy0, xy1, 0xEE),
                            _mm256_shuffle_ps(zw0, zw1, 0x44)};
        V near = vexp(-apart[0] * apart[0] - apart[1] * apart[1] - apart[2] * apart[2]);
        if (BySource)
          near *= _mm256_shuffle_ps(zw0, zw1, 0xEE);
        else
          _mm256_storeu_ps(room + 3 * plane + at, near);
        if (Forces)
          unrolled<3>([&](auto c)
                          INLINED { _mm256_storeu_ps(room + c * plane + at, near * apart[c]); });
      }
      for (Long i = from; i < to;
           ++i) {  // sixteen at once under a mask, so that the branch is seldom a surprise
        V sum[4] = {};
        Long at = side.offsets[i] - base;
        const Long end = side.offsets[i + 1] - base;
        do {
          const V low = V(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int(end - at)),
                  high = V(Ints{8, 9, 10, 11, 12, 13, 14, 15} < int(end - at));
          unrolled<4>([&](auto c) INLINED {
            if (c < 3 ? Forces : !BySource)
              sum[c] += _mm256_and_ps(load(room + c * plane + at), low) +
                        _mm256_and_ps(load(room + c * plane + at, 1), high);
          });
        } while ((at += 16) < end);
        emit(i, sums(sum));
      }
    }
  });
}

void pairs(const Call call) {
  const float* pos = call.arrays[0];
  float *out = call.arrays[1], *pulls = call.arrays[2], *points = call.arrays[3];
  const auto pack = [=](const float* fourth) {
    each_task(call.graph.dst, [=](Long first, Long last) {
      SEGMENTS(i)
      _mm_storeu_ps(points + 4 * i,
                    __m128{pos[3 * i], pos[3 * i + 1], pos[3 * i + 2], fourth ? fourth[i] : 1});
    });
  };
  const auto with_pulls = [=](Long i, V sum)
                              INLINED { out[i] = sum[3], store4(pulls + 4 * i, sum); };
  if (!call.is_backward) {
    pack(nullptr);
    if (pulls) return pair_sums<true, false>(call, points, with_pulls);
    return pair_sums<false, false>(call, points, [=](Long i, V sum) INLINED { out[i] = sum[3]; });
  }
  const float* g = call.arrays[4];
  float* d_pos = call.arrays[5];
  pack(g);
  pair_sums<true, true>(call, points, [=](Long j, V push) INLINED {
    const V force = 2 * (push + g[j] * load4(pulls + 4 * j));
    for (int c = 0; c < 3; ++c) d_pos[3 * j + c] = force[c];
  });
}

}  // namespace

// The rows are in the order of compare/fused.py. Results must start on a line.
extern "C" void run(int row, bool is_backward, const Graph* graph, int tile, float** arrays) {
  const Call call{*graph, tile, is_backward, arrays};
  const auto attend = [&](const auto& kernels) {
    is_backward ? kernels.backward() : kernels.forward();
  };
  switch (row) {
    case 0: return gcn(call);
    case 1: return edge_max(call);
    case 2: return filter(call);
    case 3: return attend(Attention<false>{call});
    case 4: return attend(Attention<true>{call});
    default: return pairs(call);
  }
}
