#include "inspect/tail/tracks.h"

#include <string.h>

#include "inspect/prof/capture.h"
#include "platforms/os/pages.h"
#include "xtc/base/text.h"
#include "xtc/proc/proc.h"

struct xtc__track *xtc__tracks_find(struct xtc__tracks *tracks, uint64_t task) {
    size_t place = (size_t)(task * UINT64_C(0x9e3779b97f4a7c15) >> 32) & tracks->mask;

    while (tracks->table[place] != 0 && tracks->all[tracks->table[place] - 1].task != task) {
        place = (place + 1) & tracks->mask;
    }
    if (tracks->table[place] == 0) {
        tracks->all[tracks->count].task = task;
        tracks->table[place] = ++tracks->count;
    }
    return &tracks->all[tracks->table[place] - 1];
}

/* Names a track after its live task. If the task has ended, the name stays empty. */
static void tracks_name_live(struct xtc__track *track, bool is_crash) {
    struct xtc__proc *proc = xtc__proc_find(track->task);
    uint64_t state = proc != NULL ? XTC_PEEK(&proc->task.state) : 0;
    const char *name = (state & XTC__STATE_FIBER) != 0 ? "fiber" : "task";
    struct xtc__capture capture;

    if (proc == NULL || !xtc__state_is_of(state, track->task)) {
        return;
    }
    if (is_crash) {
        xtc__capture_task(&capture, &proc->task);
        name = capture.name;
    } else if (xtc__proc_lock_live(proc, track->task, &state)) {
        name = xtc__proc_name(proc);
        (void)xtc__text_escape(track->name, sizeof track->name, name[0] != '\0' ? name : "process");
        xtc__proc_unlock(proc, state);
        return;
    }
    (void)xtc__text_escape(track->name, sizeof track->name, name);
}

static void tracks_name_ended(struct xtc__track *track, const struct xtc__event *exit_event) {
    const uint64_t words[] = {exit_event->other, exit_event->message, exit_event->n_accepted};
    char name[XTC__EVENT_NAME_BYTES + 1] = "";

    memcpy(name, words, sizeof words);
    (void)xtc__text_escape(track->name, sizeof track->name, name[0] != '\0' ? name : "process");
}

struct xtc__tracks *xtc__tracks_make(const struct xtc__copy *copy, bool is_crash) {
    struct xtc__tracks *tracks;
    size_t n_places = 2, bytes;

    while (n_places < 2 * (size_t)copy->count) {
        n_places *= 2;
    }
    bytes = sizeof *tracks + copy->count * sizeof tracks->all[0] + n_places * sizeof *tracks->table;
    if ((tracks = xtc__pages_map(bytes)) == NULL) {
        return NULL;
    }
    tracks->bytes = bytes;
    tracks->mask = n_places - 1;
    tracks->table = (uint32_t *)(void *)(tracks->all + copy->count);
    for (uint32_t i = 0; i < copy->count; i++) {
        const struct xtc__event *event = &copy->events[copy->by_time[i]].event;
        struct xtc__track *track = event->task != 0 ? xtc__tracks_find(tracks, event->task) : NULL;

        if (track != NULL && xtc__event_kind(event) == XTC_TAIL_EXIT) {
            tracks_name_ended(track, event);
        }
    }
    for (struct xtc__track *track = tracks->all; track < tracks->all + tracks->count; track++) {
        if (track->name[0] == '\0') {
            tracks_name_live(track, is_crash);
        }
        if (track->name[0] == '\0') {
            xtc__text_add(track->name, sizeof track->name, "task");
        }
    }
    return tracks;
}

void xtc__tracks_free(struct xtc__tracks *tracks) {
    xtc__pages_unmap(tracks, tracks->bytes);
}
