#include <map>
#include <type_traits>

#include "runtime/backends/gpu/opencl/platform.h"
#include "runtime/backends/gpu/pipeline_cache.h"
#include "runtime/backends/gpu/submits.h"
#include "runtime/core/check.h"

namespace plumb::gpu {
namespace opencl {
namespace {

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Calls a function whose last parameter receives its status.
template <class Handle, class Create, class... Arguments>
Owned<Handle> make(const char* action, cl_int (*release)(Handle), Create create, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Handle handle = create(arguments..., &status);
  check(status, action);
  return {handle, release};
}

bool reads_image(const Variant& variant) { return (variant.flags & B_AS_IMAGE) != 0; }

/// A variant's other choices are arguments, so it shares its program with others.
std::string program_key(const Variant& variant) {
  return format("{} {} {} {}", variant.code->name, variant.types, variant.tile, reads_image(variant));
}

struct OpenClHandles {
  Driver cl;
  cl_device_id device = nullptr;
  Owned<cl_context> handle;
  Owned<cl_command_queue> queue;
  std::map<std::string, Owned<cl_program>> programs;
};

class OpenClBlock final : public Block {
 public:
  OpenClBlock(const OpenClHandles& context, size_t bytes, bool is_mapped)
      : context_(context),
        bytes_(bytes),
        memory_(make("allocate a block", context.cl.ReleaseMemObject, context.cl.CreateBuffer, context.handle.get(),
                     CL_MEM_READ_WRITE | (is_mapped ? CL_MEM_ALLOC_HOST_PTR : 0), bytes, nullptr)) {}

  /// A driver may copy, or clean its caches, for all that is mapped and in each direction that is asked for.
  std::byte* map(size_t offset, size_t bytes, Access access) override {
    const cl_map_flags flags = access == Access::Read ? CL_MAP_READ : CL_MAP_WRITE_INVALIDATE_REGION;
    cl_int status = CL_SUCCESS;
    address_ = context_.cl.EnqueueMapBuffer(context_.queue.get(), memory_.get(), CL_TRUE, flags, offset, bytes, 0,
                                            nullptr, nullptr, &status);
    check(status, "map a block");
    return static_cast<std::byte*>(address_);
  }

  /// If this fails, so does the next command.
  void unmap() override {
    context_.cl.EnqueueUnmapMemObject(context_.queue.get(), memory_.get(), address_, 0, nullptr, nullptr);
  }

  static cl_mem memory_of(const Block* block) { return static_cast<const OpenClBlock*>(block)->memory_.get(); }

  /// The same memory as texels of four halves or words.
  cl_mem image(bool of_halves) {
    Owned<cl_mem>& known = images_[of_halves ? 1 : 0];
    if (known) return known.get();
    const cl_image_format texel{CL_RGBA, static_cast<cl_channel_type>(of_halves ? CL_HALF_FLOAT : CL_UNSIGNED_INT32)};
    cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = bytes_ / (of_halves ? 8 : 16)};
    shape.buffer = memory_.get();
    known = make("view a block", context_.cl.ReleaseMemObject, context_.cl.CreateImage, context_.handle.get(),
                 CL_MEM_READ_ONLY, &texel, &shape, nullptr);
    return known.get();
  }

 private:
  const OpenClHandles& context_;
  size_t bytes_;
  Owned<cl_mem> memory_;
  std::array<Owned<cl_mem>, 2> images_;
  void* address_ = nullptr;
};

/// OpenCL 1.2 has no command buffers. Each dispatch keeps a kernel object with its arguments set, so a run only
/// enqueues them, and flushes at the end of each submit.
class OpenClRecording final : public Recording {
 public:
  OpenClRecording(const OpenClHandles& context, const Commands& commands)
      : cl_(context.cl),
        queue_(context.queue.get()),
        uploads_(commands.uploads),
        downloads_(commands.downloads),
        timed_(commands.timed) {
    for (const Submit& submit : cut_into_submits(commands.dispatches, commands.work_per_submit)) {
      if (!launches_.empty()) launches_.back().flushes = true;
      for (const Piece& piece : submit) {
        launches_.push_back(
            {.kernel = piece.first_layer == 0 ? kernel_for(context, *piece.dispatch) : launches_.back().kernel,
             .offset = {0, piece.first_layer},
             .threads = {size_t{piece.width} * GROUP_SIZE, piece.layers}});
      }
    }
  }

