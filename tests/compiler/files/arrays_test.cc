#include <unistd.h>

#include <set>

#include "compiler/files/folder.h"
#include "compiler/files/npy.h"
#include "compiler/files/npz.h"
#include "compiler/files/text.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/core/text.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/mapped_file.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

std::string npy_file(const std::string& header, const std::string& data = "") {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string npz_file(const NamedArrays& arrays) {
  const std::string path = format("{}plumb_io_{}.npz", testing::TempDir(), getpid());
  write_npz(path, arrays);
  std::string content(as_text(map_file(path).bytes));
  unlink(path.c_str());
  return content;
}

TEST(Npy, ReadsFortranOrderAndBigEndian) {
  const std::string file = npy_file("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }",
                                    std::string("\0\1\0\4\0\2\0\5\0\3\1\0", 12));
  EXPECT_TRUE(tensors_match(read_npy(bytes_of(file)), Tensor::from<int16_t>({2, 3}, {1, 2, 3, 4, 5, 256})));
}

TEST(Npy, RefusesWhatItCannotHoldBeforeAllocating) {
  const auto refused = [](const std::string& header, const std::string& cause) {
    return fails_with([&] { read_npy(bytes_of(npy_file(header, "abcd"))); }, cause);
  };
  EXPECT_TRUE(refused("{'descr': '|O', 'shape': (1,)}", "pickled"));
  EXPECT_TRUE(refused("{'descr': '<c8', 'shape': (1,)}", "'<c8'"));
  EXPECT_TRUE(refused("{'descr': [('a', '<f4')], 'shape': (1,)}", "records"));
  EXPECT_TRUE(refused("{'descr': '<f4', 'shape': (-1,)}", "shape"));
  EXPECT_TRUE(refused("{'descr': '<f4', 'shape': (1000000000,)}", "truncated"));
  EXPECT_TRUE(refused("{'descr': '<f4', 'shape': (4294967296, 4294967296)}", "limit"));
  EXPECT_TRUE(refused("{'descr': '<f4'}", "lacks"));
}

TEST(Npz, KeepsOrderNamesAndEveryType) {
  Rng rng(1);
  NamedArrays arrays;
  for (int type = dtype_count - 1; type >= 0; --type) {
    Shape shape(type % 4);
    for (int64_t& extent : shape) extent = random_int(rng, 0, 4);
    arrays.push_back({format("größe/{}: x.npy", type),
                      random_tensor(rng, shape, static_cast<DType>(type), 0, type == 12 ? 1 : 100)});
  }
  const NamedArrays read = read_npz(bytes_of(npz_file(arrays)));
  ASSERT_EQ(read.size(), arrays.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].name, arrays[i].name);
    EXPECT_TRUE(tensors_match(read[i].tensor, arrays[i].tensor, 0));
  }
  EXPECT_TRUE(read_npz(bytes_of(npz_file({}))).empty());
}

TEST(Npz, DamageIsAnErrorOrHarmless) {
  const Tensor tensor = Tensor::from<float>({3}, {1, 2, 3});
  const std::string file = npz_file({{"x", tensor}});
  for (size_t at = 0; at < file.size(); ++at) {
    EXPECT_TRUE(fails_with([&] { read_npz(bytes_of(std::string_view(file).substr(0, at))); }, "truncated")) << at;
    std::string damaged = file;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x40);
    NamedArrays read;
    if (fails_with([&] { read = read_npz(bytes_of(damaged)); }, "")) continue;
    ASSERT_EQ(read.size(), 1) << at;
    EXPECT_TRUE(tensors_match(read[0].tensor, tensor, 0)) << at;
  }
}

TEST(Npz, RowsAreReadInAnyOrderAndCheckedAtTheEnd) {
  const std::string path = format("{}plumb_rows_{}.npz", testing::TempDir(), getpid());
  std::string file = npz_file({{"x", Tensor::from<uint8_t>({3, 2}, {'a', 'b', 'c', 'd', 'e', 'f'})}});
  write_file(path, file);
  ArrayRows rows(open_npz(path).at(0));
  EXPECT_TRUE(tensors_match(rows.read(2, 1), Tensor::from<uint8_t>({1, 2}, {'e', 'f'})));
  EXPECT_TRUE(tensors_match(rows.read(0, 2), Tensor::from<uint8_t>({2, 2}, {'a', 'b', 'c', 'd'})));
  file[file.find("abcdef")] = 'z';
  write_file(path, file);
  EXPECT_TRUE(fails_with([&] { ArrayRows(open_npz(path).at(0)).read(0, 3); }, "damaged"));
  unlink(path.c_str());
}

TEST(Folder, FileNamesAreSafeAndDistinct) {
  const std::vector<std::string> names = {
      "a/b", "a:b", "A_B", "a_b_1", "..", "", "-rf", "NUL", "é", "è", std::string(500, 'x')};
  std::set<std::string> seen;
  for (const std::string& file : safe_file_names(names)) {
    EXPECT_TRUE(seen.insert(lowercase(file)).second) << file;
    EXPECT_EQ(lowercase(file).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-"), std::string::npos);
    EXPECT_TRUE(file[0] != '.' && file[0] != '-' && file != "NUL.npy" && file.size() < 200) << file;
  }
  EXPECT_EQ(safe_file_names({"scores"})[0], "scores.npy");
}

}  // namespace
}  // namespace plumb::test
