/*
 * Messages, and the account of them. Those from one actor to another are numbered, so a gap, a
 * repeat or a change of order shows at once. An actor that ends says so and then empties its
 * mailbox. Only a message that was sent after that may go unread, with the mailbox.
 */
#include <string.h>

#include "tools/endurance/actor.h"

enum { SHORT_BYTES = 48, LONG_BYTES = 6000 };

typedef struct letter {
    uint32_t from;
    uint32_t number;
    uint32_t n_filler;
    unsigned char filler[LONG_BYTES];
} letter_t;

#define LETTER_HEAD offsetof(letter_t, filler)

void step_send(actor_t *self) {
    actor_t *other = any_actor(&self->random);
    ledger_t *ledger = &self->ledgers[other->index];
    xtc_pid_t to = atomic_load(&other->pid);
    letter_t letter;
    size_t size;
    int rc;

    letter.from = self->index;
    letter.number = ledger->n_sent;
    letter.n_filler = draw(&self->random, draw(&self->random, 16) == 0 ? LONG_BYTES : SHORT_BYTES);
    memset(letter.filler, (int)letter.number, letter.n_filler);
    size = LETTER_HEAD + letter.n_filler;
    rc = draw(&self->random, 2) == 0 ? xtc_send(to, &letter, size)
                                     : xtc_send_wait(to, &letter, size, short_time(self));
    if (rc != XTC_E_AGAIN && succeeds_unless(XTC_E_INVAL, rc)) {
        ledger->n_sent += settings.plant == PLANT_LOSS && letter.number == 1 ? 2 : 1;
        if (!atomic_load(&other->is_closing)) {
            ledger->n_owed = ledger->n_sent;
        }
    }
}

static void read_letter(actor_t *self, const letter_t *letter, size_t size) {
    ledger_t *ledger;

    EXPECT(size >= LETTER_HEAD && size == LETTER_HEAD + letter->n_filler);
    EXPECT(letter->from < N_ACTORS);
    ledger = &self->ledgers[letter->from];
    if (letter->number != ledger->n_received) {
        fail("actor %u got message %u from actor %u in place of message %u", self->index,
             letter->number, letter->from, ledger->n_received);
    }
    ledger->n_received++;
    for (uint32_t i = 0; i < letter->n_filler; i++) {
        EXPECT(letter->filler[i] == (unsigned char)letter->number);
    }
}

bool mail_take(actor_t *self, int64_t timeout_ns) {
    int64_t start_ns = xtc_clock_mono();
    xtc_down_info_t down;
    xtc_msg_t message;

    if (!succeeds_unless(XTC_E_AGAIN, xtc_recv_ex(&message, timeout_ns))) {
        EXPECT(xtc_clock_mono() - start_ns >= timeout_ns);
        return false;
    }
    if (message.is_signal) {
        check(xtc_down_decode_ex(message.data, message.size, &down));
        self->n_monitors -= down.ref != 0;
        EXPECT(self->n_monitors >= 0);
    } else {
        read_letter(self, message.data, message.size);
    }
    xtc_free(message.data);
    return true;
}

static int is_from_an_odd_actor(const void *message, size_t size, void *unused) {
    xtc_down_info_t down;

    (void)unused;
    return xtc_down_decode_ex(message, size, &down) != XTC_OK &&
           ((const letter_t *)message)->from % 2 != 0;
}

void step_receive(actor_t *self) {
    int64_t timeout_ns = short_time(self);
    void *letter;
    size_t size;

    if (draw(&self->random, 8) != 0) {
        (void)mail_take(self, timeout_ns);
    } else if (succeeds_unless(XTC_E_AGAIN, xtc_recv_match(is_from_an_odd_actor, NULL, &letter,
                                                           &size, timeout_ns))) {
        read_letter(self, letter, size);
        xtc_free(letter);
    }
}

void mail_take_the_rest(void *actor) {
    actor_t *self = actor;

    atomic_store(&self->is_closing, true);
    while (mail_take(self, 0)) {
    }
}

uint64_t mail_audit(void) {
    uint64_t total = 0;

    for (int from = 0; from < N_ACTORS; from++) {
        for (int to = 0; to < N_ACTORS; to++) {
            const ledger_t *sender = &actors[from].ledgers[to];
            uint32_t n_received = actors[to].ledgers[from].n_received;

            if (n_received < sender->n_owed || n_received > sender->n_sent) {
                fail("actor %d got %u messages from actor %d in place of %u to %u", to, n_received,
                     from, sender->n_owed, sender->n_sent);
            }
            total += n_received;
        }
    }
    return total;
}
