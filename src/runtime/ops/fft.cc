#include "runtime/ops/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "runtime/core/shape.h"

namespace plumb {
namespace {

/// exp(-2 pi i * part / whole)
Fft::Complex turn(size_t part, size_t whole) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace

Fft::Fft(int64_t length) {
  const auto n = static_cast<size_t>(length);
  const size_t size = std::has_single_bit(n) ? n : std::bit_ceil(2 * n - 1);
  checked_byte_size(DType::Float64, {static_cast<int64_t>(size), 8});  // All the tables together.
  twiddles_.resize(size / 2);
  for (size_t k = 0; k < twiddles_.size(); ++k) twiddles_[k] = turn(k, size);
  if (size == n) return;

  chirp_.resize(n);
  chirp_spectrum_.resize(size);
  padded_.resize(size);
  for (size_t k = 0; k < n; ++k) {
    chirp_[k] = turn(k * k % (2 * n), 2 * n);
    chirp_spectrum_[k] = chirp_spectrum_[(size - k) % size] = std::conj(chirp_[k]) / static_cast<double>(size);
  }
  transform_radix2(chirp_spectrum_);
}

void Fft::transform(std::span<Complex> values) {
  if (chirp_.empty()) return transform_radix2(values);
  std::fill(padded_.begin(), padded_.end(), Complex());
  for (size_t k = 0; k < values.size(); ++k) padded_[k] = values[k] * chirp_[k];
  transform_radix2(padded_);
  // Conjugating before and after a transform inverts it.
  for (size_t k = 0; k < padded_.size(); ++k) padded_[k] = std::conj(padded_[k] * chirp_spectrum_[k]);
  transform_radix2(padded_);
  for (size_t k = 0; k < values.size(); ++k) values[k] = std::conj(padded_[k]) * chirp_[k];
}

void Fft::transform_radix2(std::span<Complex> values) const {
  const size_t size = values.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    size_t bit = size / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(values[i], values[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    const size_t twiddle_step = size / (2 * half);
    for (size_t first = 0; first < size; first += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const Complex odd = values[first + half + k] * twiddles_[k * twiddle_step];
        values[first + half + k] = values[first + k] - odd;
        values[first + k] += odd;
      }
    }
  }
}

}  // namespace plumb
