#include <sys/mman.h>

#include <cstring>

#include "plumb/error.h"
#include "runtime/artifact/samples.h"
#include "runtime/core/shape.h"
#include "support/networks.h"
#include "support/reseal.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

using namespace artifact;

template <class T>
void overwrite(FileBytes& file, size_t offset, T value) {
  std::memcpy(&file[offset], &value, sizeof value);
}

/// The file's own sections, and then `extra`.
FileBytes with_section(const FileBytes& file, const NewSection& extra) {
  const Container container(file);
  const std::vector<NewSection> sections = {
      {.kind = SectionKind::Graph, .content = {container.section(SectionKind::Graph)}},
      {.kind = SectionKind::Weights, .content = {container.section(SectionKind::Weights)}},
      extra};
  FileBytes front;
  FileBytes longer;
  for (const Bytes piece : lay_out_file(sections, front)) longer.insert(longer.end(), piece.begin(), piece.end());
  return longer;
}

TEST(Damage, EveryTruncationIsRefused) {
  const FileBytes file = bytes_of(elaborate_network());
  for (ptrdiff_t size = 0; size < std::ssize(file); ++size) {
    const FileBytes start(file.begin(), file.begin() + size);
    ASSERT_TRUE(fails_with([&] { network_in(start); }, size < 8 ? "not a .plumb file" : "truncated")) << size;
  }
}

TEST(Damage, EveryChangedByteOfTheHeaderOrASectionIsFound) {
  const FileBytes file = bytes_of(elaborate_network());
  const Container container(file);
  const Bytes header_and_table = Bytes(file).first(sizeof(Header) + 2 * sizeof(SectionEntry));
  for (const Bytes part :
       {header_and_table, container.section(SectionKind::Graph), container.section(SectionKind::Weights)}) {
    for (const std::byte& byte : part) {
      FileBytes damaged = file;
      damaged[&byte - file.data()] ^= std::byte{0x10};
      ASSERT_THROW(ArtifactReader({damaged, nullptr}).check_weights(), Error) << &byte - file.data();
    }
  }
}

TEST(Damage, ChangesBehindValidHashesGiveAnErrorOrASoundNetwork) {
  const FileBytes file = bytes_of(elaborate_network());
  const int64_t weights_offset = Container(file).section(SectionKind::Weights).data() - file.data();
  const std::vector<int32_t> awkward = {0, 1, -1, -2, 4, 17, 255, 1 << 20, INT32_MAX, INT32_MIN};
  Rng rng(7);
  int opened = 0;
  constexpr int trials = 20'000;
  for (int trial = 0; trial < trials; ++trial) {
    FileBytes damaged = file;
    for (int64_t changes = random_int(rng, 1, 3); changes > 0; --changes) {
      const int64_t place = random_int(rng, 8, weights_offset - 1);
      if (trial % 2 == 0) {
        damaged[place] ^= std::byte{1} << random_int(rng, 0, 7);
      } else {
        overwrite(damaged, place / 4 * 4, awkward[random_int(rng, 0, std::ssize(awkward) - 1)]);
      }
    }
    reseal(damaged);
    try {
      network_in(damaged);
      ++opened;
    } catch (const Error& error) {
      ASSERT_EQ(std::string(error.what()).find("fails its hash"), std::string::npos) << trial;
      ASSERT_NE(error.code(), ErrorCode::Internal) << error.what();
    }
  }
  EXPECT_TRUE(0 < opened && opened < trials / 2) << opened;
}

TEST(Opening, ReadsNoWeights) {
  const FileBytes file = bytes_of(elaborate_network());
  const int64_t weights_offset = Container(file).section(SectionKind::Weights).data() - file.data();
  const int64_t readable = round_up(weights_offset, sysconf(_SC_PAGESIZE));
  const size_t size = readable + file.size();
  void* pages = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_EQ(mprotect(pages, readable, PROT_READ | PROT_WRITE), 0);
  const std::shared_ptr<void> owner(pages, [size](void* mapped) { munmap(mapped, size); });
  // The weights begin where the readable pages end.
  std::byte* start = static_cast<std::byte*>(pages) + readable - weights_offset;
  std::memcpy(start, file.data(), weights_offset);
  EXPECT_EQ(ArtifactReader({{start, file.size()}, owner}).network("").signature, elaborate_network().signature);
}

TEST(Versions, ANewerFormatSaysSo) {
  FileBytes file = bytes_of(elaborate_network());
  overwrite(file, offsetof(Header, version), uint32_t{2});
  EXPECT_TRUE(fails_with([&] { network_in(file); }, "format version 2, and this Plumb reads up to version 1"));
}

TEST(Versions, AnUnknownSectionIsSkippedUnlessRequired) {
  const FileBytes file = bytes_of(elaborate_network());
  const FileBytes content(100, std::byte{7});
  NewSection extra{.kind = static_cast<SectionKind>(77), .flags = 0, .content = {content}};
  EXPECT_EQ(bytes_of(network_in(with_section(file, extra))), file);
  extra.flags = SectionEntry::required;
  EXPECT_TRUE(fails_with([&] { network_in(with_section(file, extra)); }, "needs a section of kind 77"));
}

}  // namespace
}  // namespace plumb::test
