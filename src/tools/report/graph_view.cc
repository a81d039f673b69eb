#include "tools/report/graph_view.h"

#include <algorithm>
#include <cmath>

#include "graph_view_script.h"
#include "runtime/core/format.h"

namespace plumb::report {
namespace {

constexpr double box_width = 170;
constexpr double box_height = 32;
constexpr double column_pitch = box_width + 14;
constexpr double row_pitch = box_height + 16;
constexpr double margin = 60;

struct Box {
  const Node* node = nullptr;  ///< Null for an input.
  ValueId value = no_value;
  std::vector<size_t> sources;
  size_t row = 0;
  double x = 0;

  double y() const { return 8 + row_pitch * static_cast<double>(row); }
};

/// One for each input and for each node that depends on one, a row below all that it reads.
std::vector<Box> boxes_of(const Graph& graph) {
  std::vector<Box> boxes;
  std::vector<std::optional<size_t>> box_of(graph.value_count());
  for (const ValueId input : graph.inputs()) {
    box_of[input] = boxes.size();
    boxes.push_back({nullptr, input});
  }
  for (const Node& node : graph.nodes()) {
    Box box = {&node, node.outputs[0]};
    for (const ValueId input : node.inputs) {
      const std::optional<size_t> source = input != no_value ? box_of[input] : std::nullopt;
      if (!source) continue;
      box.sources.push_back(*source);
      box.row = std::max(box.row, boxes[*source].row + 1);
    }
    if (box.sources.empty()) continue;
    for (const ValueId output : node.outputs) box_of[output] = boxes.size();
    boxes.push_back(std::move(box));
  }
  return boxes;
}

/// Orders each row by where its boxes' sources lie, and centres it. Returns the width.
double arrange(std::vector<Box>& boxes) {
  std::vector<std::vector<Box*>> rows;
  size_t widest = 1;
  for (Box& box : boxes) {
    rows.resize(std::max(rows.size(), box.row + 1));
    rows[box.row].push_back(&box);
    widest = std::max(widest, rows[box.row].size());
  }
  for (std::vector<Box*>& row : rows) {
    for (Box* box : row) {
      for (const size_t source : box->sources) box->x += boxes[source].x / static_cast<double>(box->sources.size());
    }
    std::ranges::stable_sort(row, {}, &Box::x);
    for (size_t i = 0; i < row.size(); ++i)
      row[i]->x = margin + column_pitch * (static_cast<double>(i) + static_cast<double>(widest - row.size()) / 2);
  }
  return 2 * margin + column_pitch * static_cast<double>(widest);
}

/// One that skips rows runs beside the boxes between.
std::string edge(const Box& from, const Box& to) {
  if (to.row == from.row + 1)
    return format("M{:.0f} {:.0f}L{:.0f} {:.0f}", from.x + box_width / 2, from.y() + box_height, to.x + box_width / 2,
                  to.y());
  const double side =
      std::max(from.x, to.x) + box_width + std::min(6.0 + 3.0 * static_cast<double>(to.row - from.row), margin);
  return format("M{:.0f} {:.0f}H{:.0f}V{:.0f}H{:.0f}", from.x + box_width, from.y() + 22, side, to.y() + 10,
                to.x + box_width);
}

/// From green at 1e-4 and below to red at 1.
std::string fill_of(std::optional<double> error) {
  if (!error) return "var(--panel)";
  const double badness = std::isnan(*error) ? 1 : std::clamp(1 + std::log10(*error) / 4, 0.0, 1.0);
  return format("hsl({:.0f} 75% 55% / .55)", 130 * (1 - badness * badness));
}

/// Its end, which is what tells an exporter's names apart.
std::string shortened(const std::string& name) {
  constexpr size_t most_bytes = 24;
  if (name.size() <= most_bytes) return name;
  size_t first = name.size() - most_bytes + 3;
  while (first < name.size() && (name[first] & 0xc0) == 0x80) ++first;
  return "..." + name.substr(first);
}

std::string draw(const Graph& graph, const Box& box, const std::map<std::string, TensorMark>& marks) {
  std::string name;
  TensorMark mark;
  for (const ValueId value : box.node != nullptr ? box.node->outputs : ValueIds{box.value}) {
    for (const SourceTensor& source : graph.value(value).sources) {
      const auto found = marks.find(source.name);
      if (name.empty() || (found != marks.end() && !mark.is_wrong)) name = source.name;
      if (found != marks.end() && !mark.is_wrong) mark = found->second;
    }
  }
  const Node* node = box.node;
  const std::string op = node == nullptr        ? "input"
                         : node->origin.empty() ? std::string(node->op.name())
                                                : node->origin.front().op;
  std::string details = escaped(format("{} {}", name, graph.type(box.value)));
  if (node != nullptr)
    details += "\n" + escaped(describe_node(node->op, node->origin)) + "\n" + escaped(to_string(node->op));
  if (!mark.remark.empty()) details += "\n" + escaped(mark.remark);
  return format(
             R"svg(<g{} transform="translate({:.0f} {:.0f})"><title>{}</title><rect width="{}" height="{}" rx="4" fill="{}"/><text x="6" y="13">{}</text><text x="6" y="27">{}</text></g>)svg",
             mark.is_wrong ? " class=\"wrong\"" : "", box.x, box.y(), details, box_width, box_height,
             fill_of(mark.error), escaped(shortened(op)), escaped(shortened(name))) +
         "\n";
}

}  // namespace

void add_graph(Page& page, const Graph& graph, const std::map<std::string, TensorMark>& marks) {
  std::vector<Box> boxes = boxes_of(graph);
  const double width = arrange(boxes);
  double height = 0;
  std::string edges;
  std::string nodes;
  for (const Box& box : boxes) {
    for (const size_t source : box.sources) edges += edge(boxes[source], box);
    nodes += draw(graph, box, marks);
    height = std::max(height, box.y() + row_pitch);
  }
  page.heading("The graph");
  page.paragraph(
      "Errors run from green (1e-4 of the tensor or less) to red (all of it); grey was not compared. A red frame marks "
      "a fault.");
  page.add({format(
      R"(<p><input type="search" aria-label="Search the graph" placeholder="A name, an operator or an attribute; Enter for the next"> <output></output></p>
<div class="graph"><svg role="img" style="width:{:.0f}px;height:{:.0f}px"><path d="{}"/>
{}</svg></div><pre></pre>
)",
      width, height, edges, nodes)});
  page.set_script(graph_view_script);
}

}  // namespace plumb::report
