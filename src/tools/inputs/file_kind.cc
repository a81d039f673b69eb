#include "tools/inputs/file_kind.h"

#include <algorithm>

#include "compiler/files/image.h"
#include "compiler/files/text.h"
#include "compiler/files/wav.h"
#include "compiler/pipeline/paths.h"
#include "runtime/platform/file_reader.h"

namespace plumb {
namespace {

constexpr size_t telling_bytes = 4096;

bool looks_like_text(std::string_view content) {
  if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff")) return true;
  const std::string_view start = content.substr(0, telling_bytes);
  return std::none_of(start.begin(), start.end(),
                      [](unsigned char byte) { return byte < ' ' && (byte < '\t' || byte > '\r') && byte != 0x1a; });
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

FileKind kind_by_extension(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".raw" || extension == ".bin") return FileKind::Raw;
  if (extension == ".pb") return FileKind::OnnxTensor;
  if (extension == ".npy") return FileKind::Npy;
  if (extension == ".npz") return FileKind::Npz;
  if (is_one_of(extension, {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp", ".tif", ".tiff", ".pbm", ".pgm",
                            ".ppm", ".pnm"}))
    return FileKind::Image;
  if (extension == ".wav") return FileKind::Sound;
  return FileKind::Unknown;
}

}  // namespace

FileKind recognize_file(const std::string& path, std::span<const std::byte> bytes) {
  const std::string_view content = as_text(bytes);
  if (content.starts_with("\x93NUMPY")) return FileKind::Npy;
  if (content.starts_with("\x89PNG\r\n\x1a\n")) return FileKind::Image;
  // The other signatures are short enough for raw elements to begin with them by chance.
  const FileKind promised = kind_by_extension(path);
  if (promised == FileKind::Raw) return promised;
  if (content.starts_with("PK\x03\x04") || content.starts_with("PK\x05\x06")) return FileKind::Npz;
  if (looks_like_picture(bytes)) return FileKind::Image;
  if (looks_like_wav(bytes)) return FileKind::Sound;
  // A damaged file gets the error of the reader that its name promises.
  if (promised != FileKind::Unknown) return promised;
  if (extension_of(path) == ".json" && content.substr(0, telling_bytes).find('{') != std::string_view::npos)
    return FileKind::Polygraphy;
  return looks_like_text(content) ? FileKind::Text : FileKind::Unknown;
}

FileKind recognize_file(const std::string& path) {
  const FileReader file(path);
  return recognize_file(path, file.read(0, std::min(file.size(), telling_bytes)).bytes);
}

bool has_binary_extension(const std::string& path) { return kind_by_extension(path) != FileKind::Unknown; }

bool has_other_picture_extension(const std::string& path) {
  return is_one_of(extension_of(path),
                   {".gif", ".heic", ".heif", ".avif", ".jp2", ".jxl", ".tga", ".exr", ".hdr", ".dng", ".dcm"});
}

}  // namespace plumb
