#include "tools/verify/report.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace plumb {
namespace {

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

}  // namespace

const char* verdict_name(Verdict verdict) {
  switch (verdict) {
    case Verdict::Right: return "ok";
    case Verdict::Drift: return "drift";
    case Verdict::Unchecked: return "unchecked";
    case Verdict::WrongKernel: return "wrong kernel";
    case Verdict::WrongGraph: break;
  }
  return "wrong graph";
}

const Check* BackendReport::first_bad() const {
  for (const auto* checks : {&steps, &outputs}) {
    for (const Check& check : *checks) {
      if (is_wrong(check.verdict)) return &check;
    }
  }
  return nullptr;
}

void affect(Finding& finding, const std::string& other) { add_once(finding.affects, other); }

Finding& VerifyReport::add(const std::string& tensor, const Cause& cause) {
  const auto same = [&](const Finding& finding) {
    return finding.kind == cause.kind && finding.tensor == tensor && finding.cause == cause.name;
  };
  const auto found = std::find_if(findings.begin(), findings.end(), same);
  if (found != findings.end()) return *found;
  return findings.emplace_back(Finding{cause.kind, tensor, cause.message, cause.fix, {}, cause.name});
}

void VerifyReport::note(const std::string& sentence) { add_once(notes, sentence); }

void VerifyReport::leave_uncompared(const std::string& output) { add_once(not_compared, output); }

std::string VerifyReport::verdict() const {
  const std::string word = ok ? "PASS" : "FAIL";
  return not_compared.empty() ? word : word + " (outputs not compared: " + quoted_list(not_compared) + ")";
}

}  // namespace plumb
