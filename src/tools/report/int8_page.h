#pragma once

#include <string>

#include "plumb/int8_report.h"
#include "plumb/signature.h"

namespace plumb::report {

/// `failure` says why no model was written, or is empty. The model's interface is then the source's.
void write_int8_page(const std::string& path, const std::string& name, const Signature& source, const Signature& model,
                     const Int8Report& result, const std::string& failure);

}  // namespace plumb::report
