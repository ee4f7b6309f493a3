#include "xtc/testing/sim.h"

#include <utility>

#include "xtc/testing/checks.h"

namespace xtc_test {

Simulation::Simulation(int n_loops, uint64_t seed) : seed_(seed) {
    EXPECT_OK(xtc_sim_exec_init(&exec_, n_loops, seed));
}

void Simulation::Run() {
    EXPECT_OK(TryRun()) << "with seed " << seed_;
}

int Simulation::TryRun(long max_steps) {
    return xtc_sim_exec_run(exec_, seed_, max_steps);
}

void Simulation::Finish() {
    if (exec_ != nullptr) {
        EXPECT_OK(xtc_exec_fini(std::exchange(exec_, nullptr)));
    }
}

uint64_t Simulate(uint64_t seed, const Body &body, int n_loops) {
    bool returned = false;
    Simulation sim(n_loops, seed);
    xtc_loop_t *loop = sim.loop(0);
    Spawn(loop, [&] {
        AtExit([loop] { EXPECT_OK(xtc_loop_stop(loop)); });
        body();
        returned = true;
    });
    sim.Run();
    EXPECT_TRUE(returned) << "the test's process did not reach its end with seed " << seed;
    return sim.Hash();
}

} // namespace xtc_test