  void submit() override {
    constexpr std::array<size_t, 2> group = {GROUP_SIZE, 1};
    copy(uploads_);
    for (Launch& launch : launches_) {
      cl_event event = nullptr;
      check(cl_.EnqueueNDRangeKernel(queue_, launch.kernel.get(), 2, launch.offset.data(), launch.threads.data(),
                                     group.data(), 0, nullptr, timed_ ? &event : nullptr),
            "start a kernel");
      if (timed_) launch.event = {event, cl_.ReleaseEvent};
      if (launch.flushes) check(cl_.Flush(queue_), "submit a run");
    }
    copy(downloads_);
    check(cl_.Flush(queue_), "submit a run");
  }

  void wait() override { check(cl_.Finish(queue_), "finish a run"); }

  std::vector<DeviceTime> times() override {
    std::vector<DeviceTime> times;
    cl_ulong first = 0;
    for (const Launch& launch : launches_) {
      cl_ulong start = 0;
      cl_ulong end = 0;
      if (!timed_ || cl_.GetEventProfilingInfo(launch.event.get(), CL_PROFILING_COMMAND_START, sizeof start, &start,
                                               nullptr) != CL_SUCCESS)
        return {};
      check(cl_.GetEventProfilingInfo(launch.event.get(), CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr),
            "read its clock");
      if (times.empty()) first = start;
      if (launch.offset[1] == 0) times.push_back({static_cast<double>(start - first) / 1000});
      times.back().end = static_cast<double>(end - first) / 1000;
    }
    return times;
  }

 private:
  struct Launch {
    Owned<cl_kernel> kernel;
    std::array<size_t, 2> offset;
    std::array<size_t, 2> threads;
    bool flushes = false;
    Owned<cl_event> event;
  };

  Owned<cl_kernel> kernel_for(const OpenClHandles& context, const Dispatch& dispatch) const {
    Owned<cl_kernel> kernel = make("make a kernel", cl_.ReleaseKernel, cl_.CreateKernel,
                                   context.programs.at(program_key(dispatch.variant)).get(), "run");
    cl_uint index = 0;
    const auto pass = [&](size_t size, const void* value) {
      check(cl_.SetKernelArg(kernel.get(), index++, size, value), "pass an argument");
    };
    for (const Block* block : dispatch.blocks) {
      cl_mem memory = OpenClBlock::memory_of(block);
      pass(sizeof(cl_mem), &memory);
    }
    if (reads_image(dispatch.variant)) {
      cl_mem image =
          static_cast<OpenClBlock*>(dispatch.blocks[1])->image((dispatch.variant.types >> 3 & 7) == TYPE_F16);
      pass(sizeof(cl_mem), &image);
    }
    pass(dispatch.parameter_bytes, dispatch.parameters.data());
    for (const int choice : {dispatch.variant.operation, dispatch.variant.activation, dispatch.variant.flags})
      pass(sizeof choice, &choice);
    return kernel;
  }

  void copy(const std::vector<BlockCopy>& copies) {
    for (const BlockCopy& one : copies) {
      check(cl_.EnqueueCopyBuffer(queue_, OpenClBlock::memory_of(one.from), OpenClBlock::memory_of(one.to),
                                  one.from_offset, one.to_offset, one.bytes, 0, nullptr, nullptr),
            "copy a tensor");
    }
  }

