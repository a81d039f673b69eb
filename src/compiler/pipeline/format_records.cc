#include "compiler/pipeline/format_records.h"

#include <algorithm>
#include <cmath>

#include "compiler/files/frame_place.h"
#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/pixel_formats.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

constexpr auto channel_orders = std::to_array<std::string_view>({"rgb", "bgr", "yuv"});

/// With every digit, so that it reads back the same.
std::string listed(const std::vector<double>& numbers) {
  std::string text;
  for (const double number : numbers) text += format("{}{}", text.empty() ? "" : ",", number);
  return text;
}

std::vector<double> numbers_in(std::string_view list) {
  std::vector<double> numbers;
  for (const std::string_view word : split(list, ",")) numbers.push_back(parse_number(word).value_or(NAN));
  return numbers;
}

int64_t side_in(std::string_view word) {
  const double side = parse_number(word).value_or(0);
  return side > 0 && side < INT32_MAX ? static_cast<int64_t>(side) : 0;
}

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::find(names.begin(), names.end(), word);
  require(found != names.end(), "the recorded input format has the unknown word '{}'", word);
  return static_cast<Enum>(found - names.begin());
}

InputFormats read_records(const Provenance& provenance, bool only_complete) {
  InputFormats all;
  InputFormats complete;
  for (const auto& [option, text] : provenance.options) {
    const size_t equals = text.rfind('=');
    const std::string input = text.substr(0, equals);
    const std::string value = text.substr(equals + 1);
    if (option == "input-format") all[input] = {named<PixelFormat>(enum_names(PixelFormat()), value)};
    if (!all.contains(input)) continue;
    InputFormat& format = all[input];
    if (option == "mean") format.mean = numbers_in(value);
    if (option == "std") format.deviation = numbers_in(value);
    if (option == "planar") format.planar = true;
    if (option == "resize") format.resize = named<Resizing>(enum_names(Resizing()), value);
    if (option == "frame-width") format.frame_width = side_in(value);
    if (option == "frame-height") format.frame_height = side_in(value);
    if (option == "pad-value") format.pad_value = parse_number(value).value_or(NAN);
    if (option == "separate-planes") format.separate_planes = stacks_planes(format.pixels);
    if (option != "model-channels") continue;
    format.model_channels = named<ChannelOrder>(channel_orders, value);
    complete[input] = format;
  }
  return only_complete ? complete : all;
}

}  // namespace

void record_input_format(Provenance& provenance, const std::string& input, const InputFormat& wanted) {
  const auto record = [&](const char* option, std::string_view value) {
    if (!value.empty()) provenance.options.emplace_back(option, format("{}={}", input, value));
  };
  record("input-format", enum_name(wanted.pixels));
  record("mean", listed(wanted.mean));
  record("std", listed(wanted.deviation));
  if (wanted.planar) record("planar", "true");
  if (wanted.resize != Resizing::None) record("resize", enum_name(wanted.resize));
  if (wanted.frame_width > 0) record("frame-width", std::to_string(wanted.frame_width));
  if (wanted.frame_height > 0) record("frame-height", std::to_string(wanted.frame_height));
  if (wanted.resize == Resizing::Letterbox) record("pad-value", listed({wanted.pad_value}));
  if (wanted.separate_planes) record("separate-planes", "true");
  // The channels end the record.
  record("model-channels", channel_orders.at(static_cast<size_t>(wanted.model_channels)));
}

InputFormats recorded_cameras(const Provenance& provenance) { return read_records(provenance, false); }
InputFormats recorded_input_formats(const Provenance& provenance) { return read_records(provenance, true); }

}  // namespace plumb
