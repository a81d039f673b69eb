#pragma once

// Charts as inline SVG. Pointing at a mark shows its label.

#include <string>
#include <vector>

#include "plumb/tensor.h"
#include "tools/report/page.h"

namespace plumb::report {

struct Mark {
  double value = 0;  ///< NaN for none.
  std::string label;
  bool is_bad = false;
};

struct Series {
  std::string name;
  std::vector<Mark> marks;
};

enum class Style { Bars, Lines, LogLines };

/// Marks at equal distances, from `left` to `right`.
Html chart(Style style, const std::vector<Series>& series, const std::string& left, const std::string& right);

/// Both tensors' values, counted in the same bins.
Html histograms(const Tensor& got, const Tensor& wanted);

/// Where two tensors of one shape differ. Each cell shows the largest error that it covers. An image is drawn by its
/// height and width, with a chart of its channels.
Html difference_map(const Tensor& got, const Tensor& wanted, bool channels_last);

}  // namespace plumb::report
