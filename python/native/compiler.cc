#include "plumb/compiler.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "compiler/compress/compress.h"
#include "compiler/files/frame_place.h"
#include "compiler/files/json.h"
#include "compiler/files/text.h"
#include "compiler/importers/wire.h"
#include "compiler/pipeline/format_records.h"
#include "compiler/pipeline/formats.h"
#include "compiler/pipeline/pixel_formats.h"
#include "compiler/pipeline/source.h"
#include "compiler/quantize/quantizer.h"
#include "compiler/quantize/survey.h"
#include "native/arrays.h"
#include "runtime/artifact/writer.h"
#include "runtime/core/text.h"
#include "runtime/session/model_access.h"
#include "tools/report/documents.h"

namespace plumb::python {
namespace {

using Path = std::filesystem::path;

nb::object describe(const Model& model) {
  const ModelInfo info = {model.name(), model.signature(), {}, {}, model.interface_changes(), model.provenance()};
  return to_python(report::model_json(info));
}

nb::bytes save(const Model& model) {
  return to_bytes(without_gil([&] { return artifact_bytes({&network_of(model), 1}, {&blobs_of(model), 1}); }));
}

Model restore(const nb::bytes& artifact) {
  const std::span<const std::byte> bytes = span_of(artifact);
  return without_gil([&] { return Artifact::from_bytes(bytes).model(); });
}

/// `read` takes an index and gives inputs. It must outlive the result.
Samples samples_from(const Signature& signature, int64_t count, nb::handle read) {
  return {count, [signature, read](int64_t index) {
            const nb::gil_scoped_acquire gil;
            // Calibration is long, and this is where Ctrl-C can end it.
            if (PyErr_CheckSignals() != 0) throw nb::python_error();
            return named_inputs(signature, read(index));
          }};
}

/// `spread` takes the job and the held-out indices, and yields tallies.
quantize::Workers workers_from(nb::handle spread) {
  if (spread.is_none()) return nullptr;
  return [spread](std::span<const std::byte> job, const Ints& held_out, const quantize::TallySink& merge) {
    const nb::gil_scoped_acquire gil;
    for (const nb::handle tally : spread(to_bytes(job), held_out)) merge(span_of(nb::cast<nb::bytes>(tally)));
  };
}

/// The library turns any `std::exception` into its own error, but what Python code raises should arrive as it is.
class PythonFailure {
 public:
  template <class Result, class... Arguments>
  std::function<Result(Arguments...)> watch(std::function<Result(Arguments...)> function) {
    if (!function) return nullptr;
    return [this, function](Arguments... arguments) {
      try {
        return function(arguments...);
      } catch (const nb::python_error&) {
        raised_ = std::current_exception();
        throw Error(ErrorCode::Internal, "Python raised an exception");
      }
    };
  }

  template <class Action>
  decltype(auto) around(const Action& action) {
    try {
      return without_gil(action);
    } catch (const Error&) {
      if (raised_) std::rethrow_exception(raised_);
      throw;
    }
  }

