#include "compiler/pipeline/foreign_files.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "compiler/importers/torch/torch_importer.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"

namespace plumb {
namespace {

using namespace std::string_view_literals;

/// A file's bytes, with the questions that tell kinds apart.
class Content {
 public:
  explicit Content(std::span<const std::byte> bytes)
      : bytes_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {
    std::string_view start = bytes_.substr(0, text_bytes);
    if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
    start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
    if (std::none_of(start.begin(), start.end(), is_control)) text_ = lowercase(start);
  }

  bool is_empty() const { return bytes_.empty(); }
  bool has(std::string_view magic, size_t offset = 0) const {
    return bytes_.size() >= offset && bytes_.substr(offset).starts_with(magic);
  }
  bool text_starts(std::string_view prefix) const { return text_.starts_with(prefix); }
  bool text_has(std::string_view fragment) const { return text_.find(fragment) != std::string::npos; }

  /// A zip file names its first member near its start, and all of them at its end.
  bool is_zip_with(std::string_view member) const {
    if (!has("PK\3\4")) return false;
    const std::string_view end = bytes_.substr(bytes_.size() - std::min(bytes_.size(), zip_directory_bytes));
    return bytes_.substr(0, text_bytes).find(member) != std::string_view::npos ||
           end.find(member) != std::string_view::npos;
  }

 private:
  static constexpr size_t text_bytes = 2048;
  static constexpr size_t zip_directory_bytes = 1 << 20;

  static bool is_control(char letter) {
    return static_cast<unsigned char>(letter) < ' ' && letter != '\t' && letter != '\r' && letter != '\n';
  }

