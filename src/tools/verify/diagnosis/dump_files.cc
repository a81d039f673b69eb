#include "tools/verify/diagnosis/dumps.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "compiler/files/folder.h"
#include "compiler/files/json.h"
#include "compiler/files/mnn_print.h"
#include "compiler/files/npy.h"
#include "compiler/files/npz.h"
#include "compiler/files/numbers.h"
#include "compiler/importers/onnx/onnx_importer.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/text.h"
#include "runtime/platform/file_reader.h"
#include "tools/inputs/file_kind.h"
#include "tools/inputs/polygraphy.h"

namespace plumb {
namespace {

constexpr const char* digits = "0123456789";

/// Takes off what other tools add to a name: "model_infer_output_1_scores" and "scores_native" both hold "scores".
Dump named(std::string label, const std::string& name) {
  Dump dump = {std::move(label), {name}};
  std::string rest = name;
  if (constexpr std::string_view native = "_native"; lowercase(rest).ends_with(native))
    dump.names.push_back(rest.erase(rest.size() - native.size()));
  const size_t begin = std::min(rest.find_first_of(digits), rest.size());
  const size_t end = std::min(rest.find_first_not_of(digits, begin), rest.size());
  const std::string prefix = loose_name(rest.substr(0, begin));
  const bool counts = prefix.empty() || prefix.ends_with("output") || prefix == "out" || prefix == "outputs" ||
                      prefix == "arr" || prefix == "result" || prefix == "tensor" || prefix == "layer";
  if (!counts || begin == end || end - begin > 9) return dump;
  dump.number = std::stoll(rest.substr(begin, end - begin));
  if (end + 1 < rest.size()) dump.names.push_back(rest.substr(end + 1));
  return dump;
}

/// Half the last place, if all values have from three to eight decimals, as `%f` prints them.
double half_last_decimal(const Values& values) {
  for (int decimals = 0; decimals <= 8; ++decimals) {
    const double unit = std::pow(10.0, -decimals);
    const auto is_multiple = [&](double x) { return !(std::abs(std::remainder(x, unit)) > 1e-4 * unit); };
    if (std::all_of(values.begin(), values.end(), is_multiple)) return decimals < 3 ? 0 : 0.51 * unit;
  }
  return 0;
}

/// Several tensors in one log have no names, and are paired by their values.
void add_printed(const Dump& file, const std::vector<Tensor>& tensors, std::vector<Dump>& dumps) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    Dump& dump =
        dumps.emplace_back(tensors.size() == 1 ? file : Dump{format("{}, tensor {}", file.label, i + 1), {""}});
    dump.tensor = tensors[i];
    // It prints with "%f".
    dump.slack = is_float(dump.tensor.dtype()) ? 0.51e-6 : 0;
  }
}

void add_dumps(const std::string& path, const std::string& name, std::vector<Dump>& dumps) {
  const SharedBytes file = read_file(path);
  Dump dump = named(file_name_of(path), name);
  switch (recognize_file(path, file.bytes)) {
    case FileKind::Npz:
      for (const NamedArray& array : read_npz(file.bytes))
        dumps.emplace_back(named(array.name, array.name)).tensor = array.tensor;
      return;
    case FileKind::Npy: dump.tensor = read_npy(file.bytes); break;
    case FileKind::OnnxTensor: {
      std::string stored_name;
      dump.tensor = read_onnx_tensor(file.bytes, &stored_name).clone();
      if (!stored_name.empty()) dump.names.insert(dump.names.begin(), stored_name);
      break;
    }
    case FileKind::Polygraphy:
      fail(ErrorCode::InvalidArgument, "give Polygraphy's file itself to --compare, not its folder");
    case FileKind::Text:
      if (is_mnn_print(file.bytes)) return add_printed(dump, read_mnn_print(file.bytes), dumps);
      dump.tensor = read_labelled_numbers(file.bytes);
      dump.slack = half_last_decimal(to_doubles(dump.tensor));
      dump.has_shape = false;
      break;
    case FileKind::Image: fail(ErrorCode::InvalidArgument, "an image is no dump of a tensor");
    case FileKind::Sound: fail(ErrorCode::InvalidArgument, "a sound is no dump of a tensor");
    case FileKind::Raw:
    case FileKind::Unknown:
      dump.tensor = Tensor::from_bytes(DType::UInt8, {std::ssize(file.bytes)}, file.bytes);
      dump.is_raw = true;
      dump.has_shape = false;
  }
  dumps.push_back(std::move(dump));
}

