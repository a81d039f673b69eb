#include "tools/inputs/calibration_set.h"

#include <algorithm>
#include <memory>

#include "compiler/files/array_rows.h"
#include "compiler/files/fit.h"
#include "compiler/files/folder.h"
#include "compiler/files/npz.h"
#include "compiler/pipeline/camera_input.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/dtype.h"
#include "runtime/platform/file_reader.h"
#include "tools/inputs/sample_set.h"

namespace plumb {
namespace {

struct Part {
  std::string path;
  Samples samples;
};

/// The input that a source without names of its own is for.
const TensorInfo& target_of(const InputReader& reader, const InputSource& source) {
  const TensorInfo* input = reader.input_for(source);
  if (input == nullptr) {
    fail(ErrorCode::InvalidArgument, "name its input, as in NAME=FILE; the model expects {}",
         describe_tensors(reader.signature().inputs));
  }
  return *input;
}

Samples array_samples(const StoredArray& stored, const TensorInfo& input) {
  const auto rows = std::make_shared<ArrayRows>(stored);
  const Shape declared = declared_extents(input).value_or(Shape(rows->shape().size(), unknown_dim));
  const bool has_extra_axis = rows->shape().size() == declared.size() + 1;
  const int64_t batch = has_extra_axis || declared.empty() ? 1 : std::max<int64_t>(declared[0], 1);
  const int64_t count = rows->shape().empty() ? 1 : rows->shape()[0] / batch;
  if (count == 0) {
    fail(ErrorCode::InvalidArgument, "the array {} holds no sample for input '{}' {}", rows->shape(), input.name,
         describe_type(input));
  }
  return {count, [=](int64_t index) {
            Tensor sample = rows->read(index * batch, batch);
            if (has_extra_axis) sample = sample.reshaped({sample.shape().begin() + 1, sample.shape().end()});
            const bool narrows = sample.dtype() == DType::Int64 || is_float(sample.dtype());
            return NamedTensors{{input.name, narrows ? fit_dtype(sample, input.dtype) : sample}};
          }};
}

/// Arrays that are no input, such as labels, are passed over.
std::vector<Samples> archive_samples(const InputReader& reader, const InputSource& source) {
  const std::vector<StoredArray> arrays = open_npz(source.path);
  std::vector<Samples> parts;
  std::string names;
  for (const StoredArray& array : arrays) {
    const TensorInfo* input = reader.find_input(array.name);
    if (input != nullptr && (!source.name || input->is_called(*source.name)))
      parts.push_back(array_samples(array, *input));
    names += format("{}'{}'", names.empty() ? "" : ", ", array.name);
  }
  if (!parts.empty()) return parts;
  if (arrays.size() == 1 && (source.name || reader.signature().inputs.size() == 1)) {
    return {array_samples(arrays[0], target_of(reader, source))};
  }
  fail(ErrorCode::InvalidArgument, "it holds {}, but the model expects {}", names.empty() ? "no arrays" : names,
       describe_tensors(reader.signature().inputs));
}

Samples bare_samples(const std::shared_ptr<InputReader>& reader, const CalibrationSource& from, DType type) {
  TensorInfo bare = target_of(*reader, from.source);
  bare.dtype = type;
  const std::vector<std::string> files = list_files(from.source.path);
  return {std::ssize(files), [=](int64_t index) {
            const SharedBytes file = read_file(files[index]);
            const FileKind kind = recognize_file(files[index], file.bytes);
            if (kind == FileKind::Image) return reader->read({{bare.name, files[index]}});
            try {
              Tensor pixels = kind == FileKind::Npy ? read_npy(file.bytes) : read_raw_input(file.bytes, bare);
              if (bare.shape && pixels.rank() + 1 == std::ssize(*bare.shape)) {
                Shape shape = pixels.shape();
                shape.insert(shape.begin(), 1);
                pixels = pixels.reshaped(shape);
              }
              return NamedTensors{{bare.name, normalize_pixels(pixels, from.bare_format)}};
            } catch (const Error& error) {
              rethrow_in(format("'{}', read as {}", files[index], type), error);
            }
          }};
}

std::vector<Samples> open_source(const Signature& signature, const CalibrationSource& from) {
  const auto reader =
      std::make_shared<InputReader>(InputReader::before_preprocessing(signature, from.image, from.cameras));
  const InputSource& source = from.source;
  if (from.bare_type && is_folder(source.path)) return {bare_samples(reader, from, *from.bare_type)};
  if (SampleSet::is_set(source.path)) {
    const auto set = std::make_shared<SampleSet>(*reader, std::vector{source}, from.labels_file);
    return {{set->size(), [reader, set](int64_t index) { return set->inputs(index); }}};
  }
  switch (recognize_file(source.path)) {
    case FileKind::Npz: return archive_samples(*reader, source);
    case FileKind::Npy: return {array_samples(open_npy(source.path), target_of(*reader, source))};
    case FileKind::Text:
    case FileKind::Raw: {
      // These have no shape of their own, so a free batch takes as many rows as there are.
      const auto set = std::make_shared<SampleSet>(*reader, std::vector{source});
      const int64_t batch = set->samples_per_run();
      return {{set->size() / batch, [reader, set, batch](int64_t index) { return set->inputs(index * batch); }}};
    }
    default: return {{1, [reader, source](int64_t) { return reader->read({source}); }}};
  }
}

}  // namespace

Samples open_calibration(const Signature& signature, const std::vector<CalibrationSource>& sources,
                         std::string_view role) {
  std::vector<Part> parts;
  int64_t count = 0;
  for (const CalibrationSource& from : sources) {
    try {
      for (Samples& samples : open_source(signature, from)) {
        if (samples.count == 0) fail(ErrorCode::InvalidArgument, "it holds no samples");
        if (samples.count > 1 && count > 1 && samples.count != count) {
          fail(ErrorCode::InvalidArgument, "one input has {} samples, but another has {}", samples.count, count);
        }
        count = std::max(count, samples.count);
        parts.push_back({from.source.path, std::move(samples)});
      }
    } catch (const Error& error) {
      rethrow_in(format("{} data '{}'", role, from.source.path), error);
    }
  }
  return {count, [parts](int64_t index) {
            NamedTensors sample;
            for (const Part& part : parts) {
              NamedTensors values = part.samples.read(part.samples.count == 1 ? 0 : index);
              sample.merge(values);
              if (values.empty()) continue;
              fail(ErrorCode::InvalidArgument,
                   "'{}' gives input '{}' a second time; put an input's samples in one place", part.path,
                   values.begin()->first);
            }
            return sample;
          }};
}

}  // namespace plumb
