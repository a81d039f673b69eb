#include "compiler/compress/sample_text.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/graph/decoder.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/plan/backend.h"
#include "runtime/session/generator_access.h"
#include "runtime/session/model_access.h"

namespace plumb::compress {
namespace {

constexpr size_t fewest_tokens = 256;
constexpr size_t most_tokens = 1 << 15;
constexpr int64_t longest_window = 512;
constexpr size_t written_tokens = 2048;
constexpr size_t trial_tokens = 512;
/// The logits of so many tokens are held at once.
constexpr size_t piece_tokens = 128;

int64_t window_of(const Network& network) { return std::min(longest_window, network.decoder->most_positions); }

/// Calls `take(piece, next)` for each piece of the tokens, in windows that each start a sequence. `next` has the token
/// after each of the piece's, but for the last of the text.
template <class Take>
void for_each_piece(std::span<const int64_t> tokens, size_t window, std::span<Generator* const> generators, Take take) {
  for (size_t first = 0; first + 1 < tokens.size();) {
    if (first % window == 0) std::ranges::for_each(generators, &Generator::reset);
    const size_t count = std::min({piece_tokens, window - first % window, tokens.size() - 1 - first});
    take(tokens.subspan(first, count), tokens.subspan(first + 1, count));
    first += count;
  }
}

Tensor log_probabilities(const Tensor& logits) {
  static const Model model = [] {
    Graph graph;
    graph.add_output(graph.add_node(Softmax{-1, true}, {graph.add_input(Type::of_rank(DType::Float32, 2))}).front());
    return make_model({.signature = {{{"logits"}}, {{"y"}}}, .graph = std::make_shared<Graph>(std::move(graph))});
  }();
  return Session(model).run({logits}).front();
}

class InputCollector final : public Observer {
 public:
  explicit InputCollector(Multiplier& multiply) : multiply_(multiply) {}

  void before_step(const StepView& step) override {
    const Graph& graph = step.graph();
    for (const NodeId id : step.info().nodes) {
      const Node& node = graph.node(id);
      const Constant* weights = node.op.as<MatMul>() != nullptr ? graph.constant(node.inputs[1]) : nullptr;
      if (weights == nullptr || weights->type().rank() != 2 ||
          std::ranges::count(step.info().inputs, node.inputs[0]) == 0)
        continue;
      std::shared_ptr<InputMoments>& own = moments[key_of(*weights)];
      const bool is_known = &graph == graph_ && node.inputs[0] == input_ && (!own || own == latest_);
      if (!own) own = is_known ? latest_ : std::make_shared<InputMoments>();
      if (!is_known) own->add(convert(step.read(node.inputs[0]), DType::Float32), multiply_);
      graph_ = &graph;
      input_ = node.inputs[0];
      latest_ = own;
    }
  }

  std::map<Key, std::shared_ptr<InputMoments>> moments;

 private:
  Multiplier& multiply_;
  const Graph* graph_ = nullptr;
  ValueId input_ = no_value;
  std::shared_ptr<InputMoments> latest_;
};

}  // namespace

bool takes_text(const Network& network) { return network.decoder && !network.decoder->needs_context(); }

std::vector<int64_t> written_by(const Network& network) {
  const int64_t window = window_of(network);
  Generator generator(make_model(network), {}, {window});
  const size_t vocabulary = generator.feed(std::array{int64_t{0}}).size();
  std::mt19937 engine;
  std::vector<int64_t> tokens;
  while (tokens.size() < written_tokens) {
    generator.reset();
    const std::array first{static_cast<int64_t>(engine() % vocabulary)};
    generator.generate(first, window - 1, {}, {.temperature = 1, .seed = engine()});
    tokens.insert(tokens.end(), generator.tokens().begin(), generator.tokens().end());
  }
  return tokens;
}

std::map<Key, std::shared_ptr<InputMoments>> input_moments(const Network& source, std::span<const int64_t> tokens,
                                                           Multiplier& multiply) {
  Generator generator(make_model(source));
  InputCollector collector(multiply);
  GeneratorAccess::observe(generator, &collector);
  for_each_piece(tokens, window_of(source), std::array{&generator},
                 [&](auto piece, auto /*next*/) { generator.feed_all(piece); });
  return std::move(collector.moments);
}

SampleText::SampleText(const Network& source, std::span<const int64_t> tokens) : source_(source) {
  if (!takes_text(source))
    fail(ErrorCode::InvalidArgument, "sample text is for a language model with a cache and no encoder; leave it out");
  if (tokens.size() < fewest_tokens || tokens.size() > most_tokens) {
    fail(ErrorCode::InvalidArgument, "the sample text has {} tokens; give from {} to {}, best a few thousand",
         tokens.size(), fewest_tokens, most_tokens);
  }
  held_out_ = tokens.last(tokens.size() / 4);
  guiding_ = tokens.first(tokens.size() - held_out_.size());
  window_ = window_of(source);
  trial_answers_ = log_probabilities(
      Generator(make_model(source)).feed_all(guiding_.first(std::min({trial_tokens, window_, guiding_.size()}))));
  if (const int64_t highest = std::ranges::max(tokens);
      highest >= trial_answers_.dim(1) || std::ranges::min(tokens) < 0)
    fail(ErrorCode::InvalidArgument, "the sample text has tokens outside the model's {}; use its own tokenizer",
         trial_answers_.dim(1));
}

double SampleText::divergence(const Network& changed) {
  const Tensor answers =
      log_probabilities(Generator(make_model(changed)).feed_all(guiding_.first(trial_answers_.dim(0))));
  const float* got = answers.values<float>().data();
  double sum = 0;
  for (const float wanted : trial_answers_.values<float>()) {
    constexpr float faintest = -16;
    // Each term is at least 0, so the faint ones can be left out.
    if (std::max(wanted, *got) > faintest)
      sum += std::exp(wanted) * (std::max(wanted, 2 * faintest) - *got - 1) + std::exp(*got);
    ++got;
  }
  return sum / static_cast<double>(answers.dim(0));
}

TextQuality SampleText::quality(const Network& changed) const {
  Generator before(make_model(source_));
  Generator after(make_model(changed));
  TextQuality sums;
  for_each_piece(held_out_, window_, std::array{&before, &after}, [&](auto piece, auto next) {
    const Tensor wanted = log_probabilities(before.feed_all(piece));
    const Tensor got = log_probabilities(after.feed_all(piece));
    for (size_t i = 0; i < next.size(); ++i, ++sums.tokens) {
      const auto row = [&](const Tensor& all) { return all.values<float>().subspan(i * all.dim(1), all.dim(1)); };
      const auto likeliest = [&](const Tensor& all) { return std::ranges::max_element(row(all)) - row(all).begin(); };
      sums.source_perplexity -= row(wanted)[next[i]];
      sums.perplexity -= row(got)[next[i]];
      sums.agreement += likeliest(wanted) == likeliest(got) ? 1 : 0;
    }
  });
  const auto count = static_cast<double>(sums.tokens);
  return {sums.tokens, std::exp(sums.source_perplexity / count), std::exp(sums.perplexity / count),
          sums.agreement / count};
}

}  // namespace plumb::compress
