// Simulations that clean up after themselves.
#ifndef XTC_TESTING_SIM_H
#define XTC_TESTING_SIM_H

#include "xtc/testing/runtime.h"

namespace xtc_test {

// The thread that makes one is inside it until it is finished.
class Simulation {
  public:
    Simulation(int n_loops, uint64_t seed);
    ~Simulation() { Finish(); }
    Simulation(const Simulation &) = delete;
    Simulation &operator=(const Simulation &) = delete;

    operator xtc_exec_t *() const { return exec_; }
    xtc_loop_t *loop(int index) const { return xtc_exec_loop(exec_, index); }

    void Run();
    int TryRun(long max_steps = 0);
    uint64_t Hash() const { return xtc_sim_state_hash(exec_); }
    void Finish();

  private:
    xtc_exec_t *exec_ = nullptr;
    uint64_t seed_;
};

// Runs `body` as a process on loop 0 of a new simulation, which is finished as soon as `body` is.
// It is a failure if the process ends any other way. Returns the state hash.
uint64_t Simulate(uint64_t seed, const Body &body, int n_loops = 2);

} // namespace xtc_test

#endif
