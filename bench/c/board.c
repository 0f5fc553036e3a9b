/* Starts a program on QEMU's MPS3 AN547 board. Newlib's semihosting start-up code does the rest. */
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

enum { TOP_OF_DTCM = 0x20080000, TOP_OF_SRAM = 0x21400000, CRASHED = 3 };

void _start(void);

static void reset(void) {
    volatile uint32_t *coprocessor_access = (volatile uint32_t *)0xe000ed88;
    /* Coprocessors 10 and 11 are floating point and Helium. */
    *coprocessor_access |= 3u << 2 * 10 | 3u << 2 * 11;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    _start();
}

/* The heap is the rest of the SRAM. Newlib's own ends at the stack, which lies below the program, so it would be empty. */
void *_sbrk(ptrdiff_t bytes) {
    extern char end[];
    static char *top = end;
    if (bytes > (char *)TOP_OF_SRAM - top) {
        errno = ENOMEM;
        return (void *)-1;
    }
    top += bytes;
    return top - bytes;
}

static void crash(void) { _exit(CRASHED); }

/* Every fault that is not enabled becomes a hard fault. */
__attribute__((section(".vectors"), used)) const struct {
    uintptr_t stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {TOP_OF_DTCM, reset, crash, crash};
