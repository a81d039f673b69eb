#include "tools/inputs/sample_set.h"

#include <algorithm>

#include "compiler/files/fit.h"
#include "compiler/files/folder.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/platform/overwrite_guard.h"
#include "tools/inputs/input_list.h"
#include "tools/inputs/sample_files.h"

namespace plumb {
namespace {

/// How many more axes `tensor` has than its input.
int extra_axes(const Tensor& tensor, const TensorInfo* input) {
  return input != nullptr && input->shape ? tensor.rank() - static_cast<int>(input->shape->size()) : 0;
}

Tensor rows_of(const Tensor& array, int64_t first, int64_t count) {
  Shape shape = array.shape();
  shape[0] = count;
  const size_t row_bytes = array.byte_size() / array.dim(0);
  return Tensor::from_bytes(array.dtype(), shape,
                            {array.bytes() + first * row_bytes, static_cast<size_t>(count) * row_bytes});
}

/// Adds or drops the leading axis of 1 by which a sample differs from its input.
Tensor with_input_rank(const Tensor& sample, const TensorInfo* input) {
  Shape shape = sample.shape();
  const int extra = extra_axes(sample, input);
  if (extra == -1) shape.insert(shape.begin(), 1);
  if (extra == 1 && shape[0] == 1) shape.erase(shape.begin());
  return sample.reshaped(shape);
}

}  // namespace

bool SampleSet::is_set(const std::string& path) { return is_folder(path) || is_input_list(path); }

bool SampleSet::any_is_set(const std::vector<InputSource>& sources) {
  return std::any_of(sources.begin(), sources.end(), [](const InputSource& source) { return is_set(source.path); });
}

SampleSet::SampleSet(InputReader& reader, const std::vector<InputSource>& sources, const std::string& labels_file)
    : reader_(reader) {
  std::vector<InputSource> files;
  for (const InputSource& source : sources) {
    if (is_set(source.path)) {
      folders_.push_back(list_sample_files(source, reader.signature(), labels_file).runs);
      agree_on_size(std::ssize(folders_.back()), source.path);
    } else {
      files.push_back(source);
    }
  }
  // Results may be written before the last sample is read.
  for (const Folder& folder : folders_) {
    for (const std::vector<InputSource>& sample : folder) {
      for (const InputSource& file : sample) OverwriteGuard::protect(file.path);
    }
  }
  arrays_ = reader_.read(files);
  const auto holds_labels = [&](const InputSource& file) { return is_same_file(file.path, labels_file); };
  if (std::any_of(files.begin(), files.end(), holds_labels) && reader.find_input("labels") == nullptr)
    arrays_.erase("labels");
  if (folders_.empty()) count_array_samples();
}

void SampleSet::count_array_samples() {
  for (const auto& [name, array] : arrays_) {
    if (array.rank() == 0) continue;
    agree_on_size(array.dim(0), name);
    const TensorInfo* input = reader_.find_input(name);
    if (input != nullptr && input->shape && extra_axes(array, input) == 0) {
      samples_per_run_ = std::max(samples_per_run_, input->shape->front().size);
    }
  }
  if (size_ == 0) fail(ErrorCode::InvalidArgument, "the inputs hold no samples; their first axis must count them");
  if (size_ % samples_per_run_ != 0) {
    fail(ErrorCode::InvalidArgument, "the model takes {} samples at a time, which does not divide the {} given",
         samples_per_run_, size_);
  }
}

void SampleSet::agree_on_size(int64_t samples, const std::string& source) {
  if (samples == 0) fail(ErrorCode::InvalidArgument, "'{}' holds no samples", source);
  if (size_ != 0 && samples != size_) {
    fail(ErrorCode::InvalidArgument, "'{}' holds {} samples, but another input holds {}", source, samples, size_);
  }
  size_ = samples;
}

bool SampleSet::has_picture(int64_t first) const {
  const auto is_picture = [](const InputSource& file) { return recognize_file(file.path) == FileKind::Image; };
  return std::any_of(folders_.begin(), folders_.end(), [&](const Folder& folder) {
    return std::any_of(folder[first].begin(), folder[first].end(), is_picture);
  });
}

bool SampleSet::may_hold_batches() const { return !folders_.empty() && !has_picture(0); }

bool SampleSet::is_batch_of(int64_t samples, int64_t first, const NamedTensors& inputs) const {
  if (folders_.empty() || has_picture(first)) return false;
  return std::any_of(inputs.begin(), inputs.end(), [&](const auto& input) {
    const Tensor& value = input.second;
    const bool is_one_image =
        value.rank() == 3 && image_channel_axis(value.shape()) &&
        declared_extents(*reader_.find_input(input.first)).value_or(value.shape())[0] != unknown_dim;
    return !arrays_.contains(input.first) && value.rank() >= 2 && value.dim(0) == samples && !is_one_image;
  });
}

int64_t SampleSet::copies(int64_t first) const {
  if (!has_picture(first)) return 1;
  for (const TensorInfo& input : reader_.signature().inputs) {
    if (input.shape && input.shape->size() == 4) return std::max<int64_t>(input.shape->front().size, 1);
  }
  return 1;
}

std::vector<std::string> SampleSet::file_names() const {
  std::vector<std::string> names;
  if (folders_.empty()) return names;
  for (const std::vector<InputSource>& files : folders_[0]) names.push_back(file_name_of(files[0].path));
  return names;
}

NamedTensors SampleSet::inputs(int64_t first) const {
  std::vector<InputSource> files;
  for (const Folder& folder : folders_) files.insert(files.end(), folder[first].begin(), folder[first].end());
  NamedTensors values = reader_.read(files);
  for (const auto& [name, array] : arrays_) {
    values[name] = folders_.empty() && array.rank() > 0 ? rows_of(array, first, samples_per_run_) : array;
  }
  for (auto& [name, value] : values) value = with_input_rank(value, reader_.find_input(name));
  try {
    reader_.check_fixed_shapes(values);
  } catch (const Error& error) {
    rethrow_in(files.empty() ? format("sample {}", first) : files[0].path, error);
  }
  return values;
}

}  // namespace plumb
