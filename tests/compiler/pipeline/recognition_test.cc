#include "compiler/pipeline/source.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

using namespace std::string_literals;

struct ForeignFile {
  std::string name;
  std::string content;
  std::string message;
};

/// Members' names stand in a zip file's directory, at its end.
std::string zip_with(const std::string& members) { return "PK\3\4" + std::string(5000, '\1') + "PK\1\2" + members; }

TEST(Recognition, OtherFilesAreNamedForWhatTheyAre) {
  const std::string noise = "\x20\0\0\0\x1C\0\x18\0\xFF\xFE\x01"s;
  const std::vector<ForeignFile> files = {
      {"m.onnx", "", "an empty file"},
      {"m.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull"},
      {"m.onnx", "\xEF\xBB\xBFversion https://git-lfs.github.com/spec/v1\r\n", "Git LFS pointer"},
      {"m.onnx", "\n\n<!DOCTYPE html>\n<html lang=\"en\">", "an HTML page"},
      {"m.plumb", "<HTML><HEAD><TITLE>404", "an HTML page"},
      {"m.onnx", "<?xml version=\"1.0\"?><Error><Code>AccessDenied", "an XML document"},
      {"m.onnx", "{\"error\": \"Not found\"}", "a JSON document"},
      {"m.xml", "<?xml version=\"1.0\"?>\n<net name=\"m\">", "OpenVINO IR"},
      {"m.onnx", zip_with("m/data.pkl m/data/0"), "PyTorch checkpoint"},
      {"m.onnx", "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.", "torch.export.save"},
      {"m.pt", zip_with("m/data.pkl m/constants.pkl"), "TorchScript"},
      {"m.txt", "net: \"m\"\r\nbase_lr: 0.1\r\n", "Caffe solver"},
      {"m.caffemodel", noise, "Caffe"},
      {"m.onnx", "\x08\x01\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\""s, "safetensors"},
      {"m.onnx", "GGUF\3\0\0\0"s, "GGUF"},
      {"m.onnx", "\x89HDF\r\n\x1A\n", "HDF5"},
      {"m.onnx", zip_with("image.npy"), ".npz"},
      {"m.onnx", "\x93NUMPY\1\0"s, "as its input (-i)"},
      {"m.onnx", zip_with("m/model.onnx"), "unpack it"},
      {"m.onnx", "7767517\n75 83\n", "ncnn"},
      {"m.onnx", "\x14\0\0\0ORTM"s, ".ort"},
      {"m.onnx", "ftrt\0\0\0\0"s, "TensorRT"},
      {"m.HBM", noise, "Horizon"},
      {"m.dlc", noise, "Qualcomm"},
      {"m.mnn", noise, "MNN model; give Plumb the ONNX model"},
      {"m.mnn", "\x08\x07\x12\x7F", "MNN"},
      {"m.bin", noise, "ncnn"},
      {"m.engine", noise, "TensorRT"},
      {"m.onnx", noise, "neither an ONNX, TFLite, Caffe or .pt2 model nor a .plumb file"},
      {"m.p", noise, "neither"},
  };
  const ScratchFolder folder;
  for (const ForeignFile& file : files) {
    const std::string path = folder.write(file.name, file.content);
    EXPECT_TRUE(fails_with([&] { load_model(path); }, file.message));
    EXPECT_TRUE(fails_with([&] { inspect(path); }, "'" + path + "': it is ")) << file.message;
  }
}

TEST(Recognition, ATfliteFileIsReadAsOneWhateverItsName) {
  const ScratchFolder folder;
  const std::string path = folder.write("m.onnx", "\x1C\0\0\0TFL3"s);
  EXPECT_TRUE(fails_with([&] { inspect(path); }, "'" + path + "': the file is truncated or damaged"));
}

TEST(Recognition, ContentCountsForMoreThanTheExtension) {
  const ScratchFolder folder;
  const std::string source = folder.write("m.bin", read_file("examples/fashion/fashion_cnn.onnx"));
  compile({source}, folder.path("m.hbm"));
  EXPECT_EQ(detect_format(source), "onnx");
  EXPECT_EQ(detect_format(folder.path("m.hbm")), "plumb");
  EXPECT_EQ(load_model(folder.path("m.hbm")).signature(), load_model(source).signature());
}

}  // namespace
}  // namespace plumb::test
