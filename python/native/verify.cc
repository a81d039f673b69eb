#include "tools/verify/verify.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "compiler/files/json.h"
#include "native/arrays.h"
#include "runtime/platform/overwrite_guard.h"
#include "tools/report/documents.h"
#include "tools/report/pages.h"
#include "tools/verify/diagnosis/diagnose.h"

namespace plumb::python {
namespace {

using Path = std::filesystem::path;

/// The page is written by a later call than the one that reads the model.
Subject load_for_page(const ModelSource& model, const ModelSource& against, const LoadOptions& options,
                      const Path& page) {
  const OverwriteGuard guard;
  for (const std::string& plugin : options.plugins) OverwriteGuard::protect(plugin);
  Subject subject = load_subject(model, against, options);
  OverwriteGuard::check_writable(page);
  return subject;
}

/// The source's names for the tensors that its nodes compute, outside any subgraph.
nb::list tensor_names(const Subject& subject) {
  nb::list names;
  const Graph& graph = *subject.source.graph;
  for (const Node& node : graph.nodes()) {
    for (const ValueId output : node.outputs) {
      for (const SourceTensor& source : graph.value(output).sources) names.append(to_text(source.name));
    }
  }
  for (const TensorInfo& output : subject.source.signature.outputs) names.append(to_text(output.name));
  return names;
}

/// By position, and checked.
nb::list arrange(const Subject& subject, nb::handle inputs) {
  return to_arrays(subject.model.arrange_inputs(named_inputs(subject.model.signature(), inputs)));
}

nb::tuple default_arrays(const Subject& subject) {
  DefaultInputs inputs = default_inputs(subject.model);
  return nb::make_tuple(to_arrays(std::move(inputs.tensors)), inputs.are_random);
}

/// `foreign` holds what the source's own framework computes from `inputs`, by name.
nb::object check(const Subject& subject, nb::handle inputs, bool made_up, const nb::dict& foreign,
                 const SessionOptions& session, const Path& page) {
  const std::vector<Tensor> tensors = positional_inputs(subject.model, inputs);
  std::vector<Dump> dumps;
  for (const auto [key, value] : foreign) {
    const auto name = nb::cast<std::string>(key);
    dumps.push_back({.label = name, .names = {name}, .tensor = to_tensor(value, name)});
  }
  Warnings warnings;
  CheckOptions options = {session, made_up};
  options.session.on_warning = warnings.sink();
  const Json document = without_gil([&] {
    VerifyReport result = verify(subject, tensors, options);
    if (!dumps.empty()) diagnose(subject.source, tensors, {dumps}, {}, result);
    if (!page.empty()) report::write_verify_page(page, subject.model, subject.source, result, std::nullopt);
    return report::verify_json(result);
  });
  warnings.issue();
  return to_python(document);
}

}  // namespace

void bind_verify(nb::module_& module) {
  nb::class_<Subject>(module, "Subject")
      .def("model", [](const Subject& subject) { return subject.model; })
      .def("is_artifact", [](const Subject& subject) { return subject.source_is_optimized; })
      .def("tensor_names", tensor_names)
      .def("arrange", arrange)
      .def("default_inputs", default_arrays)
      .def("check", check);
  module.def("load_subject", [](nb::handle model, nb::handle against, const LoadOptions& options, const Path& page) {
    return without_gil(
        [&, own = source_of(model), truth = source_of(against)] { return load_for_page(own, truth, options, page); });
  });
}

}  // namespace plumb::python
