/*
 * Steps that send and receive. They check that no message is lost, duplicated, changed, early or
 * out of its sender's order. A *letter* is the model's record of one message.
 */
#include <string.h>
#include <xtc_inspect.h>

#include "xtc/sim/explore/program.h"

enum { BURST_MAX = 3, LETTERS_MAX = ACTORS_MAX * STEPS_MAX * (BURST_MAX + 1), LETTER_BYTES = 100 };

/* What a receive accepts. Each letter is RED or BLUE, and SIGNALS means DOWN and EXIT messages. */
enum { RED = 1, BLUE = 2, SIGNALS = 4, ANYTHING = RED | BLUE | SIGNALS };

/* Every byte of a message is the index of its letter. */
_Static_assert(LETTERS_MAX <= 256, "an index must fit a byte");

struct letter {
    const struct actor *from; /* NULL for the referee */
    const struct actor *to;
    unsigned colour;
    size_t size;
    int64_t due_ns;            /* the earliest arrival after xtc_send_after(), else 0 */
    bool is_sent;              /* set when the send returns, which may be after the receive */
    bool is_void, is_received; /* a void letter was refused or cancelled */
};

static struct letter letters[LETTERS_MAX];
static int n_letters;
static unsigned wanted[ACTORS_MAX];               /* what each actor's receive accepts */
static const struct actor *addressee[ACTORS_MAX]; /* the target of each actor's xtc_send_wait() */

void mail_reset(void) {
    n_letters = 0;
}

/* ---- Sending ---- */

static struct letter *letter_write(uint64_t *dice, const struct actor *from, const struct actor *to,
                                   uint8_t bytes[LETTER_BYTES]) {
    struct letter *letter = &letters[n_letters];

    REQUIRE(n_letters < LETTERS_MAX, "the model is too small");
    memset(bytes, n_letters++, LETTER_BYTES);
    *letter = (struct letter){.from = from, .to = to};
    letter->colour = one_in(dice, 2) ? RED : BLUE;
    letter->size = 1 + roll(dice, LETTER_BYTES);
    return letter;
}

static bool letter_posted(struct letter *letter, int rc) {
    letter->is_sent = rc == XTC_OK;
    letter->is_void = rc != XTC_OK;
    REQUIRE(letter->is_sent || !letter->is_received, "a message that was refused has arrived");
    REQUIRE(rc != XTC_E_INVAL || letter->to->has_ended, "a live process was taken for ended");
    tally_if(rc == XTC_E_AGAIN, SAW_MAILBOX_FULL);
    tally_if(rc == XTC_E_INVAL, SAW_SEND_TO_ENDED);
    return letter->is_sent;
}

static bool letter_send(struct letter *letter, const uint8_t *bytes) {
    return letter_posted(letter, ALLOW(xtc_send(letter->to->pid, bytes, letter->size),
                                       MAY(XTC_E_AGAIN) | MAY(XTC_E_INVAL)));
}

void step_send(struct actor *self) {
    const struct actor *to = actor_choose(self);
    uint8_t bytes[LETTER_BYTES];

    for (unsigned n = 1 + roll(&self->dice, BURST_MAX); n > 0; n--) {
        (void)letter_send(letter_write(&self->dice, self, to, bytes), bytes);
    }
}

void step_send_wait(struct actor *self) {
    const struct actor *to = addressee[self->index] = actor_choose(self);
    unsigned allowed = MAY(XTC_E_INVAL) | (to == self ? MAY(XTC_E_DEADLK) : 0);
    uint8_t bytes[LETTER_BYTES];

    for (unsigned n = 1 + roll(&self->dice, BURST_MAX); n > 0; n--) {
        struct letter *letter = letter_write(&self->dice, self, to, bytes);
        int rc = xtc_send_wait(to->pid, bytes, letter->size, wait_begin(self, WAIT_SEND));

        if (!letter_posted(letter, wait_end(self, rc, allowed))) {
            return;
        }
    }
}

void mail_send_as_thread(struct actor *self) {
    const struct actor *to = actor_choose(self);
    uint8_t bytes[LETTER_BYTES];
    struct letter *letter = letter_write(&self->dice, self, to, bytes);
    int rc = xtc_send_wait(to->pid, bytes, letter->size, roll_delay(&self->dice));

    (void)letter_posted(letter, ALLOW(rc, MAY(XTC_E_AGAIN) | MAY(XTC_E_INVAL)));
}

void step_send_after(struct actor *self) {
    uint8_t bytes[LETTER_BYTES];
    struct letter *letter = letter_write(&self->dice, self, actor_choose(self), bytes);
    int64_t delay_ns = roll_delay(&self->dice);
    xtc_timer_t *timer = NULL;
    int rc;

    letter->due_ns = xtc_clock_mono() + delay_ns;
    rc = xtc_send_after(letter->to->pid, bytes, letter->size, delay_ns, &timer);
    if (letter_posted(letter, ALLOW(rc, MAY(XTC_E_INVAL))) && one_in(&self->dice, 3)) {
        step_pause(self);
        if (ALLOW(xtc_timer_try_cancel(timer), MAY(XTC_E_AGAIN) | MAY(XTC_E_NOTFOUND)) == XTC_OK) {
            (void)letter_posted(letter, XTC_E_ABORTED);
        }
    }
}

/* ---- Receiving ---- */

static bool letter_awaits(const struct letter *letter, const struct actor *to, unsigned colours) {
    return letter->to == to && letter->is_sent && !letter->is_received &&
           (letter->colour & colours) != 0;
}

