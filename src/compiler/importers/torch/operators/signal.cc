// Fourier transforms, windows, and the operators that make complex tensors and take them apart.

#include <numbers>

#include "compiler/importers/formulas.h"
#include "compiler/importers/torch/operator_table.h"
#include "compiler/importers/torch/operators/complex.h"
#include "compiler/importers/torch/operators/windows.h"
#include "runtime/ops/numeric.h"

namespace plumb::torch {
namespace {

/// How a transform's result is scaled, in the order of PyTorch's codes.
enum class Scaling { None, ByRoot, ByLength };
/// Which side of a transform is real, and so needs only half of its last axis on the other.
enum class RealSide { Neither, Input, Output };

struct Transform {
  bool inverse = false;
  RealSide real = RealSide::Neither;
  Scaling scaling = Scaling::None;
  Ints axes;
  /// An int64 vector with the length along each axis. Left out, or -1, takes the input's.
  Expr lengths;
};

Expr length_along(const Transform& transform, size_t i, Expr x, int64_t axis) {
  const bool is_half = transform.real == RealSide::Output && i + 1 == transform.axes.size();
  const Expr own = is_half ? (x.extent(axis) - 1) * 2 : x.extent(axis);
  if (!transform.lengths) return own;
  const Expr given = transform.lengths.at(0, static_cast<int64_t>(i));
  return where(given < 0, own, given);
}

/// On [..., 1 or 2], as `Dft` is.
Expr transformed(Expr x, const Transform& transform) {
  const size_t count = transform.axes.size();
  require(count > 0 && x.rank() > 1, "there is no axis to transform");
  Expr total = x.ints({1});
  for (size_t turn = 0; turn < count; ++turn) {
    // The real side comes first in a forward transform, and last in an inverse one.
    const size_t i = transform.real == RealSide::Output ? turn : count - 1 - turn;
    const int64_t axis = normalize_axis(transform.axes[i], x.rank() - 1);
    const Expr length = length_along(transform, i, x, axis);
    const bool onesided = transform.real != RealSide::Neither && i + 1 == count;
    if (onesided && transform.inverse) {
      x = x.slice(axis, 0, length / 2 + 1);
      x = x.pad(axis, 0, length / 2 + 1 - x.extent(axis));
    }
    x = x.apply(Dft{transform.inverse, onesided}, {length.as_scalar(), x.ints({axis}).as_scalar()});
    total = total * length;
  }
  // `Dft` itself divides an inverse by its length.
  const double exponent = (transform.inverse ? 1 : 0) - 0.5 * static_cast<int>(transform.scaling);
  return exponent == 0 ? x : x * power(total.as_scalar().cast(x.dtype()), exponent);
}

Expr signal_of(Call& call) {
  return call.self_meta().is_complex ? complex_self(call).pairs() : call.self().cast(DType::Float32).unsqueeze({-1});
}

Expr applied(Call& call, const Transform& transform) {
  const Expr y = transformed(signal_of(call), transform);
  return transform.real == RealSide::Output ? y.squeeze({-1}) : Complex::of_pairs(y).packed();
}

/// `rank` is the number of axes that are transformed by default; 0 for all.
template <bool inverse, RealSide real, int rank>
Results fft(Call& call) {
  const std::string_view norm = call.text("norm", "backward");
  const Scaling scaling = norm == "ortho"                   ? Scaling::ByRoot
                          : (norm == "backward") == inverse ? Scaling::ByLength
                                                            : Scaling::None;
  const std::string_view key = rank == 1 ? "n" : "s";
  Transform transform{inverse, real, scaling, call.integers("dim"), call.has(key) ? call.extents(key) : Expr()};
  const int64_t count = rank > 0 ? rank : transform.lengths ? transform.lengths.dim(0) : call.self().rank();
  for (int64_t axis = -count; !call.has("dim") && axis < 0; ++axis) transform.axes.push_back(axis);
  return applied(call, transform);
}

/// Core ATen's three transforms.
template <RealSide real>
Results core_fft(Call& call) {
  const int64_t code = call.integer("normalization");
  require(code >= 0 && code <= 2, "the normalisation {} is unknown", code);
  const bool inverse = real == RealSide::Output || !call.flag("forward", true);
  Transform transform{inverse, call.flag("onesided", true) ? real : RealSide::Neither, static_cast<Scaling>(code),
                      call.integers("dim")};
  if (real == RealSide::Output)
    transform.lengths = call.extents("last_dim_size").pad(0, std::ssize(transform.axes) - 1, 0, -1);
  return applied(call, transform);
}

template <bool inverse>
Results fft_shift(Call& call) {
  Expr x = call.self();
  for (const int64_t axis : call.has("dim") ? call.integers("dim") : identity_permutation(x.rank())) {
    const Expr cut = (x.extent(axis) + (inverse ? 0 : 1)) / 2;
    x = concat({x.slice(axis, cut, INT64_MAX), x.slice(axis, 0, cut)}, axis);
  }
  return x;
}

/// What a short-time transform and its inverse share.
struct Framing {
  explicit Framing(Call& call)
      : length(call.integer("n_fft")),
        hop(call.integer("hop_length", length / 4)),
        normalized(call.flag("normalized")) {
    const int64_t width = call.integer("win_length", length);
    require(hop > 0 && width > 0 && width <= length, "the hop must be positive, and the window must fit in a frame");
    const Expr one(call.builder(), call.builder().scalar(DType::Float32, 1));
    window = call.has("window") ? call.value("window") : one.expand({width});
    supported_if(window.dtype() == DType::Float32, "its window must be float32");
    window = window.pad(0, (length - width) / 2, length - width - (length - width) / 2);
  }

