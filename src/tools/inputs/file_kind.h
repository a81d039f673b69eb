#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace plumb {

enum class FileKind { Npy, Npz, Polygraphy, Image, Sound, OnnxTensor, Raw, Text, Unknown };

/// What a file of data holds: by its content where that has a signature, otherwise by its extension.
FileKind recognize_file(const std::string& path, std::span<const std::byte> bytes);

/// The same, reading only the file's first bytes.
FileKind recognize_file(const std::string& path);
/// Whether the extension promises an array, an image or a sound.
bool has_binary_extension(const std::string& path);
/// Whether it promises a picture in a format that Plumb does not read.
bool has_other_picture_extension(const std::string& path);

}  // namespace plumb
