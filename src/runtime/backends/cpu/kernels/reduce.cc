#include "runtime/backends/cpu/kernels/declarations.h"
#include "runtime/backends/cpu/simd/math.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

struct Sum {
  static constexpr float neutral = 0;
  PLUMB_INLINE Vec operator()(Vec a, Vec b) const { return a + b; }
};
struct Largest {
  static constexpr float neutral = -infinity;
  PLUMB_INLINE Vec operator()(Vec a, Vec b) const { return maximum(a, b); }
};
struct Smallest {
  static constexpr float neutral = infinity;
  PLUMB_INLINE Vec operator()(Vec a, Vec b) const { return minimum(a, b); }
};
/// Quicker than `Largest`, for where a NaN reaches the result by another way.
struct LargestNumber {
  static constexpr float neutral = -infinity;
  PLUMB_INLINE Vec operator()(Vec a, Vec b) const { return at_least(a, b); }
};

/// Long sums are made in blocks, so that their rounding error grows slowly.
constexpr int64_t block_length = 256;

/// Combines `term(i, count)` over the vectors of a row, lane by lane.
template <class Combine, class Term>
PLUMB_INLINE Vec fold_vectors(int64_t length, Combine combine, Term term) {
  const Vec neutral = splat(Combine::neutral);
  Vec total = neutral;
  int64_t done = 0;
  while (done + 4 * lanes <= length) {
    Vec partial[4] = {neutral, neutral, neutral, neutral};
    const int64_t end = min(length, done + block_length * 4 * lanes);
    for (; done + 4 * lanes <= end; done += 4 * lanes) {
      PLUMB_UNROLL for (int j = 0; j < 4; ++j) partial[j] = combine(partial[j], term(done + j * lanes, lanes));
    }
    total = combine(total, combine(combine(partial[0], partial[1]), combine(partial[2], partial[3])));
  }
  for_each_vector(length - done, [&](int64_t i, int count) {
    const Vec value = term(done + i, count);
    total = combine(total, count == lanes ? value : keep_first(value, count, neutral));
  });
  return total;
}

/// The same with the lanes combined too, which gives the result in each of them.
template <class Combine, class Term>
PLUMB_INLINE Vec fold_row(int64_t length, Combine combine, Term term) {
  return across_lanes(fold_vectors(length, combine, term), combine);
}

/// Lane i of the result combines the lanes of vector i. The vectors share the steps, so each takes one in all.
template <class Combine>
[[gnu::noinline]] Vec fold_each(const Vec (&vectors)[lanes], Combine combine) {
  Vec parts[lanes];
  PLUMB_UNROLL for (int i = 0; i < lanes; ++i) parts[i] = vectors[i];
  PLUMB_UNROLL for (int round = 1; round <= __builtin_ctz(lanes); ++round) {
    const int half = lanes >> round;
    PLUMB_UNROLL for (int i = 0; i < half; ++i) parts[i] =
        combine(zip_low(parts[i], parts[i + half]), zip_high(parts[i], parts[i + half]));
  }
  return parts[0];
}

/// Combines `term(x, vector)` down `Vecs` vectors of columns, which have `count` lanes each.
template <int Vecs, class Combine, class Term>
PLUMB_INLINE void fold_columns(ConstRows in, int64_t rows, int count, float divisor, float* out, Combine combine,
                               Term term) {
  Vec totals[Vecs];
  PLUMB_UNROLL for (Vec& total : totals) total = splat(Combine::neutral);
  for (int64_t row = 0; row < rows;) {
    Vec partial[Vecs];
    PLUMB_UNROLL for (Vec& value : partial) value = splat(Combine::neutral);
    for (const int64_t end = min(rows, row + block_length); row < end; ++row) {
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
        partial[j] = combine(partial[j], term(load(in.data + row * in.stride + j * lanes, count), j));
      }
    }
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) totals[j] = combine(totals[j], partial[j]);
  }
  // With few rows, dividing would take most of the time.
  if (divisor != 1) {
    PLUMB_UNROLL for (Vec& total : totals) total /= divisor;
  }
  PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) store(out + j * lanes, totals[j], count);
}

/// Calls `body<Vecs>(first, count)` for strips of four vectors, and then of one.
template <class Body>
PLUMB_INLINE void for_each_strip(int64_t columns, Body body) {
  int64_t done = 0;
  for (; done + 4 * lanes <= columns; done += 4 * lanes) body.template operator()<4>(done, lanes);
  for_each_vector(columns - done, [&](int64_t i, int count) { body.template operator()<1>(done + i, count); });
}

template <class Run>
PLUMB_INLINE void with_reduction(Reduction kind, Run run) {
  const auto same = [](Vec x) { return x; };
  switch (kind) {
    case Reduction::Sum: return run(Sum{}, same);
    case Reduction::SumSquare: return run(Sum{}, [](Vec x) { return x * x; });
    case Reduction::SumAbs: return run(Sum{}, [](Vec x) { return abs(x); });
    case Reduction::Max: return run(Largest{}, same);
    case Reduction::Min: return run(Smallest{}, same);
  }
}