  int64_t length;
  int64_t hop;
  bool normalized;
  Expr window;
};

Results stft(Call& call) {
  call.ignore({"return_complex"});
  supported_if(!call.self_meta().is_complex && !call.flag("center") && !call.flag("align_to_window"),
               "only real signals that are padded beforehand are supported");
  const Framing framing(call);
  const Expr x = call.self();
  const Expr frames = x.gather(-1, window_positions(x.extent(-1), call.ints({framing.length}), framing.hop));
  const Transform transform{false,
                            call.flag("onesided", true) ? RealSide::Input : RealSide::Neither,
                            framing.normalized ? Scaling::ByRoot : Scaling::None,
                            {-1}};
  const Expr spectra = transformed((frames * framing.window).unsqueeze({-1}), transform);
  const Expr pairs = spectra.transpose(x.rank() == 1 ? Ints{1, 0, 2} : Ints{0, 2, 1, 3});
  return call.result().is_complex ? Complex::of_pairs(pairs).packed() : pairs;
}

Results istft(Call& call) {
  call.ignore({"onesided"});
  supported_if(!call.flag("return_complex"), "a complex result is not supported");
  const Framing framing(call);
  const Expr spectra = signal_of(call).transpose(call.self().rank() == 2 ? Ints{1, 0, 2} : Ints{0, 2, 1, 3});
  const Expr length = call.ints({framing.length});
  const Transform transform{
      true, RealSide::Output, framing.normalized ? Scaling::ByRoot : Scaling::ByLength, {-1}, length};
  const Expr frames = transformed(spectra, transform).squeeze({-1}) * framing.window;
  const Expr total = (frames.extent(-2) - 1) * framing.hop + length;
  const Expr positions = window_positions(total, length, framing.hop).as_vector();
  const int64_t margin = call.flag("center", true) ? framing.length / 2 : 0;
  const Expr wanted = call.has("length") ? call.extents("length") : total - 2 * margin;
  const auto overlapped = [&](Expr rows) {
    const Expr sums =
        spread_out(rows.view({rows.shape(0, -2), positions.extent(0)}), positions, total, ScatterMode::Add);
    return sums.slice(-1, margin, wanted + margin);
  };
  const Expr y = overlapped(frames) / overlapped((framing.window * framing.window).expand({frames.shape(-2)}));
  return y.pad(-1, 0, wanted - y.extent(-1));
}

Expr window_of(Call& call, std::initializer_list<double> terms) {
  const Expr size = call.extents("window_length").as_scalar();
  const Expr window = cosine_window(size, call.flag("periodic", true), terms);
  return where(equal(size, 1), window.number(1), window);
}

Results hann_window(Call& call) { return window_of(call, {0.5, -0.5}); }
Results hamming_window(Call& call) { return window_of(call, {call.real("alpha", 0.54), -call.real("beta", 0.46)}); }
Results blackman_window(Call& call) { return window_of(call, {0.42, -0.5, 0.08}); }

Results real_part(Call& call) { return call.self_meta().is_complex ? complex_self(call).real : call.self(); }
Results imaginary_part(Call& call) { return complex_self(call).imaginary; }
Results view_as_real(Call& call) { return complex_self(call).pairs(); }
Results view_as_complex(Call& call) { return Complex::of_pairs(call.self()).packed(); }
Results conjugate(Call& call) {
  return call.result().is_complex ? complex_self(call).conjugate().packed() : call.self();
}
Results resolved(Call& call) { return call.self(); }

Results angle(Call& call) {
  if (!call.self_meta().is_complex) {
    const Expr x = input_of(call);
    return where(x < 0, x.number(std::numbers::pi), where(x >= 0, x.number(0), x));
  }
  const Complex z = complex_self(call);
  return angle_of(z.imaginary, z.real);
}

Results from_parts(Call& call) {
  const Expr real = call.value("real");
  const Expr imaginary = call.value("imag");
  return Complex{real.expand({imaginary.shape()}), imaginary.expand({real.shape()})}.packed();
}

Results polar(Call& call) {
  const Expr length = call.value("abs");
  const Expr turn = call.value("angle");
  return Complex{length * turn.unary(UnaryKind::Cos), length * turn.unary(UnaryKind::Sin)}.packed();
}

constexpr SourceOperator operators[] = {
    {"aten._conj", conjugate, Memory::View},
    {"aten._fft_c2c", core_fft<RealSide::Neither>},
    {"aten._fft_c2r", core_fft<RealSide::Output>},
    {"aten._fft_r2c", core_fft<RealSide::Input>},
    {"aten.angle", angle},
    {"aten.blackman_window", blackman_window},
    {"aten.complex", from_parts},
    {"aten.conj", conjugate, Memory::View},
    {"aten.conj_physical", conjugate},
    {"aten.fft_fft", fft<false, RealSide::Neither, 1>},
    {"aten.fft_fft2", fft<false, RealSide::Neither, 2>},
    {"aten.fft_fftn", fft<false, RealSide::Neither, 0>},
    {"aten.fft_fftshift", fft_shift<false>},
    {"aten.fft_ifft", fft<true, RealSide::Neither, 1>},
    {"aten.fft_ifft2", fft<true, RealSide::Neither, 2>},
    {"aten.fft_ifftn", fft<true, RealSide::Neither, 0>},
    {"aten.fft_ifftshift", fft_shift<true>},
    {"aten.fft_irfft", fft<true, RealSide::Output, 1>},
    {"aten.fft_irfft2", fft<true, RealSide::Output, 2>},
    {"aten.fft_irfftn", fft<true, RealSide::Output, 0>},
    {"aten.fft_rfft", fft<false, RealSide::Input, 1>},
    {"aten.fft_rfft2", fft<false, RealSide::Input, 2>},
    {"aten.fft_rfftn", fft<false, RealSide::Input, 0>},
    {"aten.hamming_window", hamming_window},
    {"aten.hann_window", hann_window},
    {"aten.imag", imaginary_part, Memory::View},
    {"aten.istft", istft},
    {"aten.polar", polar},
    {"aten.real", real_part, Memory::View},
    {"aten.resolve_conj", resolved},
    {"aten.stft", stft},
    {"aten.view_as_complex", view_as_complex, Memory::View},
    {"aten.view_as_real", view_as_real, Memory::View},
};

}  // namespace

Family signal_operators() { return operators; }

}  // namespace plumb::torch
