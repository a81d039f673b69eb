#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

namespace plumb {

/// The forward Fourier transform of one length, in O(n log n): by radix 2 for a power of two, and otherwise as
/// Bluestein's convolution with a chirp.
class Fft {
 public:
  using Complex = std::complex<double>;

  explicit Fft(int64_t length);

  /// In place, on `length` values.
  void transform(std::span<Complex> values);

 private:
  void transform_radix2(std::span<Complex> values) const;

  std::vector<Complex> twiddles_;
  std::vector<Complex> chirp_;  ///< Empty for a power of two.
  std::vector<Complex> chirp_spectrum_;
  std::vector<Complex> padded_;
};

}  // namespace plumb