/// Notes and lists of files often lie beside the dumps.
bool holds_numbers(const std::string& path) {
  try {
    const SharedBytes file = read_file(path);
    return is_mnn_print(file.bytes) || static_cast<bool>(read_labelled_numbers(file.bytes));
  } catch (const Error&) {
    return false;
  }
}

/// Notes, reports, pictures and models.
bool is_no_tensor(const std::string& path) {
  const std::string name = lowercase(stem_of(path));
  const std::set<std::string> types = {".json", ".md", ".log",  ".html",   ".yaml", ".yml",  ".ini",
                                       ".py",   ".sh", ".onnx", ".tflite", ".pt2",  ".plumb"};
  return name == "readme" || name == "about" || name.ends_with("list") || name.ends_with("log") ||
         types.contains(extension_of(path)) || recognize_file(path) == FileKind::Image;
}

std::vector<std::string> dump_files(const std::string& folder, std::vector<std::string>& unread) {
  std::vector<std::string> files;
  std::vector<std::string> others;
  for (const std::string& path : list_files(folder)) {
    const std::string type = extension_of(path);
    const bool is_array = type == ".npy" || type == ".npz" || type == ".pb" || type == ".raw" || type == ".bin";
    if (is_array || !is_no_tensor(path)) (is_array ? files : others).push_back(path);
  }
  const bool only_text = files.empty();
  for (const std::string& path : others) {
    const std::string type = extension_of(path);
    if ((type == ".txt" || type == ".csv" || type == ".dat") && (only_text || holds_numbers(path))) {
      files.push_back(path);
    } else {
      unread.push_back(file_name_of(path));
    }
  }
  return files;
}

std::vector<Dumps> runners_in(const std::string& path) {
  std::vector<Dumps> all;
  try {
    for (const PolygraphyRun& run : read_polygraphy(read_file(path).bytes)) {
      Dumps& dumps = all.emplace_back(Dumps{.name = run.runner});
      for (const NamedArray& array : run.arrays)
        dumps.tensors.emplace_back(named(array.name, array.name)).tensor = array.tensor;
    }
  } catch (const Error& error) {
    rethrow_in(path, error);
  }
  if (all.size() == 1) all.front().name.clear();
  return all;
}

}  // namespace

std::vector<Dumps> read_dumps(const std::string& path) {
  if (!is_folder(path) && recognize_file(path) == FileKind::Polygraphy) return runners_in(path);
  std::map<std::string, std::string> name_by_file;
  if (const std::string index = path + "/index.json"; path_exists(index)) {
    for (auto& [name, file] : read_json_texts(read_file(index).bytes)) name_by_file[file] = name;
  }
  Dumps dumps;
  for (const std::string& file : is_folder(path) ? dump_files(path, dumps.unread) : std::vector{path}) {
    const auto indexed = name_by_file.find(file_name_of(file));
    try {
      add_dumps(file, indexed != name_by_file.end() ? indexed->second : stem_of(file), dumps.tensors);
    } catch (const Error& error) {
      rethrow_in(file, error);
    }
  }
  if (dumps.tensors.empty())
    fail(ErrorCode::InvalidArgument, "'{}' holds no tensors: no .npy, .npz, .pb, .raw, .bin or .txt files", path);
  return {dumps};
}

}  // namespace plumb
