#pragma once

#include "io/json.h"
#include "plumb/int8_report.h"

namespace plumb::cli {

Json int8_json(const Int8Report& report);
void print_int8(const Int8Report& report);

}  // namespace plumb::cli
