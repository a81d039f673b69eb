#include "runtime/platform/atomic_file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "runtime/platform/file_reader.h"
#include "runtime/platform/overwrite_guard.h"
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

TEST(AtomicFile, LeavesNothingWhenTheProcessIsInterrupted) {
  const ScratchFolder folder;
  const std::string path = folder.write("out", "old");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto interrupted_write = [&] {
      std::signal(signal, SIG_DFL);
      AtomicFile file(path);
      file.write(std::string(100'000, 'x'));
      std::raise(signal);
    };
    EXPECT_EXIT(interrupted_write(), testing::KilledBySignal(signal), "");
    EXPECT_EQ(folder.read("out"), "old");
    EXPECT_EQ(folder.names(), Names{"out"});
  }
}

TEST(AtomicFile, RefusesAFileThatWasReadUnderAGuard) {
  const ScratchFolder folder;
  const std::string path = folder.write("in", "old");
  ASSERT_EQ(symlink("in", folder.path("link").c_str()), 0);
  {
    const OverwriteGuard outer;
    {
      const OverwriteGuard inner;
      plumb::read_file(path);
    }
    EXPECT_TRUE(fails_with([&] { write_file(folder.path("link"), "new"); }, "link' would overwrite an input"));
    EXPECT_EQ(folder.read("in"), "old");
  }
  write_file(path, "new");
  EXPECT_EQ(folder.read("in"), "new");
}

TEST(FileReader, RefusesAFileThatChangesWhileItIsOpen) {
  const ScratchFolder folder;
  const FileReader file(folder.write("in", "abcdef"));
  EXPECT_EQ(file.read(2, 3).bytes[0], std::byte{'c'});
  ASSERT_EQ(truncate(folder.path("in").c_str(), 4), 0);
  EXPECT_TRUE(fails_with([&] { file.read(0, 2); }, "in': it changed while it was being read"));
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
