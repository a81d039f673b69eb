#include "compiler/importers/einsum.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "runtime/core/limits.h"
#include "runtime/ops/indexing.h"

namespace plumb {
namespace {

/// One character for each axis. The axes of an ellipsis get codes below those of letters, counted from the right.
using Labels = std::string;

struct Factor {
  Expr value;
  Labels labels;

  bool has(char label) const { return labels.find(label) != Labels::npos; }
  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }

  Expr extents(const Labels& of) const {
    Extents parts;
    for (const char label : of) parts.emplace_back(value.extent(axis(label)));
    return join(value.builder(), parts);
  }

  Expr arranged(const Labels& order) const {
    Ints permutation;
    for (const char label : order) permutation.push_back(axis(label));
    return permutation.empty() ? value : value.transpose(permutation);
  }
};

bool contains(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels ellipsis_labels(int64_t count) {
  Labels labels;
  for (int64_t i = count; i > 0; --i) labels += static_cast<char>(i);
  return labels;
}

Labels parse_term(std::string term, int64_t ellipsis_rank) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  require(std::all_of(term.begin(), term.end(), [](unsigned char c) { return std::isalpha(c) != 0; }) &&
              term.size() <= limits::rank,
          "the term '{}' of the equation is malformed", term);
  if (dots != std::string::npos) term.insert(dots, ellipsis_labels(ellipsis_rank));
  return term;
}

/// Keeps the diagonal of each pair of axes with one label.
Factor without_repeats(Factor factor) {
  for (int64_t second = std::ssize(factor.labels) - 1; second > 0; --second) {
    const int64_t first = factor.axis(factor.labels[second]);
    if (first == second) continue;
    const Expr x = factor.value;
    const Expr along = x.extent(first).iota().with_trailing_axes(std::ssize(factor.labels) - 1 - first);
    const Expr indices = along.expand({x.shape(0, second), 1, x.shape(second + 1)});
    factor.value = x.apply(GatherElements{second}, {indices}).squeeze({second});
    factor.labels.erase(second, 1);
  }
  return factor;
}

Factor summed_except(const Factor& factor, const Labels& needed) {
  Ints axes;
  Labels kept;
  for (const char label : factor.labels) {
    if (contains(needed, label)) {
      kept += label;
    } else {
      axes.push_back(factor.axis(label));
    }
  }
  return {axes.empty() ? factor.value : factor.value.reduce(ReduceKind::Sum, axes, false), kept};
}

/// Stretches the axes of extent 1 that are summed together with longer ones of `other`.
Factor stretched(Factor factor, const Factor& other, const Labels& summed) {
  const auto is_plain = [&](char label) {
    return factor.value.dim(factor.axis(label)) != 1 || other.value.dim(other.axis(label)) == 1;
  };
  if (std::all_of(summed.begin(), summed.end(), is_plain)) return factor;
  Extents shape;
  for (const char label : factor.labels)
    shape.push_back(contains(summed, label) ? Extent(other.extents({label})) : Extent(1));
  return {factor.value.expand(shape), factor.labels};
}

/// One matrix product, which keeps the labels that are `needed` later.
Factor contract(Factor a, Factor b, const Labels& needed) {
  a = summed_except(a, needed + b.labels);
  b = summed_except(b, needed + a.labels);
  Labels batch;
  Labels rows;
  Labels summed;
  Labels columns;
  for (const char label : a.labels) (!b.has(label) ? rows : contains(needed, label) ? batch : summed) += label;
  for (const char label : b.labels) {
    if (!a.has(label)) columns += label;
  }
  a = stretched(a, b, summed);
  b = stretched(b, a, summed);
  const auto as_matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
    const Expr arranged = factor.arranged(batch + down + across);
    if (down.size() == 1 && across.size() == 1) return arranged;
    return arranged.view({factor.extents(batch), product(factor.extents(down)), product(factor.extents(across))});
  };
  const Expr left = as_matrices(a, rows, summed);
  Expr result = matmul(left, as_matrices(b, summed, columns));
  if (rows.size() != 1 || columns.size() != 1) {
    result = result.view({result.shape(0, std::ssize(batch)), a.extents(rows), b.extents(columns)});
  }
  return {result, batch + rows + columns};
}

std::vector<Factor> read_factors(const Exprs& inputs, const std::string& terms, const RankOf& rank_of) {
  std::vector<Factor> factors;
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = terms.find(',', start);
    const std::string term = terms.substr(start, end - start);
    require(factors.size() < inputs.size(), "the equation has more terms than the {} inputs", inputs.size());
    const Expr value = inputs[factors.size()];
    const bool has_ellipsis = term.find("...") != std::string::npos;
    const Labels labels = parse_term(term, has_ellipsis ? rank_of(value) - (std::ssize(term) - 3) : 0);
    require(value.rank() < 0 || value.rank() == std::ssize(labels), "the term '{}' does not fit {}", term,
            value.type());
    factors.push_back({value, labels});
  }
  require(factors.size() == inputs.size(), "the equation has {} terms for {} inputs", factors.size(), inputs.size());
  return factors;
}

/// Without an arrow: the ellipsis, and then the letters that occur once, in order.
Labels output_labels(const std::string& equation, size_t arrow, Labels all) {
  std::sort(all.begin(), all.end());
  int64_t ellipsis_rank = 0;
  for (const char label : all) ellipsis_rank = label <= limits::rank ? label : ellipsis_rank;
  if (arrow != std::string::npos) return parse_term(equation.substr(arrow + 2), ellipsis_rank);
  Labels output = ellipsis_labels(ellipsis_rank);
  for (const char label : all) {
    if (label > limits::rank && all.find(label) == all.rfind(label)) output += label;
  }
  return output;
}

}  // namespace

Expr einsum(std::string equation, const Exprs& inputs, const RankOf& rank_of) {
  constexpr size_t most_factors = 64;
  if (inputs.size() > most_factors) fail(ErrorCode::Unsupported, "more than {} inputs are not supported", most_factors);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Factor> factors = read_factors(inputs, equation.substr(0, arrow), rank_of);
  Labels all;
  for (const Factor& factor : factors) all += factor.labels;
  const Labels output = output_labels(equation, arrow, all);
  for (const char label : output) {
    require(contains(all, label) && output.find(label) == output.rfind(label), "the output of '{}' is malformed",
            equation);
  }

  Factor result = without_repeats(factors[0]);
  size_t used = factors[0].labels.size();
  for (size_t i = 1; i < factors.size(); ++i) {
    used += factors[i].labels.size();
    result = contract(result, without_repeats(factors[i]), output + all.substr(used));
  }
  return summed_except(result, output).arranged(output);
}

}  // namespace plumb
