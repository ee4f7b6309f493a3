/* xtc_runtime_info(), which reports the machine's CPUs and the runtime's loops and memory. */
#include <xtc_runtime.h>

#include "platforms/os/cancel.h"
#include "platforms/topology/topology.h"
#include "xtc/base/error.h"
#include "xtc/mem/cache.h"
#include "xtc/sched/registry.h"

int xtc_runtime_info(xtc_runtime_info_t *out) {
    XTC_HOLD_OFF_CANCEL;
    struct xtc__topology topology;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    xtc__note_nondeterminism("the environment, in xtc_runtime_info");
    xtc__topology_read("", &topology);
    *out = (xtc_runtime_info_t){
        .n_cpus_online = topology.n_cpus_online,
        .n_cpus_perf = topology.n_cpus_perf,
        .n_cpus_effic = topology.n_cpus_effic,
        .numa_nodes = topology.numa_nodes,
        .mem_cap_bytes = XTC_LOAD(&xtc__mem_cap_bytes, RELAXED),
        .mem_used_bytes = xtc_mem_used(),
    };
    xtc__registry_lock();
    out->n_loops = xtc__registry.n_loops;
    xtc__registry_unlock();
    return XTC_OK;
}
