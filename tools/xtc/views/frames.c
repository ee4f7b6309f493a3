#include "tools/xtc/views/frames.h"

#include <stdlib.h>
#include <string.h>

#include "tools/xtc/text/escape.h"
#include "tools/xtc/views/memory.h"

/* Whether a function is internal to the library. */
static bool is_internal(const struct place *place) {
    static const char *const modules[] = {"aio",   "app",   "base",   "blocking", "chan",
                                          "group", "io",    "lock",   "mem",      "pool",
                                          "proc",  "sched", "stream", "sup"};

    if (strncmp(place->function, "xtc_", 4) == 0) {
        return place->function[4] == '_';
    }
    for (size_t i = 0; place->file != NULL && i < sizeof modules / sizeof modules[0]; i++) {
        const char *found = strstr(place->file, words_format("xtc/%s/", modules[i]).text);

        if (found != NULL) {
            return true;
        }
    }
    return place->is_among_libxtc ||
           (place->file != NULL && strstr(place->file, "inspect/history/") != NULL);
}

static struct shown gather(struct target *target, const uintptr_t *frames, int n_frames,
                           bool shows_all) {
    struct shown shown = {0};

    for (int i = 0; i < n_frames; i++) {
        const struct place *places;
        size_t count = target_places(target, frames[i], &places);

        for (const struct place *place = places; place < places + count; place++) {
            if (shows_all || !is_internal(place)) {
                shown.places = with_room(shown.places, shown.count, sizeof *shown.places);
                shown.places[shown.count++] = place;
            }
        }
    }
    return shown;
}

struct shown frames_shown(struct target *target, const uintptr_t *frames, int n_frames,
                          bool shows_all) {
    struct shown shown = gather(target, frames, n_frames, shows_all);

    return shown.count != 0 ? shown : gather(target, frames, n_frames, true);
}

struct shown frames_of_chain(struct target *target, const struct xtc__chain *chain) {
    uintptr_t frames[XTC_STACK_FRAMES_MAX];

    for (int i = 0; i < chain->count; i++) {
        frames[i] = (uintptr_t)chain->at[i];
    }
    return frames_shown(target, frames, chain->count, false);
}

int frames_trim(struct target *target, const uintptr_t *frames, int n_frames, uintptr_t *out) {
    int count = 0;

    for (int i = 0; i < n_frames; i++) {
        struct shown shown = gather(target, &frames[i], 1, false);

        out[count] = frames[i];
        count += shown.count != 0;
        free(shown.places);
    }
    /* A stack that was cut at the limit is kept whole, since its length is what shows that. */
    if (count == 0 || n_frames == XTC_STACK_FRAMES_MAX) {
        memcpy(out, frames, (size_t)(n_frames > 0 ? n_frames : 0) * sizeof *frames);
        return n_frames;
    }
    return count;
}

const char *frames_failure_text(int n_frames) {
    return n_frames == XTC_E_NOTFOUND ? "(it has ended)"
                                      : "(no stack: its thread could not be sampled)";
}

void print_line(const char *indent, const char *text) {
    char escaped[ESCAPED_SIZE(sizeof(struct words))];

    printf("%s%s\n", indent, text_escape(escaped, sizeof escaped, text));
}

void frames_print(struct shown shown, int n_frames, const char *indent) {
    for (size_t i = 0; i < shown.count; i++) {
        print_line(indent, words_place(shown.places[i]).text);
    }
    if (n_frames < 0 || n_frames == XTC_STACK_FRAMES_MAX) {
        print_line(indent, n_frames < 0 ? frames_failure_text(n_frames) : "...");
    }
    free(shown.places);
}

void json_place(struct json *json, const struct place *place) {
    json_string(json, "function", place->function);
    json_string(json, "file", place->file);
    if (place->file != NULL) {
        json_int(json, "line", place->line);
    } else {
        json_null(json, "line");
    }
}

void json_frames(struct json *json, struct shown shown) {
    json_begin_array(json, "stack");
    for (size_t i = 0; i < shown.count; i++) {
        json_begin_object(json, NULL);
        json_place(json, shown.places[i]);
        json_end_object(json);
    }
    json_end_array(json);
    free(shown.places);
}