 private:
  std::exception_ptr raised_;
};

nb::object compile_file(const nb::list& files, const Path& output, const LoadOptions& load,
                        const SessionOptions& target, bool tune, bool qdq, const Int8Options* int8, int64_t count,
                        nb::handle read, nb::handle spread, int64_t validation_count, nb::handle read_validation,
                        const WeightOptions* weights, const InputFormats& formats) {
  std::vector<ModelSource> sources;
  for (const nb::handle file : files) sources.push_back(source_of(file));
  Warnings warnings;
  PythonFailure failure;
  CompileOptions options = {.load = load,
                            .on_warning = warnings.sink(),
                            .backends = target.backends,
                            .device = target.device,
                            .precision = target.precision,
                            .qdq = qdq,
                            .tune = tune};
  options.input_formats = formats;
  if (weights != nullptr) options.weights = *weights;
  if (int8 != nullptr) {
    options.int8 = *int8;
    const Signature signature = without_gil([&] { return load_unoptimized(sources.at(0), load).signature; });
    options.int8->calibration = {count, failure.watch(samples_from(signature, count, read).read)};
    options.int8->validation = {validation_count,
                                failure.watch(samples_from(signature, validation_count, read_validation).read)};
  }
  const quantize::Workers workers = failure.watch(workers_from(spread));
  const FileInfo made = failure.around([&] { return compile_with_workers(sources, output, options, workers); });
  warnings.issue();
  return to_python(report::file_json(made));
}

nb::bytes tally(const nb::bytes& job, const Ints& indices, nb::handle read) {
  const quantize::SurveyJob survey(span_of(job));
  const Samples samples = samples_from(survey.signature(), 0, read);
  return to_bytes(without_gil([&] { return survey.tally(samples, indices); }));
}

template <class Enum>
Enum parse_choice(std::string_view what, const std::string& word) {
  const std::span<const std::string_view> names = enum_names(Enum());
  const std::vector<std::string> choices(names.begin(), names.end());
  const auto found = std::find(names.begin(), names.end(), lowercase(word));
  if (found == names.end())
    fail(ErrorCode::InvalidArgument, "{} is one of {}, not '{}'", what, quoted_list(choices), word);
  return static_cast<Enum>(found - names.begin());
}

void set_method(Int8Options& options, const std::string& word) {
  options.method = parse_choice<CalibrationMethod>("the calibration method", word);
}

void bind_input_format(nb::module_& module) {
  nb::class_<InputFormat>(module, "InputFormat")
      .def("__init__",
           [](InputFormat* format, const std::string& pixels, const std::string& resize, bool bgr) {
             new (format) InputFormat{.pixels = parse_choice<PixelFormat>("input_format", pixels),
                                      .model_channels = bgr ? ChannelOrder::Bgr : ChannelOrder::Rgb,
                                      .resize = parse_choice<Resizing>("resize", resize)};
           })
      .def_rw("mean", &InputFormat::mean)
      .def_rw("std", &InputFormat::deviation)
      .def_rw("frame_width", &InputFormat::frame_width)
      .def_rw("frame_height", &InputFormat::frame_height)
      .def_rw("pad_value", &InputFormat::pad_value)
      .def_rw("separate_planes", &InputFormat::separate_planes);
}

/// The last text in a message's field.
nb::str text_field(std::string_view message, uint32_t tag) {
  std::string_view text;
  for (wire::Reader reader = wire::read(message); reader.next(tag, protozero::pbf_wire_type::length_delimited);)
    text = wire::get_bytes(reader);
  return to_text(text);
}

/// What an ONNX file says about itself, under ONNX Runtime's names, and its initializers' names. Other formats give
/// nothing.
nb::dict onnx_metadata(const ModelFile& file) {
  if (file.format() != "onnx") return {};
  const std::string_view model = as_text(file.content());
  return wire::checked([&] {
    nb::dict fields;
    nb::dict properties;
    fields["producer_name"] = text_field(model, 2);
    fields["domain"] = text_field(model, 4);
    fields["description"] = text_field(model, 6);
    nb::list initializers;
    fields["custom_metadata_map"] = properties;
    fields["initializers"] = initializers;
    for (wire::Reader reader = wire::read(model); reader.next();) {
      if (reader.tag_and_type() == wire::varint(5)) {
        fields["version"] = reader.get_int64();
      } else if (reader.tag_and_type() == wire::bytes(7)) {
        const std::string_view graph = wire::get_bytes(reader);
        fields["graph_name"] = text_field(graph, 2);
        fields["graph_description"] = text_field(graph, 10);
        for (wire::Reader tensors = wire::read(graph); tensors.next(5, protozero::pbf_wire_type::length_delimited);)
          initializers.append(text_field(wire::get_bytes(tensors), 8));
      } else if (reader.tag_and_type() == wire::bytes(14)) {
        const std::string_view entry = wire::get_bytes(reader);
        properties[text_field(entry, 1)] = text_field(entry, 2);
      } else {
        reader.skip();
      }
    }
    return fields;
  });
}

}  // namespace

ModelSource source_of(nb::handle file) {
  if (nb::isinstance<nb::bytes>(file)) return span_of(nb::borrow<nb::bytes>(file));
  return nb::cast<Path>(file).string();
}

void bind_compiler(nb::module_& module) {
  bind_input_format(module);
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def(nb::init<>())
      .def_rw("model_name", &LoadOptions::model_name)
      .def_rw("shapes", &LoadOptions::input_shapes)
      .def_rw("weights", &LoadOptions::weights)
      .def_rw("plugins", &LoadOptions::plugins)
      .def_rw("states", &LoadOptions::states)
      .def_rw("mmap", &LoadOptions::mmap);
  nb::class_<WeightOptions>(module, "WeightOptions")
      .def("__init__", [](WeightOptions* options, const std::string& format, const Ints& tokens) {
        new (options) WeightOptions{parse_weight_format(format), tokens};
      });

  nb::class_<Int8Options>(module, "Int8Options")
      .def(nb::init<>())
      .def_prop_rw(
          "method", [](const Int8Options& options) { return to_text(enum_name(options.method)); }, set_method)
      .def_rw("percentile", &Int8Options::percentile)
      .def_rw("min_sqnr", &Int8Options::min_sqnr_db)
      .def_rw("output_min_sqnr", &Int8Options::output_min_sqnr_db)
      .def_rw("labels", &Int8Options::labels)
      .def_rw("keep_float", &Int8Options::keep_float)
      .def_rw("int8_inputs", &Int8Options::int8_inputs)
      .def_rw("int8_outputs", &Int8Options::int8_outputs);

  nb::class_<Model>(module, "Model").def("describe", describe).def("save", save);

  module.def("load", [](nb::handle file, const LoadOptions& options) {
    return without_gil([&, source = source_of(file)] { return load_source(source, options); });
  });
  module.def("restore", restore);
  module.def("info", [](nb::handle file, const LoadOptions& options) {
    const FileInfo info = without_gil([&, source = source_of(file)] { return inspect_source(source, options); });
    return to_python(report::file_json(info));
  });
  module.def("devices", [](const std::vector<std::string>& plugins) {
    return to_python(report::devices_json(without_gil([&] { return devices(plugins); })));
  });
  module.def("compile", compile_file, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg());
  module.def("tally", tally);
  module.def("onnx_metadata", [](nb::handle file) {
    const ModelSource source = source_of(file);
    return is_artifact_file(source) ? nb::dict() : onnx_metadata(ModelFile(source));
  });
}

}  // namespace plumb::python
