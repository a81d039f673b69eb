#include "tools/measure/set_run.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "tools/measure/summary.h"

namespace plumb {
namespace {

/// The outputs of one run.
struct Run {
  std::vector<Tensor> outputs;
  int64_t samples = 1;
};

/// `rows` counts the run's samples, or the copies of its one sample.
void rank_classes(const Tensor& output, int64_t samples, int64_t rows, SetResult& result) {
  const bool has_batch_axis = output.rank() > 0 && output.dim(0) == rows;
  const auto is_long = [](int64_t extent) { return extent != 1; };
  if (std::count_if(output.shape().begin() + (has_batch_axis ? 1 : 0), output.shape().end(), is_long) > 1) {
    // Boxes, a mask or a sequence: a position in it is no class.
    result.rankings.resize(result.rankings.size() + samples);
    result.has_classes = false;
    return;
  }
  const int64_t per_sample = output.size() / (has_batch_axis ? rows : samples);
  const bool gives_class = per_sample == 1 && !is_float(output.dtype());
  result.classes = gives_class ? 0 : per_sample;
  const size_t bytes = per_sample * size_of(output.dtype());
  for (int64_t i = 0; i < samples; ++i) {
    const Tensor scores = Tensor::from_bytes(output.dtype(), {per_sample}, {output.bytes() + i * bytes, bytes});
    result.rankings.push_back(gives_class ? to_ints(scores) : summarize(scores, 5).top);
  }
}

/// A leading axis that counts each run's samples grows; without one, a new axis counts the runs.
Tensor join_runs(const std::vector<Run>& runs, size_t position, const std::string& name) {
  const bool grows = std::all_of(runs.begin(), runs.end(), [&](const Run& run) {
    return run.outputs[position].rank() > 0 && run.outputs[position].dim(0) == run.samples;
  });
  const auto row_shape = [&](const Tensor& part) {
    return Shape(part.shape().begin() + (grows ? 1 : 0), part.shape().end());
  };
  const Tensor& first = runs.front().outputs[position];
  int64_t rows = 0;
  for (const Run& run : runs) {
    rows += grows ? run.samples : 1;
    if (row_shape(run.outputs[position]) == row_shape(first)) continue;
    fail(ErrorCode::InvalidArgument,
         "output '{}' is {} for one sample and {} for another, so one array cannot hold it; run them one by one", name,
         first, run.outputs[position]);
  }
  Shape shape = row_shape(first);
  shape.insert(shape.begin(), rows);
  Tensor joined = Tensor::uninitialized(first.dtype(), shape);
  std::byte* next = joined.bytes();
  for (const Run& run : runs)
    next = std::copy_n(run.outputs[position].bytes(), run.outputs[position].byte_size(), next);
  return joined;
}

Run run_samples(Session& session, const SampleSet& set, int64_t first) {
  const NamedTensors inputs = set.inputs(first);
  try {
    Run run{session.run_named(inputs), set.samples_per_run()};
    const Tensor& scores = run.outputs.front();
    if (scores.rank() > 0 && scores.dim(0) > 1 && set.is_batch_of(scores.dim(0), first, inputs))
      run.samples = scores.dim(0);
    return run;
  } catch (const Error& error) {
    const std::vector<std::string> files = set.file_names();
    rethrow_in(files.empty() ? format("sample {}", first) : files[first], error);
  }
}

}  // namespace

SetResult run_set(Session& session, const SampleSet& samples, const SetOptions& options) {
  const std::vector<TensorInfo>& declared = session.model().signature().outputs;
  if (declared.empty()) fail(ErrorCode::InvalidArgument, "the model has no outputs");
  const std::vector<std::string> files = samples.file_names();
  SetResult result;
  std::vector<Run> kept;
  for (int64_t first = 0; first < samples.size(); first += samples.samples_per_run()) {
    if (!options.is_stream) session.reset_variables();
    Run run = run_samples(session, samples, first);
    rank_classes(run.outputs.front(), run.samples, std::max(run.samples, samples.copies(first)), result);
    for (int64_t row = 0; row < run.samples && !files.empty(); ++row)
      result.files.push_back(run.samples == 1 ? files[first] : format("{}[{}]", files[first], row));
    result.outputs = run.outputs;
    if (options.keeps_outputs) kept.push_back(std::move(run));
    options.on_progress(first + samples.samples_per_run());
  }
  for (size_t i = 0; i < declared.size() && !kept.empty(); ++i)
    result.outputs[i] = join_runs(kept, i, declared[i].name);
  return result;
}

Accuracy measure_accuracy(const SetResult& result, const std::vector<int64_t>& labels) {
  if (!result.has_classes) {
    fail(ErrorCode::InvalidArgument,
         "--labels needs a class or a row of scores for each sample, but the first output is {}",
         result.outputs.front());
  }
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
