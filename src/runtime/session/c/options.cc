#include <algorithm>
#include <charconv>
#include <climits>

#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/session/backends.h"
#include "runtime/session/c/handles.h"

namespace plumb::c {
namespace {

using Text = const std::string&;

uint64_t whole_number(Text value, uint64_t highest) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || end != value.data() + value.size() || number > highest) {
    fail(ErrorCode::InvalidArgument, "'{}' is not a whole number from 0", value);
  }
  return number;
}

int small_number(Text value) { return static_cast<int>(whole_number(value, INT_MAX)); }

bool is_on(Text value) {
  const std::string word = lowercase(value);
  if (word != "false" && word != "true") fail(ErrorCode::InvalidArgument, "'{}' is neither 'false' nor 'true'", value);
  return word == "true";
}

std::vector<std::string> backend_list(Text value) {
  std::vector<std::string> names;
  for (size_t start = value.find_first_not_of(", "); start != std::string::npos;) {
    const size_t end = value.find_first_of(", ", start);
    names.push_back(value.substr(start, end - start));
    start = value.find_first_not_of(", ", end);
  }
  if (names.empty()) fail(ErrorCode::InvalidArgument, "it names no backend");
  return names;
}

struct Key {
  std::string_view name;
  void (*set)(plumb_options& options, Text value);
};

constexpr Key keys[] = {
    {"backend",
     [](plumb_options& to, Text value) {
       to.session.backends = backend_list(value);
       to.names_backends = true;
     }},
    {"no-fallback", [](plumb_options& to, Text value) { to.session.allow_fallback = !is_on(value); }},
    {"device", [](plumb_options& to, Text value) { to.session.device = small_number(value); }},
    {"threads", [](plumb_options& to, Text value) { to.session.threads = small_number(value); }},
    {"precision", [](plumb_options& to, Text value) { to.session.precision = parse_precision(value); }},
    {"isa", [](plumb_options& to, Text value) { to.session.isa = value; }},
    {"pin-cpu", [](plumb_options& to, Text value) { to.session.pinned_to_cpu.push_back(value); }},
    {"self-test", [](plumb_options& to, Text value) { to.session.self_test = is_on(value); }},
    {"self-test-record",
     [](plumb_options& to, Text value) {
       to.session.self_test_record = value;
       to.session.self_test = true;
     }},
    {"seed", [](plumb_options& to, Text value) { to.session.seed = whole_number(value, UINT64_MAX); }},
    {"trusted", [](plumb_options& to, Text value) { to.session.trusted = is_on(value); }},
    {"cache-folder", [](plumb_options& to, Text value) { to.session.cache_folder = value; }},
    {"capacity", [](plumb_options& to, Text value) { to.cache.capacity = small_number(value); }},
    {"cache-precision", [](plumb_options& to, Text value) { to.cache.precision = parse_precision(value); }},
    {"weight-format", [](plumb_options& to, Text value) { to.weight_format = value; }},
    {"mmap", [](plumb_options& to, Text value) { to.load.mmap = is_on(value); }},
    {"model-name", [](plumb_options& to, Text value) { to.load.model_name = value; }},
    {"keep-float", [](plumb_options& to, Text value) { to.keep_float.push_back(value); }},
    {"weights", [](plumb_options& to, Text value) { to.load.weights = value; }},
    {"plugin",
     [](plumb_options& to, Text value) {
       to.session.plugins.push_back(value);
       to.load.plugins.push_back(value);
     }},
};

const Key& key_named(Text given) {
  std::string name = lowercase(given);
  std::replace(name.begin(), name.end(), '_', '-');
  std::vector<std::string> names;
  for (const Key& key : keys) {
    if (key.name == name) return key;
    names.emplace_back(key.name);
  }
  fail(ErrorCode::InvalidArgument, "there is no option '{}'; the nearest is '{}'", given, nearest_name(name, names));
}

void set_option(plumb_options& options, const Key& key, Text value) try {
  key.set(options, value);
} catch (const Error& error) {
  rethrow_in(format("option '{}'", key.name), error);
}

}  // namespace
}  // namespace plumb::c

using namespace plumb::c;

plumb_status plumb_options_create(plumb_options** options, plumb_error** error) {
  return make_handle(options, error, [] { return plumb_options{}; });
}

plumb_status plumb_options_set(plumb_options* options, const char* key, const char* value, plumb_error** error) {
  return status_of(error, [&] {
    set_option(*non_null(options, "options"), key_named(non_null(key, "key")), non_null(value, "value"));
  });
}

plumb_status plumb_options_set_shape(plumb_options* options, const char* input, const int64_t* shape, size_t rank,
                                     plumb_error** error) {
  return status_of(error, [&] {
    non_null(options, "options")->load.input_shapes.insert_or_assign(non_null(input, "input"), shape_of(shape, rank));
  });
}

plumb_status plumb_options_on_warning(plumb_options* options, void (*callback)(void* context, const char* message),
                                      void* context, plumb_error** error) {
  return status_of(error, [&] {
    non_null(callback, "callback");
    non_null(options, "options")->session.on_warning = [=](Text message) { callback(context, message.c_str()); };
  });
}

void plumb_options_free(plumb_options* options) { delete options; }
