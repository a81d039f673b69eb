#include "tools/report/page.h"

#include "compiler/files/text.h"
#include "runtime/core/format.h"
#include "runtime/platform/atomic_file.h"

namespace plumb::report {
namespace {

constexpr std::string_view preamble = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6879; --line: #d9dee6; --paper: #fff; --panel: #f4f6f9;
  --good: #17753c; --bad: #c22d2d; --s0: #2563c9; --s1: #d9770b; --s2: #7a4cc2; --s3: #0e8f8f; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ef; --faint: #9aa5b5; --line: #343c49; --paper: #14181f;
  --panel: #1d232d; --good: #52c27d; --bad: #ff7b72; --s0: #6ea8ff; --s1: #f0a44b; --s2: #b794f6; --s3: #4fd1d1; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 980px;
  margin: 0 auto; padding: 20px 20px 60px; overflow-wrap: anywhere; }
header, .card { background: var(--panel); border-left: 5px solid var(--s0); border-radius: 4px; padding: 10px 16px; }
header.good { border-color: var(--good); } header.bad, .card { border-color: var(--bad); }
header.good h1 { color: var(--good); } header.bad h1, tr.bad, .card b { color: var(--bad); }
h1 { font-size: 28px; margin: 0; } h2 { font-size: 18px; margin: 30px 0 6px; } p { margin: 4px 0; }
.card { margin: 10px 0; border-left-width: 2px; } .faint, th, summary { color: var(--faint); }
summary { cursor: pointer; margin: 6px 0; } .scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 4px 10px 4px 0; border-bottom: 1px solid var(--line); min-width: 3em; }
.r { text-align: right; white-space: nowrap; } .r + :not(.r) { padding-left: 20px; }
tr.bad { font-weight: 600; }
svg { display: block; width: 100%; height: auto; margin: 6px 0; } svg text { font-size: 12px; fill: var(--faint); }
input { font: inherit; width: min(30em, 70%); } pre { white-space: pre-wrap; min-height: 6em; font-size: 13px; }
.graph { max-height: 460px; overflow: auto; border: 1px solid var(--line); } .graph svg { margin: 0 auto; }
.graph path { fill: none; stroke: var(--faint); } .graph text { fill: var(--ink); } .graph g { cursor: pointer; }
.graph rect { stroke: var(--line); } .match rect { stroke: var(--s0); stroke-width: 2; }
.graph .wrong rect { stroke: var(--bad); stroke-width: 4; } .chosen rect { outline: 2px solid var(--s0); outline-offset: 3px; }
</style>
)";

const char* class_of(Tone tone) { return tone == Tone::Good ? "good" : tone == Tone::Bad ? "bad" : "plain"; }

std::string cells_of(std::string_view tag, std::string_view alignment, const std::vector<std::string>& cells) {
  std::string markup;
  for (size_t i = 0; i < cells.size(); ++i)
    markup += format("<{0}{1}>{2}</{0}>", tag, alignment.at(i) == 'r' ? " class=\"r\"" : "", escaped(cells[i]));
  return markup;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : escape_controls(text)) {
    const bool special = letter == '<' || letter == '>' || letter == '&' || letter == '"' || letter == '\'';
    safe += special ? format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

Page::Page(std::string_view title, Tone tone, std::string_view verdict, std::string_view summary)
    : title_(escaped(title)),
      body_(format("<header class=\"{}\"><h1>{}</h1><p>{}</p><p class=\"faint\">{}</p></header>\n", class_of(tone),
                   escaped(verdict), escaped(summary), title_)) {}

void Page::heading(std::string_view text) { body_ += format("<h2>{}</h2>\n", escaped(text)); }
void Page::paragraph(std::string_view text) { body_ += format("<p class=\"faint\">{}</p>\n", escaped(text)); }

void Page::card(std::string_view label, std::string_view subject, std::string_view text, std::string_view fix) {
  body_ += format("<div class=\"card\"><p><b>{}</b> <code>{}</code></p><p>{}</p><p class=\"faint\">Fix: {}</p></div>\n",
                  escaped(label), escaped(subject), escaped(text), escaped(fix));
}

void Page::table(std::string_view alignment, const std::vector<std::string>& head, const std::vector<Row>& rows,
                 std::string_view fold) {
  if (!fold.empty()) body_ += format("<details><summary>{}</summary>", escaped(fold));
  body_ += format("<div class=\"scroll\"><table><tr>{}</tr>\n", cells_of("th", alignment, head));
  for (const Row& row : rows)
    body_ += format("<tr class=\"{}\">{}</tr>\n", class_of(row.tone), cells_of("td", alignment, row.cells));
  body_ += fold.empty() ? "</table></div>\n" : "</table></div></details>\n";
}

void Page::set_script(std::string_view code) { script_ = format("<script>\n{}</script>", code); }

void Page::write(const std::string& path) const {
  write_file(path, format("{}<title>{}</title>{}</head><body>\n{}</body></html>\n", preamble, title_, script_, body_));
}

}  // namespace plumb::report
