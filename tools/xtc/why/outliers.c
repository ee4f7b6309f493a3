/*
 * Finds requests that are far slower than their kind, again and again, because of one wait. Nothing
 * else shows those if the wait is for something outside the program, such as a database.
 */
#include <inttypes.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/views/spans.h"
#include "tools/xtc/why/searches.h"

/* An outlier takes this long, and this many times the median of at least so many spans. */
#define OUTLIER_NS (100 * XTC_MS)
enum { OUTLIER_RATIO = 20, SPANS_MIN = 100, OUTLIERS_MIN = 2, SPANS_READ = 30 };

static bool is_outlier(const struct span_name *name, const struct span *span) {
    int64_t duration_ns = span->record.duration_ns;

    return duration_ns >= OUTLIER_NS && duration_ns / OUTLIER_RATIO >= name->summary.median_ns &&
           span->n_parts != 0 && span->parts->kind == XTC__PART_WAIT &&
           2 * span->parts->ns >= duration_ns;
}

static void judge_name(struct target *target, const struct span_name *name,
                       struct findings *findings) {
    const struct span *slowest = NULL;
    struct finding *finding;
    size_t count = 0;

    for (size_t i = 0; i < name->n_spans; i++) {
        const struct span *span = &name->spans[i];

        if (is_outlier(name, span)) {
            slowest = slowest != NULL ? slowest : span;
            count += span->parts->who.entry == slowest->parts->who.entry &&
                     span->parts->waits_for == slowest->parts->waits_for;
        }
    }
    if (slowest == NULL || count < OUTLIERS_MIN || name->summary.n_recent < SPANS_MIN) {
        return;
    }
    finding =
        findings_add(findings, FOUND_SLOW_SPANS,
                     "`xtc slow` lists them. Make that wait shorter, or put it under a deadline.",
                     words_format("Slow requests: at least %zu of the %" PRIu64
                                  " spans named %s in the last %s took up to %s, "
                                  "beside a median of %s. Most of that was one wait: %s.",
                                  count, name->summary.n_recent, name->summary.name,
                                  human_ns(name->summary.recent_for_ns).text,
                                  human_ns(slowest->record.duration_ns).text,
                                  human_ns(name->summary.median_ns).text,
                                  span_part_words(target, slowest->parts).text));
    finding->size = (double)slowest->record.duration_ns;
    finding_blame_past(finding, &slowest->parts->who, words_format("waited here"),
                       &slowest->parts->stack);
}

int find_outliers(struct target *target, struct findings *findings) {
    struct spans spans = {.filter = "", .most = SPANS_READ};
    int code = client_has_history(target->client) ? spans_read(target->client, &spans) : EXIT_OK;

    for (size_t i = 0; i < spans.n_names; i++) {
        judge_name(target, &spans.names[i], findings);
    }
    spans_free(&spans);
    return code;
}
