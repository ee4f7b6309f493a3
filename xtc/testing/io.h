// Running one test on every I/O backend, and the descriptors and files that such tests need.
#ifndef XTC_TESTING_IO_H
#define XTC_TESTING_IO_H

#include <gtest/gtest.h>

#include <string>

// Runs the TEST_Ps of `suite`, which derives from OnBackend, once for each backend.
// "old_uring" is io_uring as it works before Linux 6.1.
#define ON_EVERY_BACKEND(suite)                                                                    \
    INSTANTIATE_TEST_SUITE_P(Backends, suite,                                                      \
                             ::testing::Values("uring", "old_uring", "epoll", "poll"),             \
                             [](const auto &backend) { return backend.param; })

namespace xtc_test {

// Forces its backend on the loops that the test makes. It skips the test if io_uring is not built
// in or the system refuses it.
class OnBackend : public testing::TestWithParam<std::string> {
  protected:
    void SetUp() override;
    void TearDown() override;

    static bool IsOldUring() { return GetParam() == "old_uring"; }
    static bool IsUring() { return GetParam() == "uring" || IsOldUring(); }
    static std::string BackendName() { return IsUring() ? "uring" : GetParam(); }
};

// How many descriptors the program has open.
int DescriptorCount();

// A new folder, removed with all that it holds. Its path is short enough for a socket's.
class ScratchDir {
  public:
    ScratchDir();
    ~ScratchDir();
    ScratchDir(const ScratchDir &) = delete;
    ScratchDir &operator=(const ScratchDir &) = delete;

    const std::string &path() const { return path_; }
    std::string operator/(const std::string &name) const { return path_ + "/" + name; }

  private:
    std::string path_;
};

} // namespace xtc_test

#endif
