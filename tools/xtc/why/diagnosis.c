#include "tools/xtc/why/searches.h"

int diagnose(struct target *target, struct findings *findings) {
    int code = find_outliers(target, findings);

    find_stuck(target, findings);
    find_stalls(target, findings);
    find_backlogs(target, findings);
    find_contention(target, findings);
    find_failures(target, findings);
    find_process_leaks(target, findings);
    find_resource_trouble(target, findings);
    find_cpu_trouble(target, findings);
    findings_rank(findings);
    return code;
}