/* Checks that the receive has skipped no acceptable letter that `from` sent before `end`. */
static void require_order(const struct actor *self, const struct actor *from,
                          const struct letter *end) {
    for (const struct letter *earlier = letters; earlier < end; earlier++) {
        if (earlier->from == from && earlier->due_ns == 0) {
            REQUIRE(!letter_awaits(earlier, self, wanted[self->index]), "mail is out of order");
            tally_if(letter_awaits(earlier, self, ANYTHING), SAW_MAIL_PASSED_OVER);
        }
    }
}

static void read_letter(const struct actor *self, const uint8_t *bytes, size_t size) {
    struct letter *letter;

    REQUIRE(size != 0 && bytes[0] < n_letters, "a message came that nobody sent");
    letter = &letters[bytes[0]];
    REQUIRE(size == letter->size && memcmp(bytes, bytes + 1, size - 1) == 0, "a message changed");
    REQUIRE(letter->to == self, "a message went astray");
    REQUIRE(!letter->is_received, "a message came twice");
    REQUIRE(!letter->is_void, "a message that was refused or cancelled has arrived");
    REQUIRE((letter->colour & wanted[self->index]) != 0, "a message was taken that did not match");
    REQUIRE(xtc_clock_mono() >= letter->due_ns, "a delayed message came early");
    letter->is_received = true;
    if (letter->due_ns == 0) {
        require_order(self, letter->from, letter);
    } else {
        tally(SAW_DELAYED_MAIL);
    }
}

static int is_wanted(const void *message, size_t size, void *colours) {
    bool is_signal = xtc_down_decode_ex(message, size, &(xtc_down_info_t){0}) == XTC_OK;
    unsigned colour = is_signal ? SIGNALS : letters[*(const uint8_t *)message].colour;

    return (colour & *(unsigned *)colours) != 0;
}

static bool has_letter_now(const struct actor *self, unsigned colours) {
    for (int i = 0; i < n_letters; i++) {
        if (letters[i].due_ns == 0 && letter_awaits(&letters[i], self, colours)) {
            return true;
        }
    }
    return false;
}

/* Receives and checks one message. The caller must have called wait_begin() or wait_begin_for(). */
static int receive(struct actor *self, unsigned colours) {
    bool had_letter = has_letter_now(self, colours);
    int64_t timeout_ns = self->wait_timeout_ns;
    xtc_down_info_t info;
    void *message;
    size_t size;
    int rc;

    wanted[self->index] = colours;
    rc = self->wait == WAIT_RECV
             ? xtc_recv(&message, &size, timeout_ns)
             : xtc_recv_match(is_wanted, &wanted[self->index], &message, &size, timeout_ns);
    if (wait_end(self, rc, 0) != XTC_OK) {
        REQUIRE(rc != XTC_E_AGAIN || !had_letter, "a message was lost");
        return rc;
    }
    if (xtc_down_decode_ex(message, size, &info) == XTC_OK) {
        require_order(self, relations_hear(self, &info), letters + n_letters);
    } else {
        read_letter(self, message, size);
    }
    xtc_free(message);
    return XTC_OK;
}

void step_recv(struct actor *self) {
    (void)wait_begin(self, WAIT_RECV);
    (void)receive(self, ANYTHING);
}

void step_recv_match(struct actor *self) {
    (void)wait_begin(self, WAIT_RECV_MATCH);
    (void)receive(self, one_in(&self->dice, 2) ? RED : BLUE | SIGNALS);
}

void mail_await_signal(struct actor *self) {
    (void)wait_begin(self, WAIT_RECV_MATCH);
    (void)receive(self, SIGNALS);
}

void mail_drain(struct actor *self) {
    do {
        wait_begin_for(self, WAIT_RECV, 0);
    } while (receive(self, ANYTHING) == XTC_OK);
}

static void wake_from_hibernation(void *actor) {
    struct actor *self = actor;

    (void)wait_end(self, XTC_OK, 0);
    wait_begin_for(self, WAIT_RECV, 0);
    REQUIRE(receive(self, ANYTHING) != XTC_E_AGAIN, "a hibernation ended with no mail");
    actor_go_on(self);
}

void step_hibernate(struct actor *self) {
    wanted[self->index] = ANYTHING;
    wait_begin_for(self, WAIT_HIBERNATE, XTC_FOREVER);
    (void)wait_end(self, xtc_proc_hibernate(wake_from_hibernation, self), 0);
}

/* ---- At a standstill ---- */

static bool has_mail(const struct actor *actor, unsigned colours) {
    for (int i = 0; i < n_letters; i++) {
        if (letter_awaits(&letters[i], actor, colours)) {
            return true;
        }
    }
    return (colours & SIGNALS) != 0 && relations_signal_is_due(actor);
}

bool mail_is_due(const struct actor *actor) {
    return has_mail(actor, wanted[actor->index]);
}

bool mail_is_unread(const struct actor *actor) {
    return has_mail(actor, ANYTHING);
}

bool mail_has_room_for(const struct actor *sender) {
    const struct actor *to = addressee[sender->index];
    xtc_proc_info_t info;

    return xtc_proc_info(to->pid, &info) != XTC_OK || info.mbox_len < to->opts.mailbox_cap;
}

bool mail_unblock(struct actor *actor) {
    uint8_t bytes[LETTER_BYTES];
    struct letter *letter;

    if (actor->wait == WAIT_SEND || actor->wait == WAIT_COND || actor->wait == WAIT_READ ||
        wanted[actor->index] == SIGNALS) {
        return false;
    }
    letter = letter_write(&program.dice, NULL, actor, bytes);
    letter->colour = (wanted[actor->index] & RED) != 0 ? RED : BLUE;
    return letter_send(letter, bytes);
}
