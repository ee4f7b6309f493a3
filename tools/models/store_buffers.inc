/*
 * Memory in which a thread's stores reach the others late, but in order, as on x86-64. That is what
 * lets a load overtake an earlier store, which each fence in these models is there to prevent.
 *
 * Define THREADS and WORDS first. A word is an index into `memory`, and `me` is a thread's number.
 */
byte memory[WORDS];

typedef store_buffer {
    chan stores = [2] of { byte, byte };
    byte n_pending[WORDS];
    byte latest[WORDS];
}
store_buffer buffers[THREADS];

/* A thread sees its own stores at once. */
#define LOAD(me, word) (buffers[me].n_pending[word] > 0 -> buffers[me].latest[word] : memory[word])

/* Waits for the thread's stores. A read-modify-write is an atomic block that starts with this. */
#define FENCE(me) empty(buffers[me].stores)

inline store(me, word, value) {
    atomic {
        buffers[me].stores ! word, value;
        buffers[me].latest[word] = value;
        buffers[me].n_pending[word]++
    }
}

/* These come before the model's own processes, so each one's _pid is its thread's number. */
active [THREADS] proctype drain() {
    byte word, value;
end:
    do
    :: atomic {
           buffers[_pid].stores ? word, value;
           memory[word] = value;
           buffers[_pid].n_pending[word]--;
           word = 0;
           value = 0
       }
    od
}
