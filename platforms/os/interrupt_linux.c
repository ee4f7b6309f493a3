#include "platforms/os/interrupt.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "platforms/cpu/context.h"
#include "platforms/os/os.h"

/* This is weak because before glibc 2.34 it is in libdl, which a program need not link. */
#pragma weak dladdr

bool xtc__interrupt_has_timers(void) {
    return true;
}

/* The timers use raw system calls, since before glibc 2.34 their wrappers are in librt. */
static int interrupt_make_timer(clockid_t clock, int id, int signo, void *cookie, int *timer) {
    struct {
        void *value;
        int signo, notify, thread_id;
        int unused[11];
    } event = {cookie, signo, SIGEV_THREAD_ID, id, {0}};

    _Static_assert(sizeof event == sizeof(struct sigevent), "libcs name the thread differently");
    return syscall(SYS_timer_create, clock, &event, timer) == 0 ? 0 : errno;
}

int xtc__interrupt_timer_make(int signo, void *cookie, int *timer) {
    return interrupt_make_timer(CLOCK_MONOTONIC, xtc__os_thread_id(), signo, cookie, timer);
}

int xtc__interrupt_cpu_timer_make(pthread_t thread, int id, int signo, void *cookie, int *timer) {
    clockid_t clock;
    int errnum = pthread_getcpuclockid(thread, &clock);

    return errnum != 0 ? errnum : interrupt_make_timer(clock, id, signo, cookie, timer);
}

void xtc__interrupt_timer_free(int timer) {
    (void)syscall(SYS_timer_delete, timer);
}

void xtc__interrupt_timer_start(int timer, int64_t first_ns, int64_t period_ns) {
    struct itimerspec setting = {{period_ns / 1000000000, period_ns % 1000000000},
                                 {first_ns / 1000000000, first_ns % 1000000000}};

    (void)syscall(SYS_timer_settime, timer, 0, &setting, NULL);
}

void xtc__interrupt_timer_set(int timer, int64_t period_ns) {
    xtc__interrupt_timer_start(timer, period_ns, period_ns);
}

uint32_t xtc__interrupt_overruns(const siginfo_t *info) {
    return (uint32_t)info->si_overrun;
}

/*
 * Changes the signal mask and returns the old one. It uses the kernel's 64-bit mask and not libc's
 * larger sigset_t, because a signal frame has room for only 64 bits.
 */
static uint64_t interrupt_change_mask(int how, uint64_t mask) {
    uint64_t before = 0;

    (void)syscall(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

uint64_t xtc__interrupt_mask(void) {
    return interrupt_change_mask(SIG_BLOCK, 0);
}

struct xtc__interrupted xtc__interrupt_read(const void *context) {
    const ucontext_t *saved = context;
    struct xtc__interrupted at;

#if defined(__x86_64__)
    at.pc = (uintptr_t)saved->uc_mcontext.gregs[REG_RIP];
    at.sp = (uintptr_t)saved->uc_mcontext.gregs[REG_RSP];
    at.fp = (uintptr_t)saved->uc_mcontext.gregs[REG_RBP];
    at.link = 0;
#else
    at.pc = saved->uc_mcontext.pc;
    at.sp = saved->uc_mcontext.sp;
    at.fp = saved->uc_mcontext.regs[29];
    at.link = saved->uc_mcontext.regs[30];
#endif
    memcpy(&at.mask, &saved->uc_sigmask, sizeof at.mask);
    return at;
}

bool xtc__interrupt_is_on_signal_stack(const void *context) {
    const stack_t *stack = &((const ucontext_t *)context)->uc_stack;

    return (uintptr_t)context - (uintptr_t)stack->ss_sp < stack->ss_size;
}

size_t xtc__interrupt_stack_used(const void *context) {
    const stack_t *stack = &((const ucontext_t *)context)->uc_stack;
    uintptr_t top = xtc__interrupt_is_on_signal_stack(context)
                        ? (uintptr_t)stack->ss_sp + stack->ss_size
                        : xtc__interrupt_read(context).sp;

    return top - (uintptr_t)__builtin_frame_address(0);
}

struct interrupt_contexts {
    void *handler_sp, *own_sp;
};

static void interrupt_disable_signal_stack(void *arg) {
    struct interrupt_contexts *contexts = arg;

    (void)sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    xtc__context_switch(&contexts->own_sp, &contexts->handler_sp);
}

/*
 * A handler with SA_ONSTACK runs on the interrupted stack if the thread has no signal stack, so
 * this disables the signal stack. The kernel allows that only from code that is not running on it.
 * So the call is made from a temporary context on the interrupted stack, below the interrupted
 * frame. Every other signal stays blocked until xtc__interrupt_move_end().
 */
bool xtc__interrupt_move_begin(void *context, int signo, void *cookie,
                               struct xtc__interrupt_move *move) {
    const uintptr_t red_zone_bytes = 128;
    ucontext_t *saved = context;
    struct xtc__interrupted at = xtc__interrupt_read(context);
    uint64_t all_others = ~(UINT64_C(1) << (signo - 1));
    struct interrupt_contexts contexts;
    siginfo_t info = {.si_signo = signo, .si_code = SI_QUEUE};

    info.si_value.sival_ptr = cookie;
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), xtc__os_thread_id(), signo, &info) != 0) {
        return false;
    }
    *move = (struct xtc__interrupt_move){saved->uc_stack, at.mask};
    (void)interrupt_change_mask(SIG_SETMASK, UINT64_MAX);
    contexts.own_sp = xtc__context_make((void *)((at.sp - red_zone_bytes) & ~(uintptr_t)15),
                                        interrupt_disable_signal_stack, &contexts);
    xtc__context_switch(&contexts.handler_sp, &contexts.own_sp);
    /* The kernel installs this signal stack and this mask when the handler returns. */
    saved->uc_stack = (stack_t){.ss_flags = SS_DISABLE};
    memcpy(&saved->uc_sigmask, &all_others, sizeof all_others);
    return true;
}

