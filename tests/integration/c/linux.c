/* The runner's machine under QEMU's user mode, for AArch64 and the 32-bit A profile. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "machine.h"

enum { WATCHDOG_SECONDS = 5, HASTY_MICROSECONDS = 100000 };

static sigjmp_buf abandon_task;

static void on_signal(int number) { siglongjmp(abandon_task, number); }

void prepare_machine(void) {
    static char stack[1 << 17];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGVTALRM, 0};
    for (int i = 0; i < AREA_COUNT; i++)
        if (mmap(area(i), AREA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != area(i))
            give_up("cannot map the buffers");
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (const int *number = signals; *number; number++)
        sigaction(*number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
}

int attempt(void (*task)(void)) {
    int signal = sigsetjmp(abandon_task, 1);
    if (signal) return signal;
    wind_watchdog(0);
    task();
    return 0;
}

/* This counts CPU time, so a busy machine does not set it off. */
void wind_watchdog(int is_hasty) {
    struct timeval hasty = {.tv_usec = HASTY_MICROSECONDS}, patient = {.tv_sec = WATCHDOG_SECONDS};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = is_hasty ? hasty : patient}, NULL);
}

void print(const void *bytes, long length) { fwrite(bytes, 1, length, stdout); }

void give_up(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}
