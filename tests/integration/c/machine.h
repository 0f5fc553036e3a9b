/* What the runner needs from the machine that it runs on: `linux.c` or `board.c`. */
#pragma once

/* Three areas of data and one of notes. An access on either side of one faults. */
enum { AREA_COUNT = 4, AREA_BYTES = 1 << 18 };
#ifdef __aarch64__
#define AREAS ((char *)0x2100000000)
#else
#define AREAS ((char *)0x21080000)
#endif

static inline char *area(int index) { return AREAS + 2L * index * AREA_BYTES; }

void prepare_machine(void);

/* Returns 0 if the task returns, and the number that Linux gives the signal if it faults or runs without end. */
int attempt(void (*task)(void));

/* Gives the task its time anew, for one call of a subject. A hasty watchdog leaves only what a short call could need. */
void wind_watchdog(int is_hasty);

void print(const void *bytes, long length);

__attribute__((noreturn)) void give_up(const char *message);
