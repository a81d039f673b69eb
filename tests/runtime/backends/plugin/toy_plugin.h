#pragma once

#include "plumb/plugin.h"

namespace plumb::test {

/// The backend "toy", which runs float32 Neg and same-shape Add, with each partition as one step.
plumb_plugin_backend toy_backend();

/// The operator "toy.Repeat", which gives a float32 vector "times" times in a row.
plumb_plugin_operator toy_operator();

}  // namespace plumb::test