/// Each pass runs over several rows before the next begins, so that one row's reduction overlaps another's.
constexpr int group_rows = 4;

template <class Body>
PLUMB_INLINE void for_each_group(ConstRows in, Rows out, int64_t rows, Body body) {
  for (int64_t row = 0; row < rows; row += group_rows) {
    body(ConstRows{in.data + row * in.stride, in.stride}, Rows{out.data + row * out.stride, out.stride},
         static_cast<int>(min<int64_t>(group_rows, rows - row)));
  }
}

/// The sum of exp(x - top). Its terms go to `powers`, if given.
[[gnu::flatten]] float sum_exponentials(const float* row, Vec top, int64_t length, float* powers) {
  constexpr int64_t block = block_length * lanes;
  Vec total = {};
  for (int64_t first = 0; first < length; first += block) {
    Vec sum = {};
    for_each_pack(row + first, min(block, length - first), [&](const auto& x, int64_t i, int count) {
      const auto power = exp2_bounded((x - top) * log2_e);
      if (powers != nullptr) store(powers + first + i, power, count);
      PLUMB_UNROLL for (const Vec& term : power.parts) sum += count == lanes ? term : keep_first(term, count, Vec{});
    });
    total += sum;
  }
  return sum_of_lanes(total)[0];
}

/// Near 1, the sum has lost the digits of everything but the largest element, so the others are summed again.
float log_of_sum(const float* row, Vec top, int64_t length, float sum) {
  if (!(sum < 1.01F)) return __builtin_logf(sum);
  return __builtin_log1pf(fold_row(length, Sum{}, [&](int64_t i, int count) {
    const Vec x = load(row + i, count);
    return x < top ? exp2_bounded(Pack<1>{(x - top) * log2_e}).parts[0] : Vec{};
  })[0]);
}

[[gnu::noinline]] void softmax_or_log(ConstRows in, Rows out, Extent extent, bool log) {
  const int64_t length = extent.columns;
  for_each_group(in, out, extent.rows, [&](ConstRows from, Rows to, int rows) {
    Vec tops[group_rows];
    float sums[group_rows];
    for (int row = 0; row < rows; ++row) {
      const float* x = from.data + row * from.stride;
      tops[row] = fold_row(length, LargestNumber{}, [&](int64_t i, int count) { return load(x + i, count); });
    }
    for (int row = 0; row < rows; ++row) {
      sums[row] =
          sum_exponentials(from.data + row * from.stride, tops[row], length, log ? nullptr : to.data + row * to.stride);
    }
    for (int row = 0; row < rows; ++row) {
      const float* x = from.data + row * from.stride;
      float* y = to.data + row * to.stride;
      if (log) {
        const float shift = log_of_sum(x, tops[row], length, sums[row]);
        for_each_vector(length,
                        [&](int64_t i, int count) { store(y + i, load(x + i, count) - tops[row] - shift, count); });
      } else {
        const float scale = 1 / sums[row];
        for_each_pack(y, length, [&](const auto& power, int64_t i, int count) { store(y + i, power * scale, count); });
      }
    }
  });
}

}  // namespace

void reduce_rows(Reduction kind, ConstRows in, Extent extent, float divisor, float* out) noexcept {
  with_reduction(kind, [&](auto combine, auto map) {
    for (int64_t first = 0; first < extent.rows; first += lanes) {
      const auto count = static_cast<int>(min<int64_t>(lanes, extent.rows - first));
      Vec totals[lanes];
      for (int row = 0; row < count; ++row) {
        const float* from = in.data + (first + row) * in.stride;
        totals[row] =
            fold_vectors(extent.columns, combine, [&](int64_t i, int real) { return map(load(from + i, real)); });
      }
      for (int row = count; row < lanes; ++row) totals[row] = totals[0];
      store(out + first, fold_each(totals, combine) / divisor, count);
    }
  });
}

[[gnu::noinline, gnu::flatten]] void reduce_columns(Reduction kind, ConstRows in, Extent extent, float divisor,
                                                    float* out) noexcept {
  with_reduction(kind, [&](auto combine, auto map) {
    for_each_strip(extent.columns, [&]<int Vecs>(int64_t first, int count) {
      fold_columns<Vecs>({in.data + first, in.stride}, extent.rows, count, divisor, out + first, combine,
                         [&](Vec x, int) { return map(x); });
    });
  });
}

void sum_columns(ConstRows in, Extent extent, float* out) noexcept {
  reduce_columns(Reduction::Sum, in, extent, 1, out);
}

[[gnu::flatten]] void energies(ConstRows in, Extent extent, const float* gains, float* out) noexcept {
  // Stays a normal number when it is divided by a few thousand.
  constexpr float faintest = 0x1p-110F;
  for (int64_t first = 0; first < extent.rows; first += group_rows) {
    // The last group repeats its last row.
    const auto row = [&](int j) { return min(first + j, extent.rows - 1); };
    Vec sums[group_rows] = {};
    Bits seen[group_rows] = {};
    for_each_vector(extent.columns, [&](int64_t i, int count) {
      const Vec gain = load(gains + i, count);
      PLUMB_UNROLL for (int j = 0; j < group_rows; ++j) {
        const Vec x = load(in.data + row(j) * in.stride + i, count) * gain;
        sums[j] = mul_add(x, x, sums[j]);
        seen[j] |= bits_of(x);
      }
    });
    PLUMB_UNROLL for (int j = 0; j < group_rows; ++j) out[row(j)] =
        sum_of_lanes((seen[j] & INT32_MAX) != 0 ? sums[j] + faintest : sums[j])[0];
  }
}

