#include "core/atomic_file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

using Names = std::vector<std::string>;

TEST(AtomicFile, KeepsSmallAndLargeWritesInOrder) {
  const ScratchFolder folder;
  AtomicFile file(folder.path("out"));
  std::string all;
  for (const size_t size : {3, 0, 70'000, 1, 65'535, 2, 200'000, 5}) {
    const std::string piece(size, static_cast<char>('a' + size % 26));
    file.write(piece);
    all += piece;
  }
  EXPECT_EQ(file.size(), all.size());
  file.commit();
  EXPECT_EQ(folder.read("out"), all);
  EXPECT_EQ(folder.names(), Names{"out"});
}

TEST(AtomicFile, LeavesTheOldFileUnlessCommitted) {
  const ScratchFolder folder;
  AtomicFile(folder.write("out", "old")).write(std::string(100'000, 'x'));
  EXPECT_EQ(folder.read("out"), "old");
  EXPECT_EQ(folder.names(), Names{"out"});
}

TEST(AtomicFile, LeavesTheOldFileWhenAWriteFails) {
  const ScratchFolder folder;
  const std::string path = folder.write("out", "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto failed = fails_with([&] { write_file(path, std::string(5000, 'x')); }, "cannot write '" + path);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(failed);
  EXPECT_EQ(folder.read("out"), "old");
  EXPECT_EQ(folder.names(), Names{"out"});
}

TEST(AtomicFile, KeepsALinkAndThePermissions) {
  const ScratchFolder folder;
  ASSERT_EQ(chmod(folder.write("real", "old").c_str(), 0640), 0);
  ASSERT_EQ(symlink("real", folder.path("link").c_str()), 0);
  write_file(folder.path("link"), "new");
  EXPECT_EQ(folder.read("real"), "new");
  struct stat status {};
  ASSERT_EQ(stat(folder.path("real").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0640U);
}

TEST(AtomicFile, NamesAPathThatCannotBeWritten) {
  const ScratchFolder folder;
  EXPECT_TRUE(fails_with([&] { write_file(folder.path("missing/out"), "x"); }, "missing/out': No such file"));
  EXPECT_TRUE(fails_with([&] { write_file(folder.path("."), "x"); }, "Is a directory"));
  EXPECT_TRUE(fails_with([&] { write_file("", "x"); }, "is empty"));
}

}  // namespace
}  // namespace plumb::test
