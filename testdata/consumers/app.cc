// What each consumer builds as C++: two fibers that each wait while they handle an exception.
#include <xtc.h>

#include <iostream>

static int total;

static void AddWhatIsCaught(void *number) {
    try {
        throw *static_cast<int *>(number);
    } catch (...) {
        xtc_proc_sleep(XTC_MS);
        try {
            throw;
        } catch (int caught) {
            total += caught == *static_cast<int *>(number) ? caught : 0;
        }
    }
}

int main() {
    int numbers[] = {40, 2};
    xtc_loop_t *loop = nullptr;

    if (xtc_loop_init(&loop) || xtc_proc_spawn(loop, AddWhatIsCaught, numbers, nullptr, nullptr) ||
        xtc_proc_spawn(loop, AddWhatIsCaught, numbers + 1, nullptr, nullptr) ||
        xtc_loop_run(loop)) {
        std::cerr << xtc_last_error() << '\n';
        return 1;
    }
    std::cout << "C++ " << total << ' ' << xtc_version_string() << ' ' << xtc_probes_mode() << '\n';
    return xtc_loop_fini(loop);
}
