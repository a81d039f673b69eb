#include "compiler/importers/caffe/caffe_importer.h"

#include <algorithm>
#include <new>
#include <unordered_map>

#include "compiler/importers/caffe/layer.h"
#include "compiler/importers/interface.h"
#include "runtime/core/limits.h"

namespace plumb {
namespace caffe {
namespace {

/// The net's phase is always TEST. Its level and stages are those of its `state`.
class NetState {
 public:
  explicit NetState(const Field& state) : level_(state.integer("level", 0)), stages_(state.texts("stage")) {}

  bool includes(const Field& layer) const {
    const auto any_met = [&](const std::vector<const Field*>& rules) {
      return std::any_of(rules.begin(), rules.end(), [&](const Field* rule) { return meets(*rule); });
    };
    const std::vector<const Field*> wanted = layer.blocks("include");
    return !any_met(layer.blocks("exclude")) && (wanted.empty() || any_met(wanted));
  }

 private:
  bool meets(const Field& rule) const {
    const auto is_on = [&](const std::string& stage) {
      return std::find(stages_.begin(), stages_.end(), stage) != stages_.end();
    };
    const std::vector<std::string> on = rule.texts("stage");
    const std::vector<std::string> off = rule.texts("not_stage");
    return rule.choice("phase", {"TRAIN", "TEST"}, "TEST") == "TEST" && level_ >= rule.integer("min_level", level_) &&
           level_ <= rule.integer("max_level", level_) && std::all_of(on.begin(), on.end(), is_on) &&
           std::none_of(off.begin(), off.end(), is_on);
  }

  int64_t level_;
  std::vector<std::string> stages_;
};

std::string why_unknown(const std::string& key) {
  if (key.ends_with("data")) {
    return "it reads training data; use the deploy prototxt, or put an Input layer in this one's place";
  }
  if (key.ends_with("loss") || key == "accuracy" || key == "detectionevaluate") {
    return "training and its losses are not supported; use the deploy prototxt";
  }
  if (key == "python") return "Python layers are not supported; end the network before it";
  return "unknown layer type";
}

/// A fork's extra option, or a slip of the keyboard, would change the numbers if it were passed over.
void refuse_unread(const Field& block) {
  for (const Field& field : block.fields) {
    const bool is_harmless = field.name.ends_with("filler") || field.name == "engine" ||
                             (field.is_block && (field.fields.empty() || is_options_block(field.name)));
    if (field.was_read || is_harmless) continue;
    fail(ErrorCode::Unsupported, "line {}: '{}' has no field '{}' that Plumb knows", field.line, block.name,
         field.name);
  }
}

Blobs inline_blobs(const Field& layer) {
  Blobs blobs;
  for (const Field* blob : layer.blocks("blobs")) {
    const std::vector<float> values = blob->reals("data");
    const Tensor flat = Tensor::from({std::ssize(values)}, values);
    const Shape shape = blob->block("shape").integers("dim");
    require(shape.empty() || (is_static(shape) && element_count(shape) == flat.size()),
            "line {}: a blob of shape {} holds {} numbers", blob->line, shape, flat.size());
    blobs.push_back(shape.empty() ? flat : flat.reshaped(shape));
  }
  return blobs;
}

class NetImporter {
 public:
  NetImporter(const Weights& weights, const ImportOptions& options) : weights_(weights), options_(options) {}

  Imported run(const Field& net) {
    add_header_inputs(net);
    const NetState state(net.block("state"));
    std::vector<const Field*> layers = net.blocks("layer");
    for (const Field* layer : net.blocks("layers")) layers.push_back(layer);
    std::stable_sort(layers.begin(), layers.end(), [](const Field* a, const Field* b) { return a->line < b->line; });
    net.ignore({"name", "force_backward", "debug_info"});
    for (const Field& field : net.fields) {
      require(field.was_read, "line {}: a network has no field '{}'; a layer's '}}' may stand too early", field.line,
              field.name);
    }
    for (const Field* layer : layers) {
      if (state.includes(*layer)) add_layer(*layer);
    }
    name_values();
    add_outputs();
    if (imported_.unsupported.empty()) imported_.network.graph = std::make_shared<Graph>(std::move(graph_));
    return std::move(imported_);
  }

