#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plumb::report {

/// Markup. Plain text becomes markup only through `escaped`, so a name from a model stays text.
struct Html {
  std::string markup;
};
std::string escaped(std::string_view text);

enum class Tone { Plain, Good, Bad };

struct Row {
  std::vector<std::string> cells;
  Tone tone = Tone::Plain;
};

/// One self-contained page, with nothing to fetch.
class Page {
 public:
  /// The page opens with the verdict.
  Page(std::string_view title, Tone tone, std::string_view verdict, std::string_view summary);

  void heading(std::string_view text);
  void paragraph(std::string_view text);
  void card(std::string_view label, std::string_view subject, std::string_view text, std::string_view fix);
  /// `alignment` has an 'l' or an 'r' for each column. With a `fold`, the table is hidden behind that line.
  void table(std::string_view alignment, const std::vector<std::string>& head, const std::vector<Row>& rows,
             std::string_view fold = {});
  void add(const Html& html) { body_ += html.markup; }

  /// Plumb's own code, which must hold nothing from a model.
  void set_script(std::string_view code);

  /// Replaces `path` atomically.
  void write(const std::string& path) const;

 private:
  std::string title_;
  std::string script_;
  std::string body_;
};

}  // namespace plumb::report
