#pragma once

#include <map>
#include <optional>

#include "runtime/graph/graph.h"
#include "tools/report/page.h"

namespace plumb::report {

/// What is known of one source tensor.
struct TensorMark {
  std::optional<double> error;  ///< As a share of the tensor's size.
  std::string remark;
  bool is_wrong = false;
};

/// Draws the nodes from top to bottom, coloured by error, with a box to search their names and attributes.
void add_graph(Page& page, const Graph& graph, const std::map<std::string, TensorMark>& marks);

}  // namespace plumb::report
