#include "backends/cpu/kernels/declarations.h"
#include "backends/cpu/simd/math.h"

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

/// Combines `term(i, count)` over the vectors of a row, and gives the result in every lane.
template <class Combine, class Term>
PLUMB_INLINE Vec fold_row(int64_t length, Combine combine, Term term) {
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
  return across_lanes(total, combine);
}

template <int Vecs, class Combine, class Map>
PLUMB_INLINE void fold_columns(ConstRows in, int64_t rows, int count, float factor, float* out, Combine combine,
                               Map map) {
  Vec totals[Vecs];
  PLUMB_UNROLL for (Vec& total : totals) total = splat(Combine::neutral);
  for (int64_t row = 0; row < rows;) {
    Vec partial[Vecs];
    PLUMB_UNROLL for (Vec& value : partial) value = splat(Combine::neutral);
    for (const int64_t end = min(rows, row + block_length); row < end; ++row) {
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
        partial[j] = combine(partial[j], map(load(in.data + row * in.stride + j * lanes, count)));
      }
    }
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) totals[j] = combine(totals[j], partial[j]);
  }
  PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) store(out + j * lanes, totals[j] * factor, count);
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

}  // namespace

void reduce_rows(Reduction kind, ConstRows in, Extent extent, float factor, float* out) noexcept {
  with_reduction(kind, [&](auto combine, auto map) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      const float* from = in.data + row * in.stride;
      const auto term = [&](int64_t i, int count) { return map(load(from + i, count)); };
      out[row] = fold_row(extent.columns, combine, term)[0] * factor;
    }
  });
}

void reduce_columns(Reduction kind, ConstRows in, Extent extent, float factor, float* out) noexcept {
  with_reduction(kind, [&](auto combine, auto map) {
    int64_t done = 0;
    for (; done + 4 * lanes <= extent.columns; done += 4 * lanes) {
      fold_columns<4>({in.data + done, in.stride}, extent.rows, lanes, factor, out + done, combine, map);
    }
    for_each_vector(extent.columns - done, [&](int64_t i, int count) {
      fold_columns<1>({in.data + done + i, in.stride}, extent.rows, count, factor, out + done + i, combine, map);
    });
  });
}

void softmax(ConstRows in, Rows out, Extent extent, bool log) noexcept {
  const int64_t length = extent.columns;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.data + row * in.stride;
    float* to = out.data + row * out.stride;
    const Vec top = fold_row(length, LargestNumber{}, [&](int64_t i, int count) { return load(from + i, count); });
    const auto power = [&](int64_t i, int count) { return exp2_bounded((load(from + i, count) - top) * log2_e); };
    if (log) {
      const auto lesser_power = [&](int64_t i, int count) {
        return load(from + i, count) < top ? power(i, count) : Vec{};
      };
      // Near 1, the sum has lost the digits of everything but the largest element.
      const float sum = fold_row(length, Sum{}, power)[0];
      const float shift =
          sum < 1.01F ? __builtin_log1pf(fold_row(length, Sum{}, lesser_power)[0]) : __builtin_logf(sum);
      for_each_vector(length, [&](int64_t i, int count) { store(to + i, load(from + i, count) - top - shift, count); });
    } else if (length <= lanes) {
      // A partial store cannot be forwarded to a load, so a short row stays in its register.
      const int count = static_cast<int>(length);
      const Vec powers = keep_first(power(0, count), count, Vec{});
      store(to, powers / sum_of_lanes(powers), count);
    } else {
      const Vec scale = 1.0F / fold_row(length, Sum{}, [&](int64_t i, int count) {
                          const Vec value = power(i, count);
                          store(to + i, value, count);
                          return value;
                        });
      for_each_vector(length, [&](int64_t i, int count) { store(to + i, load(to + i, count) * scale, count); });
    }
  }
}

void norm(const NormRows& given) noexcept {
  const NormRows job = given;
  const int64_t length = job.extent.columns;
  const auto size = static_cast<float>(length);
  for (int64_t row = 0; row < job.extent.rows; ++row) {
    const float* from = job.in.data + row * job.in.stride;
    float* to = job.out.data + row * job.out.stride;
    const auto element = [&](int64_t i, int count) { return load(from + i, count); };
    const Vec mean = job.center ? fold_row(length, Sum{}, element) / size : Vec{};
    const Vec squares = fold_row(length, Sum{}, [&](int64_t i, int count) {
      const Vec centered = element(i, count) - mean;
      return centered * centered;
    });
    const Vec factor = 1.0F / square_root(squares / size + job.epsilon);
    for_each_vector(length, [&](int64_t i, int count) {
      Vec y = (element(i, count) - mean) * factor;
      if (job.scale != nullptr) y *= load(job.scale + i, count);
      if (job.bias != nullptr) y += load(job.bias + i, count);
      store(to + i, y, count);
    });
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