void xtc__interrupt_move_end(void *context, int signo, const struct xtc__interrupt_move *move) {
    ucontext_t *saved = context;

    (void)sigaltstack(&move->signal_stack, NULL);
    (void)interrupt_change_mask(SIG_SETMASK, move->mask | UINT64_C(1) << (signo - 1));
    saved->uc_stack = move->signal_stack;
    memcpy(&saved->uc_sigmask, &move->mask, sizeof move->mask);
}

void xtc__interrupt_suspend(const void *context) {
    (void)interrupt_change_mask(SIG_SETMASK, xtc__interrupt_read(context).mask);
}

void xtc__interrupt_resume(void *context, int signo) {
    ucontext_t *saved = context;
    uint64_t mask = interrupt_change_mask(SIG_BLOCK, UINT64_C(1) << (signo - 1));

    memcpy(&saved->uc_sigmask, &mask, sizeof mask);
    (void)sigaltstack(NULL, &saved->uc_stack);
}

/* A callback of dl_iterate_phdr(). On entry, `range->start` is the address to search for. */
static int interrupt_find_library(struct dl_phdr_info *module, size_t size, void *arg) {
    struct xtc__code_range *range = arg;

    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        uintptr_t start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        uintptr_t bytes = module->dlpi_phdr[i].p_memsz;

        if (module->dlpi_phdr[i].p_type == PT_LOAD && range->start - start < bytes) {
            if (module->dlpi_name[0] != '\0' &&
                (uintptr_t)interrupt_find_library - start >= bytes) {
                *range = (struct xtc__code_range){start, bytes};
            }
            return 1;
        }
    }
    return 0;
}

struct xtc__code_range xtc__interrupt_library_at(uintptr_t address) {
    struct xtc__code_range range = {address, 0};

    (void)dl_iterate_phdr(interrupt_find_library, &range);
    return range;
}

struct interrupt_search {
    uintptr_t address;
    char *out;
    size_t cap;
};

static int interrupt_name_module(struct dl_phdr_info *module, size_t size, void *arg) {
    const struct interrupt_search *search = arg;
    uintptr_t offset = search->address - module->dlpi_addr;

    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD &&
            offset - module->dlpi_phdr[i].p_vaddr < module->dlpi_phdr[i].p_memsz) {
            bool is_program = module->dlpi_name[0] == '\0' || /* static musl uses this name: */
                              strcmp(module->dlpi_name, "/proc/self/exe") == 0;
            const char *path = is_program ? program_invocation_short_name : module->dlpi_name;
            const char *slash = strrchr(path, '/');

            (void)snprintf(search->out, search->cap, "%.40s+0x%" PRIxPTR,
                           slash != NULL ? slash + 1 : path, offset);
            return 1;
        }
    }
    return 0;
}

bool xtc__interrupt_name_module(uintptr_t address, char *out, size_t cap) {
    struct interrupt_search search = {address, out, cap};

    (void)snprintf(out, cap, "0x%" PRIxPTR, address);
    return dl_iterate_phdr(interrupt_name_module, &search) != 0;
}

void xtc__interrupt_name(uintptr_t address, char *out, size_t cap) {
    Dl_info symbol;

    if (xtc__interrupt_name_module(address, out, cap) && dladdr != NULL &&
        dladdr((void *)address, &symbol) != 0 && symbol.dli_sname != NULL) {
        size_t length = strlen(out);

        (void)snprintf(out + length, cap - length, " (%.60s)", symbol.dli_sname);
    }
}