[[gnu::flatten]] void column_moments(ConstRows in, Extent extent, float* means, float* squares) noexcept {
  reduce_columns(Reduction::Sum, in, extent, static_cast<float>(extent.rows), means);
  for_each_strip(extent.columns, [&]<int Vecs>(int64_t first, int count) {
    Vec centers[Vecs];
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) centers[j] = load(means + first + j * lanes, count);
    fold_columns<Vecs>({in.data + first, in.stride}, extent.rows, count, 1, squares + first, Sum{},
                       [&](Vec x, int j) { return (x - centers[j]) * (x - centers[j]); });
  });
}

// Both searches look for the first of the largest, and get the other three cases by a change of sign or of direction.
// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
[[gnu::flatten]] void search_rows(Extreme extreme, ConstRows in, Extent extent, int64_t* out) noexcept {
  const float sign = extreme.largest ? 1 : -1;
  const float direction = extreme.last_of_ties ? -1 : 1;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto merit = [&, x = in.data + row * in.stride](int64_t i, int count) { return load(x + i, count) * sign; };
    const Vec top = fold_row(extent.columns, Largest{}, merit);
    const Vec earliest = fold_row(extent.columns, LargestNumber{}, [&](int64_t i, int count) {
      const Vec x = merit(i, count);
      const Vec positions = __builtin_convertvector(lane_numbers() + static_cast<int32_t>(i), Vec);
      return ((x == top) | (x != x)) ? positions * -direction : splat(-infinity);
    });
    out[row] = static_cast<int64_t>(abs(earliest)[0]);
  }
}

void search_columns(Extreme extreme, ConstRows in, Extent extent, int64_t* out) noexcept {
  const float sign = extreme.largest ? 1 : -1;
  const int32_t step = extreme.last_of_ties ? -1 : 1;
  for_each_vector(extent.columns, [&](int64_t first, int count) {
    auto row = static_cast<int32_t>(extreme.last_of_ties ? extent.rows - 1 : 0);
    Vec top = splat(-infinity);
    Bits best = Bits{} + row;
    for (int64_t left = extent.rows; left > 0; --left, row += step) {
      const Vec x = load(in.data + row * in.stride + first, count) * sign;
      best = (~(x <= top) & (top == top)) ? row : best;
      top = maximum(top, x);
    }
    for (int lane = 0; lane < count; ++lane) out[first + lane] = best[lane];
  });
}
// NOLINTEND(misc-redundant-expression)

void softmax(ConstRows in, Rows out, Extent extent) noexcept { softmax_or_log(in, out, extent, false); }
void log_softmax(ConstRows in, Rows out, Extent extent) noexcept { softmax_or_log(in, out, extent, true); }

void norm(const NormRows& given) noexcept {
  const NormRows job = given;
  const int64_t length = job.extent.columns;
  const auto size = static_cast<float>(length);
  for_each_group(job.in, job.out, job.extent.rows, [&](ConstRows from, Rows to, int rows) {
    float means[group_rows] = {};
    float factors[group_rows];
    for (int row = 0; row < rows && job.center; ++row) {
      const float* x = from.data + row * from.stride;
      means[row] = fold_row(length, Sum{}, [&](int64_t i, int count) { return load(x + i, count); })[0] / size;
    }
    for (int row = 0; row < rows; ++row) {
      const float* x = from.data + row * from.stride;
      const Vec squares = fold_row(length, Sum{}, [&, mean = splat(means[row])](int64_t i, int count) {
        const Vec centered = load(x + i, count) - mean;
        return centered * centered;
      });
      factors[row] = 1 / __builtin_sqrtf(squares[0] / size + job.epsilon);
    }
    for (int row = 0; row < rows; ++row) {
      const float* x = from.data + row * from.stride;
      float* y = to.data + row * to.stride;
      const auto normal = [&, mean = splat(means[row]), factor = splat(factors[row])](int64_t i, int count) {
        return (load(x + i, count) - mean) * factor;
      };
      if (job.scale != nullptr && job.bias != nullptr) {
        fill_row(length, y, [&](int64_t i, int count) {
          return mul_add(normal(i, count), load(job.scale + i, count), load(job.bias + i, count));
        });
        continue;
      }
      for_each_vector(length, [&](int64_t i, int count) {
        const Vec scaled = job.scale != nullptr ? normal(i, count) * load(job.scale + i, count) : normal(i, count);
        store(y + i, job.bias != nullptr ? scaled + load(job.bias + i, count) : scaled, count);
      });
    }
  });
}

}  // namespace plumb::cpu::PLUMB_ISA
