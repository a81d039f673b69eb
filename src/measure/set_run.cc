#include "measure/set_run.h"

#include <algorithm>

#include "core/check.h"
#include "core/convert.h"
#include "core/dtype.h"
#include "measure/summary.h"

namespace plumb {
namespace {

void rank_classes(const Tensor& output, const SampleSet& set, SetResult& result) {
  const int64_t samples = set.samples_per_run();
  const bool has_copies = output.rank() > 0 && output.dim(0) == set.copies();
  const int64_t per_sample = output.size() / (has_copies ? std::max(set.copies(), samples) : samples);
  const bool gives_class = per_sample == 1 && !is_float(output.dtype());
  result.classes = gives_class ? 0 : per_sample;
  const size_t bytes = per_sample * size_of(output.dtype());
  for (int64_t i = 0; i < samples; ++i) {
    const Tensor scores = Tensor::from_bytes(output.dtype(), {per_sample}, {output.bytes() + i * bytes, bytes});
    result.rankings.push_back(gives_class ? to_ints(scores) : summarize(scores, 5).top);
  }
}

/// A leading axis that counts the run's samples grows; without one, a new axis counts the runs.
Tensor join_runs(const std::vector<Tensor>& parts, int64_t samples_per_run, const std::string& name) {
  const Tensor& first = parts.front();
  Shape shape = first.shape();
  if (shape.empty() || shape[0] != samples_per_run) shape.insert(shape.begin(), 1);
  shape[0] *= std::ssize(parts);
  Tensor joined = Tensor::uninitialized(first.dtype(), shape);
  std::byte* next = joined.bytes();
  for (const Tensor& part : parts) {
    if (part.shape() != first.shape()) {
      fail(ErrorCode::InvalidArgument,
           "output '{}' is {} for one sample and {} for another, so one array cannot hold it; run them one by one",
           name, first, part);
    }
    next = std::copy_n(part.bytes(), part.byte_size(), next);
  }
  return joined;
}

std::vector<Tensor> run_sample(Session& session, const SampleSet& samples, int64_t first) {
  const NamedTensors inputs = samples.inputs(first);
  try {
    return session.run_named(inputs);
  } catch (const Error& error) {
    const std::vector<std::string> files = samples.file_names();
    rethrow_in(files.empty() ? format("sample {}", first) : files[first], error);
  }
}

}  // namespace

SetResult run_set(Session& session, const SampleSet& samples, bool keep_outputs,
                  const std::function<void(int64_t)>& progress) {
  const std::vector<TensorInfo>& declared = session.model().signature().outputs;
  if (declared.empty()) fail(ErrorCode::InvalidArgument, "the model has no outputs");
  SetResult result;
  std::vector<std::vector<Tensor>> kept(keep_outputs ? declared.size() : 0);
  for (int64_t first = 0; first < samples.size(); first += samples.samples_per_run()) {
    result.outputs = run_sample(session, samples, first);
    rank_classes(result.outputs.front(), samples, result);
    for (size_t i = 0; i < kept.size(); ++i) kept[i].push_back(result.outputs[i]);
    progress(first + samples.samples_per_run());
  }
  for (size_t i = 0; i < kept.size(); ++i)
    result.outputs[i] = join_runs(kept[i], samples.samples_per_run(), declared[i].name);
  return result;
}

Accuracy measure_accuracy(const SetResult& result, const std::vector<int64_t>& labels) {
  Accuracy hits;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] < 0 || (result.classes > 0 && labels[i] >= result.classes)) {
      fail(ErrorCode::InvalidArgument,
           "sample {} has the label {}, but the model's first output has {} classes, counted from 0", i, labels[i],
           result.classes);
    }
    const Ranking& ranking = result.rankings[i];
    const auto place = std::find(ranking.begin(), ranking.end(), labels[i]);
    if (place == ranking.end()) continue;
    hits.top1 += place == ranking.begin() ? 1 : 0;
    hits.top5 += 1;
  }
  const auto samples = static_cast<double>(labels.size());
  return {hits.top1 / samples, hits.top5 / samples};
}

}  // namespace plumb