 private:
  /// What one layer wrote to a blob. An in-place layer makes a new version of it.
  struct Version {
    std::string blob;
    std::string layer;
    Expr value;  ///< Left out below an unsupported layer.
    bool is_input = false;
    bool is_read = false;
  };

  void define(Version version) {
    latest_[version.blob] = versions_.size();
    versions_.push_back(std::move(version));
  }

  void add_input(const std::string& name, const Shape& declared) {
    TensorInfo info = tensor_info(name, {DType::Float32, declared});
    resize_input(info, options_, imported_.network.interface_changes);
    const Shape shape = declared_type(info).shape.value();
    require(!latest_.contains(name), "input '{}' is defined twice", name);
    require(std::all_of(shape.begin(), shape.end(), [](int64_t extent) { return extent > 0; }),
            "input '{}' has the shape {}, but every extent must be positive", name, shape);
    checked_byte_size(DType::Float32, shape);
    imported_.network.signature.inputs.push_back(info);
    define({name, "", Expr(builder_, graph_.add_input({DType::Float32, shape})), true});
  }

  static TensorInfo tensor_info(const std::string& name, const Type& type) {
    TensorInfo info{name, type.dtype};
    if (!type.shape) return info;
    info.shape.emplace();
    for (const int64_t extent : *type.shape) info.shape->push_back({extent, {}});
    return info;
  }

  /// One shape may serve all the inputs.
  void add_inputs(const std::vector<std::string>& names, const std::vector<const Field*>& shapes) {
    require(shapes.size() == names.size() || shapes.size() == 1, "{} input(s) are named, but {} shape(s) are given",
            names.size(), shapes.size());
    for (size_t i = 0; i < names.size(); ++i) {
      const Field& shape = *shapes[i % shapes.size()];
      const Shape extents = shape.integers("dim");
      refuse_unread(shape);
      add_input(names[i], extents);
    }
  }

  void add_header_inputs(const Field& net) {
    const std::vector<std::string> names = net.texts("input");
    const Ints extents = net.integers("input_dim");
    const std::vector<const Field*> shapes = net.blocks("input_shape");
    if (names.empty()) return;
    try {
      if (extents.empty()) return add_inputs(names, shapes);
      require(extents.size() == 4 * names.size(), "each input takes four 'input_dim' fields, but {} have {}",
              names.size(), extents.size());
      for (int64_t i = 0; i < std::ssize(names); ++i) {
        add_input(names[i], {extents.begin() + 4 * i, extents.begin() + 4 * (i + 1)});
      }
    } catch (const Error& error) {
      rethrow_in(format("line {}", net.all("input")[0]->line), error);
    }
  }

  /// Returns false for a layer of another type.
  bool add_input_layer(const Field& layer, const std::string& key, const std::vector<std::string>& tops) {
    if (key == "input" || key == "dummydata") {
      add_inputs(tops, layer.block(key == "input" ? "input_param" : "dummy_data_param").blocks("shape"));
      return true;
    }
    if (key != "memorydata" || tops.empty() || layer.has("transform_param")) return false;
    const Field& options = layer.block("memory_data_param");
    add_input(tops[0], {options.positive("batch_size"), options.positive("channels"), options.positive("height"),
                        options.positive("width")});
    return true;
  }

  Exprs read_bottoms(const Field& layer) {
    Exprs bottoms;
    for (const std::string& name : layer.texts("bottom")) {
      const auto found = latest_.find(name);
      require(found != latest_.end(), "its bottom '{}' is neither an input nor the top of an earlier layer", name);
      versions_[found->second].is_read = true;
      bottoms.push_back(versions_[found->second].value);
    }
    return bottoms;
  }

  /// Layers of one name take the stored ones of that name in turn.
  Blobs blobs_of(const Field& layer, const std::string& name) {
    const auto found = weights_.layers.find(name);
    if (found == weights_.layers.end()) return inline_blobs(layer);
    return found->second[std::min(namesakes_[name]++, found->second.size() - 1)];
  }

