/* The runner's machine for the M profile: QEMU's MPS3 AN547 board, whose Cortex-M55 runs the older cores' code too.
 *
 * The MPU maps the code, the runner's data and the areas, and nothing else. Arguments and output go by semihosting.
 */
#include <setjmp.h>
#include <stdint.h>
#include <string.h>

#include "machine.h"

#define SYSTEM(offset) (*(volatile uint32_t *)(0xe000e000 + (offset)))
#define SYST_CSR SYSTEM(0x010)
#define SYST_RVR SYSTEM(0x014)
#define SYST_CVR SYSTEM(0x018)
#define CFSR SYSTEM(0xd28)
#define CPACR SYSTEM(0xd88)
#define MPU_CTRL SYSTEM(0xd94)
#define MPU_RNR SYSTEM(0xd98)
#define MPU_RBAR SYSTEM(0xd9c)
#define MPU_RLAR SYSTEM(0xda0)
#define MPU_MAIR0 SYSTEM(0xdc0)
#define FPCCR SYSTEM(0xf34)

enum { CODE = 0, DATA = 0x20000000, MEMORY_BYTES = 1 << 19, STACK_TOP = DATA + MEMORY_BYTES };
enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_GET_CMDLINE = 0x15, SYS_EXIT_EXTENDED = 0x20 };
enum { OUTPUT = 4, ERRORS = 8, APPLICATION_EXIT = 0x20026 };
enum { ILLEGAL = 4, UNALIGNED = 7, STRAY = 11, ENDLESS = 26, SYSTICK_EXCEPTION = 15 };
/* About four million instructions, and the most that the timer counts. */
enum { HASTY_TICKS = 1 << 17, PATIENT_TICKS = 0xffffff };

int main(int count, char **arguments);

static jmp_buf abandon_task;
static long output, is_attempting;

static long semihost(long operation, long first, long second, long third) {
    long block[] = {first, second, third};
    register long r0 __asm__("r0") = operation, *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static long open_console(long mode) { return semihost(SYS_OPEN, (long)":tt", mode, 3); }

static _Noreturn void leave(long status) {
    for (;;) semihost(SYS_EXIT_EXTENDED, APPLICATION_EXIT, status, 0);
}

void print(const void *bytes, long length) {
    for (long left; length; bytes += length - left, length = left)
        left = semihost(SYS_WRITE, output, (long)bytes, length);
}

void give_up(const char *message) {
    output = open_console(ERRORS);
    print(message, strlen(message));
    leave(1);
}

static void map(uint32_t start, uint32_t bytes) {
    static uint32_t region;
    MPU_RNR = region++;
    MPU_RBAR = start;
    MPU_RLAR = (start + bytes - 32) | 1;
}

void prepare_machine(void) {
    /* Normal memory, where an unaligned access is allowed. */
    MPU_MAIR0 = 0x44;
    map(CODE, MEMORY_BYTES);
    map(DATA, MEMORY_BYTES);
    for (int i = 0; i < AREA_COUNT; i++) map((uint32_t)area(i), AREA_BYTES);
    MPU_CTRL = 1;
    __asm__ volatile("dsb; isb" ::: "memory");
}

int attempt(void (*task)(void)) {
    int signal = setjmp(abandon_task);
    is_attempting = !signal;
    if (is_attempting) {
        /* QEMU's clock counts instructions here, so a busy machine does not set this off. */
        wind_watchdog(0);
        SYST_CSR = 7;
        task();
    }
    SYST_CSR = is_attempting = 0;
    return signal;
}

void wind_watchdog(int is_hasty) { SYST_RVR = is_hasty ? HASTY_TICKS : PATIENT_TICKS, SYST_CVR = 0; }

__attribute__((used)) static void abandon(long exception) {
    uint32_t faults = CFSR;
    CFSR = faults;
    if (!is_attempting) give_up("the runner itself faulted");
    if (exception == SYSTICK_EXCEPTION) longjmp(abandon_task, ENDLESS);
    longjmp(abandon_task, faults >> 24 & 1 ? UNALIGNED : faults >> 16 ? ILLEGAL : STRAY);
}

/* Returns from the exception into `abandon`, through a frame on a stack of its own: the subject's may be lost.
 * It also ends the tail predication and the VPT block that the subject may have been in. */
__attribute__((naked)) static void on_exception(void) {
    __asm__("ldr r0, =emergency_stack + 256 - 32; mov sp, r0\n"
            "mov r1, #4 << 16; vmsr fpscr, r1; mov r1, #0; vmsr vpr, r1\n"
            "mrs r1, ipsr; str r1, [r0]\n"
            "ldr r1, =abandon; bic r1, r1, #1; mov r2, #1 << 24; strd r1, r2, [r0, #24]\n"
            "mvn lr, #6; bx lr\n"
            ".ltorg; .comm emergency_stack, 256, 8");
}

void on_reset(void) {
    static char line[4096], *arguments[256];
    int count = 0;
    CPACR = 0xf << 20;
    /* An exception then stacks no floating-point state, which `on_exception` would have to discard. */
    FPCCR = 0;
    __asm__ volatile("dsb; isb" ::: "memory");
    output = open_console(OUTPUT);
    semihost(SYS_GET_CMDLINE, (long)line, sizeof line, 0);
    for (char *rest = line, *word; (word = strsep(&rest, " "));) arguments[count++] = word;
    leave(main(count, arguments));
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))STACK_TOP, on_reset, [2 ... SYSTICK_EXCEPTION] = on_exception};
