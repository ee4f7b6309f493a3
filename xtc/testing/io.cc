#include "xtc/testing/io.h"

#include <dirent.h>
#include <ftw.h>
#include <xtc.h>

#include <cstdio>
#include <cstdlib>

extern "C" bool xtc__uring_refuse_deferred;

namespace xtc_test {

void OnBackend::SetUp() {
    xtc_loop_t *loop = nullptr;
    setenv("XTC_IO_BACKEND", BackendName().c_str(), 1);
    xtc__uring_refuse_deferred = IsOldUring();
    const int result = xtc_loop_init(&loop);
    if (result == XTC_E_NOSYS && IsUring()) {
        GTEST_SKIP() << xtc_last_error();
    }
    ASSERT_EQ(result, XTC_OK) << xtc_last_error();
    EXPECT_EQ(xtc_io_backend_name(loop), BackendName());
    EXPECT_EQ(xtc_loop_fini(loop), XTC_OK);
}

void OnBackend::TearDown() {
    unsetenv("XTC_IO_BACKEND");
    xtc__uring_refuse_deferred = false;
    xtc_blocking_shutdown();
}

int DescriptorCount() {
    DIR *const folder = opendir("/proc/self/fd");
    int count = -3; // ".", ".." and the folder's own
    if (folder == nullptr) {
        ADD_FAILURE() << "cannot list /proc/self/fd";
        return -1;
    }
    while (readdir(folder) != nullptr) {
        count++;
    }
    closedir(folder);
    return count;
}

ScratchDir::ScratchDir() : path_("/tmp/xtc-test-XXXXXX") {
    EXPECT_NE(mkdtemp(path_.data()), nullptr);
}

ScratchDir::~ScratchDir() {
    const auto remove_one = [](const char *path, const struct stat *, int, FTW *) {
        return remove(path);
    };
    EXPECT_EQ(nftw(path_.c_str(), remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

} // namespace xtc_test