  Exprs lower(const Field& layer, const SourceNode& source, const Exprs& bottoms, size_t top_count) {
    if (layer.has("layer")) {
      fail(ErrorCode::Unsupported, "it has the form of 2013; upgrade it with Caffe's upgrade_net_proto_text");
    }
    require(!source.op.empty(), "it has no type");
    const SourceLayer* entry = find_layer(source.op);
    if (entry == nullptr) fail(ErrorCode::Unsupported, "{}", why_unknown(type_key(source.op)));
    if (!std::all_of(bottoms.begin(), bottoms.end(), [](Expr bottom) { return static_cast<bool>(bottom); })) {
      return Exprs(top_count);
    }
    const Field& options = layer.block(entry->options);
    const Blobs blobs = blobs_of(layer, source.name);
    builder_.set_origin({source});
    Exprs tops = entry->lower({options, bottoms, top_count, blobs, weights_.if_missing});
    layer.ignore({"blobs", "blobs_lr", "blob_share_mode", "weight_decay", "param", "phase", "loss_weight", "loss_param",
                  "propagate_down", "quantization_param", "include", "exclude"});
    refuse_unread(options);
    refuse_unread(layer);
    require(tops.size() == top_count, "it gives {} top(s), but names {}", tops.size(), top_count);
    for (const Expr top : tops) {
      if (top.type().is_static()) checked_byte_size(top.dtype(), extents_of(top));
    }
    if (graph_.node_count() > limits::nodes) {
      fail(ErrorCode::LimitExceeded, "the model expands past the limit of {} nodes", limits::nodes);
    }
    return tops;
  }

  void add_layer(const Field& layer) {
    const std::vector<std::string> names = layer.texts("top");
    const SourceNode source{layer.text("name", names.empty() ? "" : names[0]), layer.text("type")};
    ++imported_.operator_counts[source.op];
    Exprs tops(names.size());
    try {
      if (add_input_layer(layer, type_key(source.op), names)) return;
      tops = lower(layer, source, read_bottoms(layer), names.size());
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) rethrow_for(layer, source, error);
      imported_.unsupported.push_back({source.op, source.name, error.what()});
    }
    for (size_t i = 0; i < names.size(); ++i) define({names[i], source.name, tops[i]});
  }

  [[noreturn]] static void rethrow_for(const Field& layer, const SourceNode& source, const Error& error) {
    std::string_view message = error.what();
    // The builder has named the layer in the errors of shape rules.
    const std::string named = format("node '{}' ({}): ", source.name, source.op);
    if (message.starts_with(named)) message.remove_prefix(named.size());
    const std::string place = message.starts_with("line ") ? "" : format("line {}: ", layer.line);
    fail(error.code(), "layer '{}' ({}): {}{}", source.name, source.op, place, message);
  }

  /// A blob's name stands for what Caffe leaves in it, unless it is an input. Other versions are BLOB@LAYER.
  void name_values() {
    std::unordered_map<std::string, size_t> owners = latest_;
    for (size_t i = 0; i < versions_.size(); ++i) {
      const Version& version = versions_[i];
      if (version.is_input) owners[version.blob] = i;
      if (!version.value) continue;
      graph_.add_source(version.value.id(),
                        {owners[version.blob] == i ? version.blob : version.blob + "@" + version.layer});
    }
  }

  void add_outputs() {
    for (size_t i = 0; i < versions_.size(); ++i) {
      const Version& version = versions_[i];
      if (version.is_read || version.is_input || latest_[version.blob] != i) continue;
      imported_.network.signature.outputs.push_back(
          tensor_info(version.blob, version.value ? version.value.type() : Type()));
      if (version.value) graph_.add_output(version.value.id());
    }
    require(!imported_.network.signature.outputs.empty(), "the network has no outputs; the file may be truncated");
  }

  const Weights& weights_;
  const ImportOptions& options_;
  Graph graph_;
  Builder builder_{graph_};
  std::vector<Version> versions_;
  std::unordered_map<std::string, size_t> latest_;
  std::unordered_map<std::string, size_t> namesakes_;
  Imported imported_;
};

}  // namespace
}  // namespace caffe

Imported import_caffe(std::span<const std::byte> prototxt, const caffe::Weights& weights,
                      const ImportOptions& options) {
  try {
    return caffe::NetImporter(weights, options).run(caffe::parse_prototxt(prototxt));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::LimitExceeded, "there is not enough memory to import the model");
  }
}

}  // namespace plumb