  std::string_view bytes_;
  std::string text_;  ///< The start of a text file in lower case, without its BOM and leading blanks.
};

struct ForeignKind {
  std::string_view what;
  std::string_view way_out;
  bool (*recognizes)(const Content& content);  ///< Null if the kind has no magic.
  std::string_view extensions;                 ///< Each followed by a space.
  ErrorCode code = ErrorCode::Unsupported;
};

constexpr std::string_view download_again = "download the model itself, by its direct link";
constexpr std::string_view export_from_torch =
    "build the model in PyTorch and export it:\n"
    "  model.load_state_dict(torch.load(\"weights.pt\"))\n"
    "  torch.export.save(torch.export.export(model.eval(), (example_input,)), \"model.pt2\")";
constexpr std::string_view export_from_torchscript =
    "export the module that it was made from:\n"
    "  torch.export.save(torch.export.export(model.eval(), (example_input,)), \"model.pt2\")\n"
    "or convert this file:\n"
    "  from torch._export.converter import TS2EPConverter\n"
    "  program = TS2EPConverter(torch.jit.load(\"model.pt\").eval(), (example_input,)).convert()\n"
    "  torch.export.save(program, \"model.pt2\")";
constexpr std::string_view export_with_graph = "export the whole model to ONNX from the framework that trained it";
constexpr std::string_view use_the_source = "give Plumb the ONNX model that it was made from";
constexpr std::string_view give_as_input = "give the model first, and this file as its input (-i)";
constexpr std::string_view unpack = "unpack it, and give Plumb the model inside";

/// The first match wins, so the more particular kinds come first.
const std::initializer_list<ForeignKind> foreign_kinds = {
    {"an empty file", "download or export the model again", [](const Content& file) { return file.is_empty(); }, "",
     ErrorCode::InvalidModel},
    {"a Git LFS pointer, not the model itself", "run `git lfs install && git lfs pull` in its repository",
     [](const Content& file) { return file.text_starts("version https://git-lfs"); }, "", ErrorCode::InvalidModel},
    {"an HTML page, not a model", download_again,
     [](const Content& file) {
       return file.text_starts("<") && (file.text_has("<!doctype html") || file.text_has("<html") ||
                                        file.text_has("<head") || file.text_has("<body"));
     },
     "", ErrorCode::InvalidModel},
    {"an OpenVINO IR model", use_the_source,
     [](const Content& file) { return file.text_starts("<") && file.text_has("<net "); }},
    {"an XML document, not a model", download_again, [](const Content& file) { return file.text_starts("<?xml"); }, "",
     ErrorCode::InvalidModel},
    {"a JSON document, not a model", download_again,
     [](const Content& file) { return file.text_starts("{") && file.text_has("\":"); }, "", ErrorCode::InvalidModel},

    {"a Caffe weights file", "give its .prototxt as the model, with this file beside it", nullptr, ".caffemodel "},
    {"a Caffe solver, which holds the settings of training", "give the deploy .prototxt",
     [](const Content& file) { return file.text_has("base_lr:") && !file.text_has("{"); }},
    {"a TorchScript archive", export_from_torchscript,
     [](const Content& file) { return file.is_zip_with("constants.pkl"); }},
    {"a PyTorch checkpoint, which holds weights but no graph", export_from_torch,
     [](const Content& file) {
       return file.is_zip_with("data.pkl") || file.has("\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19", 2);
     },
     ".pt .pth .ckpt "},
    {"a Python pickle, such as a PyTorch checkpoint", export_from_torch,
     [](const Content& file) { return file.has("\x80\x02}") || file.has("\x80\x04\x95") || file.has("\x80\x05\x95"); },
     ".pkl .pickle "},
    {"a safetensors file, which holds weights but no graph", export_with_graph,
     [](const Content& file) { return file.has("\0\0\0\0{\""sv, 4); }, ".safetensors "},
    {"a GGUF file, which holds weights but no graph", export_with_graph,
     [](const Content& file) { return file.has("GGUF"); }},
    {"an HDF5 file, such as a Keras model", export_with_graph, [](const Content& file) { return file.has("\x89HDF"); }},
    {"a Keras model", export_with_graph, [](const Content& file) { return file.is_zip_with("model.weights.h5"); }},
    {"a TensorFlow graph or another protobuf", export_with_graph, nullptr, ".pb "},
    {"a Core ML model", export_with_graph, nullptr, ".mlmodel "},
    {"a Paddle model", export_with_graph, nullptr, ".pdmodel .pdiparams "},

    {"a Horizon .hbm file, compiled for a BPU", use_the_source, nullptr, ".hbm "},
    {"a Qualcomm .dlc file", use_the_source, [](const Content& file) { return file.is_zip_with("dlc.metadata"); },
     ".dlc "},
    {"an MNN model", use_the_source, nullptr, ".mnn "},
    {"an ncnn .param file", use_the_source,
     [](const Content& file) { return file.text_starts("7767517") || file.has("\xDD\x85\x76\0"sv); }, ".param "},
    {"another tool's .bin file, such as ncnn or OpenVINO weights", use_the_source, nullptr, ".bin "},
    {"a TensorRT engine", use_the_source, [](const Content& file) { return file.has("ftrt") || file.has("ptrt"); },
     ".engine .trt .plan "},
    {"an ONNX Runtime .ort file", use_the_source, [](const Content& file) { return file.has("ORTM", 4); }, ".ort "},
    {"a Rockchip .rknn file", use_the_source, [](const Content& file) { return file.has("RKNN"); }, ".rknn "},
    {"an ExecuTorch program", export_from_torch, [](const Content& file) { return file.has("ET12", 4); }, ".pte "},

    {"a NumPy .npz archive of arrays, not a model", give_as_input,
     [](const Content& file) { return file.is_zip_with(".npy"); }, "", ErrorCode::InvalidModel},
    {"a NumPy .npy array, not a model", give_as_input, [](const Content& file) { return file.has("\x93NUMPY"); }, "",
     ErrorCode::InvalidModel},
    {"an image, not a model", give_as_input,
     [](const Content& file) { return file.has("\x89PNG") || file.has("\xFF\xD8\xFF"); }, "", ErrorCode::InvalidModel},
    {"a compressed archive", unpack, [](const Content& file) { return file.has("PK\3\4") || file.has("\x1F\x8B\x08"); },
     "", ErrorCode::InvalidModel},
};

[[noreturn]] void refuse(const ForeignKind& kind) { fail(kind.code, "it is {}; {}", kind.what, kind.way_out); }

}  // namespace

void refuse_foreign_content(std::span<const std::byte> bytes) {
  // Its example inputs are a checkpoint within the archive.
#ifndef PLUMB_WITHOUT_IMPORTERS
  if (looks_like_pt2(bytes)) return;
#endif
  const Content content(bytes);
  for (const ForeignKind& kind : foreign_kinds) {
    if (kind.recognizes != nullptr && kind.recognizes(content)) refuse(kind);
  }
}

void refuse_foreign_extension(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension.empty()) return;
  for (const ForeignKind& kind : foreign_kinds) {
    if (kind.extensions.find(extension + " ") != std::string_view::npos) refuse(kind);
  }
}

}  // namespace plumb
