#include "base/output_file.h"

#ifdef __linux__
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <thread>

#include "base/file.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

// For this thread alone, with the error that Android's security policy gives.
bool forbid_hard_links() {
  std::array<sock_filter, 4> steps{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_linkat},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EACCES},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

TEST(OutputFile, ReplacesAFileWhereHardLinksAreForbidden) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.write("logits", "earlier");
  std::thread([&] {
    if (!forbid_hard_links()) GTEST_SKIP() << "there is no seccomp, as under QEMU";
    EXPECT_NO_THROW({
      OutputFile file(path);
      file.write(std::as_bytes(std::span(std::string_view("later"))));
      EXPECT_EQ(read_file(path, 10), "earlier");
      file.finish();
    });
    EXPECT_EQ(read_file(path, 10), "later");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  }).join();
}

}  // namespace
}  // namespace tovrin::test
#endif
