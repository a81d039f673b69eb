#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <vector>

#include "runtime/backends/gpu/device.h"

// clang-format off
#define PLUMB_OPENCL_FUNCTIONS(X) \
  X(GetPlatformIDs) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateContext) X(ReleaseContext) \
  X(CreateCommandQueue) X(ReleaseCommandQueue) X(Flush) X(Finish) X(CreateBuffer) X(ReleaseMemObject) \
  X(EnqueueMapBuffer) X(EnqueueUnmapMemObject) X(EnqueueCopyBuffer) X(EnqueueNDRangeKernel) \
  X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram) X(ReleaseProgram) \
  X(GetProgramInfo) X(GetProgramBuildInfo) X(CreateKernel) X(ReleaseKernel) X(SetKernelArg) \
  X(GetEventProfilingInfo) X(ReleaseEvent) X(CreateImage)
// clang-format on

namespace plumb::gpu::opencl {

/// Throws unless `status` is a success. `action` reads on from "cannot".
void check(cl_int status, const char* action);

/// The loaded driver. Its members are the OpenCL functions without their prefix.
struct Driver {
  Driver();

  /// Those with OpenCL 1.2, a compiler and large enough groups. Never empty.
  std::vector<cl_device_id> devices() const;
  DeviceFacts facts(cl_device_id device) const;
  std::string text(cl_device_id device, cl_device_info key) const;

  /// Zero if the device does not know the key.
  template <class T>
  T number(cl_device_id device, cl_device_info key) const {
    T value{};
    GetDeviceInfo(device, key, sizeof value, &value, nullptr);
    return value;
  }

#define PLUMB_DECLARE(name) decltype(&cl##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PLUMB_OPENCL_FUNCTIONS(PLUMB_DECLARE)
#undef PLUMB_DECLARE
};

}  // namespace plumb::gpu::opencl
