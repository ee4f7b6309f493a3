#include "tools/xtc/views/findings.h"

#include <string.h>

#include "tools/xtc/views/memory.h"

struct finding *findings_add(struct findings *findings, const char *kind, const char *hint,
                             struct words headline) {
    int n_alike = 0;

    for (size_t i = 0; i < findings->count; i++) {
        n_alike += strcmp(findings->all[i].kind, kind) == 0;
    }
    if (n_alike == FINDINGS_OF_A_KIND) {
        findings->n_left_out++;
        return NULL;
    }
    findings->all = with_room(findings->all, findings->count, sizeof *findings->all);
    findings->all[findings->count] =
        (struct finding){.kind = kind, .headline = headline, .hint = hint, .loop = -1};
    return &findings->all[findings->count++];
}

void finding_blame(struct finding *finding, const struct task *task) {
    if (finding != NULL && task != NULL && finding->n_tasks < FINDING_TASKS) {
        finding->tasks[finding->n_tasks++] = task;
    }
}
