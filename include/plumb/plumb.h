#pragma once

// The whole C++ API. Only what compiler.h and verify.h declare needs more than the runtime library.

#include "plumb/compiler.h"
#include "plumb/device_io.h"
#include "plumb/devices.h"
#include "plumb/error.h"
#include "plumb/generator.h"
#include "plumb/model.h"
#include "plumb/runtime.h"
#include "plumb/session.h"
#include "plumb/signature.h"
#include "plumb/tensor.h"
#include "plumb/verify.h"
#include "plumb/version.h"
