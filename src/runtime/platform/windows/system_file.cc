#include "runtime/platform/system_file.h"

#include <io.h>

#include <algorithm>

#include "runtime/core/format.h"
#include "runtime/core/memory.h"
#include "runtime/platform/file_reader.h"
#include "runtime/platform/windows/win32.h"

namespace plumb {
namespace {

/// Others may then replace or delete the file, as on other systems.
constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr size_t most_bytes_at_once = size_t{1} << 30;

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

/// Null on failure. It opens folders too.
Handle open(const std::wstring& path, DWORD access, DWORD disposition) {
  HANDLE handle = CreateFileW(path.c_str(), access, share_all, nullptr, disposition,
                              disposition == OPEN_EXISTING ? FILE_FLAG_BACKUP_SEMANTICS : 0, nullptr);
  return {handle == INVALID_HANDLE_VALUE ? nullptr : handle, CloseHandle};
}

uint64_t joined(DWORD high, DWORD low) { return uint64_t{high} << 32 | low; }

FileStatus status_of_handle(HANDLE handle) {
  BY_HANDLE_FILE_INFORMATION about;
  if (GetFileType(handle) != FILE_TYPE_DISK || GetFileInformationByHandle(handle, &about) == 0) return {};
  return {
      (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileStatus::Kind::Folder : FileStatus::Kind::Regular,
      joined(about.nFileSizeHigh, about.nFileSizeLow),
      joined(about.ftLastWriteTime.dwHighDateTime, about.ftLastWriteTime.dwLowDateTime),
      {about.dwVolumeSerialNumber, joined(about.nFileIndexHigh, about.nFileIndexLow)}};
}

std::wstring resolve_links(HANDLE handle, const std::wstring& path) {
  std::wstring resolved(GetFinalPathNameByHandleW(handle, nullptr, 0, 0), 0);
  resolved.resize(GetFinalPathNameByHandleW(handle, resolved.data(), static_cast<DWORD>(resolved.size()), 0));
  return resolved.empty() ? path : resolved;
}

/// The bytes go to a file that is marked for deletion until it is whole.
class WindowsReplacement final : public Replacement {
 public:
  explicit WindowsReplacement(const std::string& path) : target_(long_path(path)) {
    if (const Handle existing = open(target_, 0, OPEN_EXISTING)) {
      const FileStatus::Kind kind = status_of_handle(existing.get()).kind;
      if (kind == FileStatus::Kind::Folder) throw std::system_error(std::make_error_code(std::errc::is_a_directory));
      if (kind == FileStatus::Kind::Other) {
        file_ = open(target_, GENERIC_WRITE, OPEN_EXISTING);
        if (!file_) throw_last_error();
        return;
      }
      target_ = resolve_links(existing.get(), target_);
    }
    for (int attempt = 0; !file_; ++attempt) {
      temporary_ = target_.substr(0, target_.rfind(L'\\') + 1) +
                   to_utf16(format(".plumb-{}-{}.tmp", GetCurrentProcessId(), attempt));
      file_ = open(temporary_, GENERIC_WRITE | DELETE, CREATE_NEW);
      // The name of a file that awaits deletion is denied, too.
      constexpr int most_attempts = 100;
      if (!file_ && attempt == most_attempts) throw_last_error();
    }
    mark_for_deletion(true);
  }

  ~WindowsReplacement() override {
    if (!file_ && !temporary_.empty()) DeleteFileW(temporary_.c_str());
  }

  void write(std::span<const std::byte> bytes) override {
    for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
      const auto size = static_cast<DWORD>(std::min(bytes.size(), most_bytes_at_once));
      if (WriteFile(file_.get(), bytes.data(), size, &count, nullptr) == 0) throw_last_error();
    }
  }

  void commit() override {
    if (temporary_.empty()) return;
    if (FlushFileBuffers(file_.get()) == 0 || !mark_for_deletion(false)) throw_last_error();
    file_.reset();
    if (MoveFileExW(temporary_.c_str(), target_.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) == 0)
      throw_last_error();
    temporary_.clear();
  }

 private:
  bool mark_for_deletion(bool deletes) {
    FILE_DISPOSITION_INFO disposition{deletes};
    return SetFileInformationByHandle(file_.get(), FileDispositionInfo, &disposition, sizeof disposition) != 0;
  }

  std::wstring target_;
  std::wstring temporary_;
  Handle file_{nullptr, CloseHandle};
};

HANDLE as_handle(intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  const Handle file = open(long_path(path), 0, OPEN_EXISTING);
  return file ? std::optional(status_of_handle(file.get())) : std::nullopt;
}

SystemFile::SystemFile(const std::string& path)
    : handle_(reinterpret_cast<intptr_t>(open(long_path(path), GENERIC_READ, OPEN_EXISTING).release())) {
  if (handle_ == 0) throw_last_error();
}

SystemFile::SystemFile(int descriptor) {
  // Opened anew, since reading moves a handle's position.
  HANDLE own = ReOpenFile(as_handle(_get_osfhandle(descriptor)), GENERIC_READ, share_all, 0);
  if (own == INVALID_HANDLE_VALUE) throw_last_error();
  handle_ = reinterpret_cast<intptr_t>(own);
}

SystemFile::~SystemFile() { CloseHandle(as_handle(handle_)); }

FileStatus SystemFile::status() const { return status_of_handle(as_handle(handle_)); }

size_t SystemFile::read_some(uint64_t offset, std::span<std::byte> into) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  const auto size = static_cast<DWORD>(std::min(into.size(), most_bytes_at_once));
  if (ReadFile(as_handle(handle_), into.data(), size, &count, &place) == 0 && GetLastError() != ERROR_HANDLE_EOF)
    throw_last_error();
  return count;
}

SharedBytes SystemFile::map(uint64_t offset, size_t size) const {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  const size_t before = offset % system.dwAllocationGranularity;
  const uint64_t start = offset - before;
  const Handle mapping(CreateFileMappingW(as_handle(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr), CloseHandle);
  void* address = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, static_cast<DWORD>(start >> 32),
                                          static_cast<DWORD>(start), before + size)
                          : nullptr;
  if (address == nullptr) throw_last_error();
  return {{static_cast<const std::byte*>(address) + before, size}, std::shared_ptr<void>(address, UnmapViewOfFile)};
}

std::unique_ptr<Replacement> Replacement::of(const std::string& path) {
  return std::make_unique<WindowsReplacement>(path);
}

std::shared_ptr<std::byte> allocate_file_buffer(size_t bytes) { return allocate(bytes); }

}  // namespace plumb
