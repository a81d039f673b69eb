#pragma once

// The words of an int8 report, which the command and the page share.

#include <string>
#include <vector>

#include "plumb/int8_report.h"

namespace plumb::report {

/// "int8", "int16" or "float".
const char* precision_of(const Int8Layer& layer);

/// The heading, and a row for each output.
std::vector<std::vector<std::string>> output_table(const Int8Report& report);
/// Sentences on input clipping, accuracy and speed.
std::vector<std::string> remarks_on(const Int8Report& report);

}  // namespace plumb::report
