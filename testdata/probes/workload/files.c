/* File operations on the ring, on the pool and on the simulator's disk; and the pool's queue. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "testdata/probes/workload/stage.h"

static const char path[] = "conformance.data";

/* Each starts with a file of ten bytes. The codes are as xtc_usdt(3) has them. */
static const struct operation {
    int op, len, result;
} operations[] = {
    {0, 16, 6}, {1, 7, 7}, {2, 0, 0}, {3, 0, 0}, {4, 0, 2}, {5, 0, 3}, {0, 1, -EBADF},
};

static int file, write_only;

static int perform(int op, int fd, uint32_t len) {
    char buf[16] = "";
    struct iovec iov = {buf, 3};

    switch (op) {
    case 0:
        return xtc_aio_pread(fd, buf, len, 4);
    case 1:
        return xtc_aio_pwrite(fd, buf, len, 0);
    case 2:
        return xtc_aio_fsync(fd);
    case 3:
        return xtc_aio_fdatasync(fd);
    case 4:
        return xtc_aio_preadv(fd, &iov, 1, 8);
    default:
        return xtc_aio_pwritev(fd, &iov, 1, 0);
    }
}

static void operate(void *index) {
    const struct operation *operation = &operations[*(size_t *)index];
    int fd = operation->result == -EBADF ? write_only : file;

    KNOW("op", operation->op);
    KNOW("fd", fd);
    KNOW("len", operation->len);
    KNOW("result", operation->result);
    REQUIRE(perform(operation->op, fd, (uint32_t)operation->len) == operation->result);
}

/* Off a loop, these run in place. */
static void open_file(void) {
    OK(xtc_aio_open(path, O_RDWR | O_CREAT | O_TRUNC, 0600, &file));
    REQUIRE(xtc_aio_pwrite(file, "0123456789", 10, 0) == 10);
    OK(xtc_aio_open(path, O_WRONLY, 0, &write_only));
}

static void remove_file(void) {
    OK(xtc_aio_close(file));
    OK(xtc_aio_close(write_only));
    OK(xtc_aio_unlink(path));
}

static void play_operation(const char *route, const char *backend, size_t index) {
    xtc_loop_t *loop = new_loop_on(backend);

    if (loop != NULL) {
        scene("%s %s", route, backend);
        KNOW("loop", -1);
        open_file();
        spawn("caller", loop, operate, &index, NULL);
        finish(loop);
        remove_file();
    }
}

static void start_pool(void *unused) {
    (void)unused;
    OK(xtc_aio_truncate(file, 10));
}

/* The ring hands a sync back if the kernel cannot start a thread for it. Root has no such limit. */
static void sync_at_thread_limit(void *unused) {
    const uid_t nobody = 65534;
    bool is_root = getuid() == 0;
    struct rlimit usual;

    (void)unused;
    REQUIRE(getrlimit(RLIMIT_NPROC, &usual) == 0);
    REQUIRE(!is_root || setresuid(nobody, nobody, 0) == 0);
    REQUIRE(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, usual.rlim_max}) == 0);
    REQUIRE(xtc_aio_fsync(file) == 0);
    REQUIRE(setrlimit(RLIMIT_NPROC, &usual) == 0);
    REQUIRE(!is_root || setresuid(0, 0, 0) == 0);
}

/* It comes before the other scenes, which leave the kernel idle threads. */
static void play_handed_back(void) {
    xtc_loop_t *loop = new_loop_on("uring");

    if (loop != NULL) {
        scene("refused_file truncate");
        KNOW("result", 0);
        open_file();
        spawn("starter", loop, start_pool, NULL, NULL);
        OK(xtc_loop_run(loop));
        scene("handed_back uring");
        KNOW("fd", file);
        spawn("caller", loop, sync_at_thread_limit, NULL, NULL);
        finish(loop);
        remove_file();
    }
}

static void play_simulated_operation(size_t index) {
    xtc_exec_t *exec = NULL;

    scene("native_file simulated");
    KNOW("loop", 1);
    OK(xtc_sim_exec_init(&exec, 2, 1));
    open_file();
    spawn("caller", xtc_exec_loop(exec, 1), operate, &index, NULL);
    OK(xtc_sim_exec_run(exec, 1, 0));
    remove_file();
    OK(xtc_exec_fini(exec));
}

static atomic_int job_has_started, job_may_end;

static int job(void *result) {
    job_has_started = 1;
    await_flag(&job_may_end);
    return *(int *)result;
}

static void call_pool(void *result) {
    OK(xtc_blocking_run(job, result, NULL));
}

/* The pool's one thread is held by the first job while the rest queue. */
static void play_queue(void) {
    int results[] = {41, -42, 43, 44};
    xtc_loop_t *loop = new_loop();
    xtc_pid_t last;

    xtc_blocking_shutdown();
    scene("pool_queue");
    OK(xtc_blocking_pool_size(1));
    spawn("first", loop, call_pool, &results[0], NULL);
    settle(loop);
    await_flag(&job_has_started);
    spawn("second", loop, call_pool, &results[1], NULL);
    spawn("third", loop, call_pool, &results[2], NULL);
    last = spawn("withdrawn", loop, call_pool, &results[3], NULL);
    settle(loop);
    OK(xtc_exit_pid(last, 9));
    settle(loop);
    job_may_end = 1;
    finish(loop);
    xtc_blocking_shutdown();
}

void play_files(void) {
    play_handed_back();
    for (size_t i = 0; i < COUNT(operations); i++) {
        play_operation("native_file", "uring", i);
        play_operation("refused_file", "epoll", i);
        play_operation("refused_file", "poll", i);
        play_simulated_operation(i);
    }
    play_queue();
}