  const Driver& cl_;
  cl_command_queue queue_;
  std::vector<BlockCopy> uploads_;
  std::vector<BlockCopy> downloads_;
  bool timed_;
  std::vector<Launch> launches_;
};

class OpenClDevice final : public Device {
 public:
  OpenClDevice(int index, bool timed) : cl_(context_.cl) {
    context_.device = cl_.devices().at(index);
    facts_ = cl_.facts(context_.device);
    context_.handle =
        make("open the device", cl_.ReleaseContext, cl_.CreateContext, nullptr, 1, &context_.device, nullptr, nullptr);
    context_.queue = make("make a queue", cl_.ReleaseCommandQueue, cl_.CreateCommandQueue, context_.handle.get(),
                          context_.device, timed ? CL_QUEUE_PROFILING_ENABLE : 0);
  }
  ~OpenClDevice() override { cl_.Finish(context_.queue.get()); }

  const DeviceFacts& facts() const override { return facts_; }
  std::unique_ptr<Recording> record(const Commands& commands) override {
    return std::make_unique<OpenClRecording>(context_, commands);
  }

  std::unique_ptr<Block> allocate(size_t bytes, Memory memory) override {
    return std::make_unique<OpenClBlock>(context_, bytes, memory == Memory::Staging || facts_.unified_memory);
  }

  bool prepare(const Variant& variant, PipelineCache& cache) override {
    const std::string key = program_key(variant);
    if (context_.programs.contains(key)) return false;
    Owned<cl_program> program = from_binary(cache.find_embedded(key));
    if (!program) program = from_binary(cache.find(key));
    if (!program) {
      program = from_source(variant);
      unstored_.push_back(key);
    }
    context_.programs[key] = program;
    return true;
  }

  void store_pipelines(PipelineCache& cache) override {
    for (const std::string& key : unstored_) {
      cl_program program = context_.programs.at(key).get();
      size_t size = 0;
      if (cl_.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS) continue;
      std::string bytes(size, '\0');
      char* address = bytes.data();
      if (cl_.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof address, &address, nullptr) == CL_SUCCESS)
        cache.put(key, bytes);
    }
    unstored_.clear();
  }

 private:
  bool build(const Owned<cl_program>& program, const std::string& options) const {
    return cl_.BuildProgram(program.get(), 1, &context_.device, options.c_str(), nullptr, nullptr) == CL_SUCCESS;
  }

  /// Null if there is none, or the driver turns it down.
  Owned<cl_program> from_binary(std::string_view binary) const {
    if (binary.empty()) return nullptr;
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl_program handle =
        cl_.CreateProgramWithBinary(context_.handle.get(), 1, &context_.device, &size, &bytes, nullptr, nullptr);
    if (handle == nullptr) return nullptr;
    const Owned<cl_program> program(handle, cl_.ReleaseProgram);
    return build(program, "") ? program : nullptr;
  }

  Owned<cl_program> from_source(const Variant& variant) const {
    const char* text = variant.code->opencl.data();
    const size_t size = variant.code->opencl.size();
    Owned<cl_program> program =
        make("load a kernel", cl_.ReleaseProgram, cl_.CreateProgramWithSource, context_.handle.get(), 1, &text, &size);
    const bool divides_exactly = (cl_.number<cl_device_fp_config>(context_.device, CL_DEVICE_SINGLE_FP_CONFIG) &
                                  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    if (build(program,
              format("-cl-std=CL1.2 -w -DTYPES={} -DTILE={} -DREADS_IMAGE={}{}", variant.types, variant.tile,
                     reads_image(variant) ? 1 : 0, divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : ""))) {
      return program;
    }
    std::vector<char> log(1 << 16);
    cl_.GetProgramBuildInfo(program.get(), context_.device, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
    fail(ErrorCode::Device, "OpenCL cannot build the {} kernel: {}", variant.code->name, std::string_view(log.data()));
  }

  OpenClHandles context_;
  const Driver& cl_;
  DeviceFacts facts_;
  std::vector<std::string> unstored_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Device> open_opencl(int index, bool timed) {
  return std::make_unique<opencl::OpenClDevice>(index, timed);
}

}  // namespace plumb::gpu
