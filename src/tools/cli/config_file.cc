#include "tools/cli/config_file.h"

#include <algorithm>

#include "compiler/files/text.h"
#include "tools/vendors/horizon.h"

namespace plumb::cli {
namespace {

bool is_one_of(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

Setting own_setting(const YamlEntry& entry, const std::string& config) {
  std::string flag = entry.plain_key();
  std::replace(flag.begin(), flag.end(), '_', '-');
  if (flag == "models") flag = "model";
  const auto resolved = [&](const std::string& word) {
    if (is_one_of(flag, {"output", "encodings", "report"})) return beside(config, word);
    return is_one_of(flag, {"model", "weights", "calibration", "validation", "labels", "self-test"})
               ? path_from_config(config, word)
               : word;
  };
  Setting setting{flag, {}, entry};
  for (const std::string& value : entry.values) setting.words.push_back(resolved(value));
  if (is_one_of(flag, {"mean", "std"}) && !entry.values.empty()) setting.words = {join(entry.values, ",")};
  for (const YamlEntry& child : entry.children) {
    if (child.values.empty()) child.refuse("it has no value");
    setting.words.push_back(child.key + "=" + resolved(join(child.values, ",")));
  }
  return setting;
}

}  // namespace

std::vector<Setting> read_config(CompileFlags& flags) {
  const std::vector<YamlEntry> entries = read_yaml(flags.config);
  if (std::any_of(entries.begin(), entries.end(),
                  [](const YamlEntry& entry) { return entry.plain_key().ends_with("_parameters"); })) {
    return translate_horizon_config(entries, flags);
  }
  std::vector<Setting> settings;
  settings.reserve(entries.size());
  for (const YamlEntry& entry : entries) {
    Setting setting = own_setting(entry, flags.config);
    const auto is_same = [&](const Setting& earlier) { return earlier.flag == setting.flag; };
    if (std::any_of(settings.begin(), settings.end(), is_same)) entry.refuse("it is given twice");
    settings.push_back(std::move(setting));
  }
  return settings;
}

}  // namespace plumb::cli
