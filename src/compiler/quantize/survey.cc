#include "compiler/quantize/survey.h"

#include <algorithm>
#include <type_traits>

#include "compiler/quantize/runner.h"
#include "plumb/version.h"
#include "runtime/artifact/reader.h"
#include "runtime/artifact/writer.h"
#include "runtime/core/check.h"

namespace plumb::quantize {
namespace {

/// Plain values and vectors of them, as they lie in memory.
class Packer {
 public:
  template <class T>
  void operator()(const T& value) {
    append(std::span(&value, 1));
  }
  template <class T>
  void operator()(const std::vector<T>& values) {
    (*this)(static_cast<uint64_t>(values.size()));
    append(std::span(values));
  }

  std::vector<std::byte> bytes;

 private:
  template <class T>
  void append(std::span<const T> values) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes.insert(bytes.end(), std::as_bytes(values).begin(), std::as_bytes(values).end());
  }
};

class Unpacker {
 public:
  explicit Unpacker(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <class T>
  void operator()(T& value) {
    take(std::span(&value, 1));
  }
  template <class T>
  void operator()(std::vector<T>& values) {
    uint64_t count = 0;
    (*this)(count);
    values.resize(std::min<uint64_t>(count, rest_.size() + 1));
    take(std::span(values));
  }

 private:
  template <class T>
  void take(std::span<T> values) {
    require(values.size_bytes() <= rest_.size(), "a message between calibration's workers is cut short");
    std::copy_n(rest_.begin(), values.size_bytes(), std::as_writable_bytes(values).begin());
    rest_ = rest_.subspan(values.size_bytes());
  }

  std::span<const std::byte> rest_;
};

void visit_tally(Tally& tally, auto& visit) {
  for (Histogram& histogram : tally.ranges) histogram.fields(visit);
  for (ChannelStatistics& statistics : tally.channels) statistics.fields(visit);
}

Tally empty_tally(const Survey& survey) {
  return {std::vector<Histogram>(survey.ranges.size()), std::vector<ChannelStatistics>(survey.channels.size())};
}

void add(const Survey& survey, const std::vector<Tensor>& outputs, Tally& tally) {
  for (size_t i = 0; i < survey.ranges.size(); ++i)
    tally.ranges[i].add(outputs[survey.ranges[i].output].values<float>(), survey.ranges[i].domain);
  for (size_t i = 0; i < survey.channels.size(); ++i)
    tally.channels[i].add(outputs[survey.channels[i].output], static_cast<int>(survey.channels[i].axis));
}

/// The graph travels as an artifact, with the model's inputs.
std::vector<std::byte> pack_job(const Survey& survey, Network network) {
  network.graph = survey.graph;
  network.signature.outputs.clear();
  for (const ValueId output : survey.graph->outputs())
    network.signature.outputs.push_back({format("{}", output), survey.graph->type(output).dtype});
  network.provenance.plumb_version = version();
  Packer pack;
  pack(artifact_bytes({&network, 1}));
  pack(survey.ranges);
  pack(survey.channels);
  return std::move(pack.bytes);
}

}  // namespace

Tally conduct(const Survey& survey, const Data& data) {
  Tally total = empty_tally(survey);
  if (!data.workers()) {
    Runner runner(*survey.graph);
    data.stream([&](const Data::Sample& sample) { add(survey, runner.run(sample), total); });
    return total;
  }
  data.workers()(pack_job(survey, data.network()), data.held_out_indices(), [&](std::span<const std::byte> bytes) {
    Tally part = empty_tally(survey);
    Unpacker unpack(bytes);
    visit_tally(part, unpack);
    for (size_t i = 0; i < total.ranges.size(); ++i) total.ranges[i].merge(std::move(part.ranges[i]));
    for (size_t i = 0; i < total.channels.size(); ++i) total.channels[i].merge(part.channels[i]);
  });
  return total;
}

SurveyJob::SurveyJob(std::span<const std::byte> job) {
  Unpacker unpack(job);
  const auto artifact = std::make_shared<std::vector<std::byte>>();
  unpack(*artifact);
  network_ = ArtifactReader({*artifact, artifact}).network({});
  if (network_.provenance.plumb_version != version()) {
    fail(ErrorCode::InvalidArgument, "this worker has Plumb {}, but the job is from {}; install one version everywhere",
         version(), network_.provenance.plumb_version);
  }
  survey_.graph = network_.graph;
  unpack(survey_.ranges);
  unpack(survey_.channels);
}

std::vector<std::byte> SurveyJob::tally(const Samples& samples, const Ints& indices) const {
  Tally tally = empty_tally(survey_);
  Runner runner(*survey_.graph);
  for (const int64_t index : indices) add(survey_, runner.run(read_sample(network_, samples, index)), tally);
  Packer pack;
  visit_tally(tally, pack);
  return std::move(pack.bytes);
}

}  // namespace plumb::quantize
