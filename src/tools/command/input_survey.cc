#include "tools/command/input_survey.h"

#include <algorithm>

#include "compiler/files/fit.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "tools/command/console.h"
#include "tools/inputs/sample_files.h"
#include "tools/inputs/sample_set.h"

namespace plumb::cli {
namespace {

void note_skipped(const std::string& folder, std::span<const std::string> names) {
  constexpr size_t most_names = 10;
  if (names.empty()) return;
  const size_t shown = std::min(names.size(), most_names);
  print_note(format("in '{}', these are not read as samples: {}{}", folder, quoted_list(names.first(shown)),
                    names.size() > shown ? format(" and {} more", names.size() - shown) : ""));
}

}  // namespace

void InputSurvey::add(const InputReader& reader, const std::vector<InputSource>& sources, Preprocessing preprocessing) {
  for (const InputSource& source : sources) {
    if (!SampleSet::is_set(source.path)) {
      add_file(reader, source, preprocessing);
      continue;
    }
    const SampleFiles files = list_sample_files(source, reader.signature(), options_.labels);
    note_skipped(source.path, files.skipped);
    for (const std::vector<InputSource>& run : files.runs) {
      for (const InputSource& file : run) add_file(reader, file, preprocessing);
    }
  }
}

void InputSurvey::add_file(const InputReader& reader, const InputSource& file, Preprocessing preprocessing) {
  const FileKind kind = recognize_file(file.path);
  // If the file has no input, reading it says so.
  const TensorInfo* input = reader.input_for(file);
  const auto takes_frames = [&](const TensorInfo& any) { return reader.takes_frames(any); };
  const bool is_camera =
      preprocessing == Preprocessing::Elsewhere ||
      (input != nullptr ? takes_frames(*input) : std::ranges::any_of(reader.signature().inputs, takes_frames));
  if (kind == FileKind::Image) (is_camera ? has_camera_pictures_ : has_pictures_) = true;
  if (kind == FileKind::Raw && (input == nullptr || image_channel_axis(declared_extents(*input).value_or(Shape()))))
    has_raw_images_ = true;
}

void InputSurvey::check_flags() const {
  if (!options_.layout.empty() && !has_raw_images_)
    fail(ErrorCode::InvalidArgument, "--layout has nothing to apply to: no image input comes from a .raw or .bin file");
  const char* flag = !options_.mean.empty()        ? "--mean"
                     : !options_.deviation.empty() ? "--std"
                     : !options_.resize.empty()    ? "--resize"
                     : options_.bgr                ? "--bgr"
                                                   : nullptr;
  if (has_pictures_ || flag == nullptr) return;
  fail(ErrorCode::InvalidArgument, "{} has nothing to apply to: {}; leave it out{}", flag,
       has_camera_pictures_ ? "the model preprocesses its pictures itself"
                            : "no input is a picture, and arrays are taken as they are",
       options_.sources.empty() ? "" : ", or add --input-format to build it into the model");
}

void survey_inputs(const Options& options, const InputReader& reader, const std::vector<InputSource>& sources) {
  InputSurvey survey(options);
  survey.add(reader, sources);
  survey.check_flags();
}

}  // namespace plumb::cli
