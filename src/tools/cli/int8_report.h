#pragma once

#include "plumb/int8_report.h"

namespace plumb::cli {

void print_int8(const Int8Report& report);

}  // namespace plumb::cli
