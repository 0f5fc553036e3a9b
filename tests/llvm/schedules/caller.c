/* Calls each random loop with every count up to past its stages, and prints a hash of all that it did. */
#include <stdint.h>
#include <stdio.h>

struct subject {
    int (*run)(int *, int *, int *, long, int);
    long overlaps;
};
extern const struct subject subjects[];

enum { LONGEST = 9, ROOM = 64 };
static int memory[3 * ROOM];
/* The same for the same accesses in any order. */
static uint64_t touched;

static uint64_t mixed(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

int observed_load(int *at) {
    touched += mixed(1, at - memory);
    return *at;
}

void observed_store(int value, int *at) {
    touched += mixed(mixed(2, at - memory), value);
    *at = value;
}

int main(void) {
    static const int gaps[][2] = {{ROOM, 2 * ROOM}, {0, 0}, {1, ROOM}, {-1, 2}, {ROOM, -2}, {3, 5}, {-4, -7}, {12, -9}};
    for (const struct subject *it = subjects; it->run; it++) {
        for (long n = 0; n <= LONGEST; n++) {
            uint64_t hash = 0;
            for (unsigned gap = 0; gap < (it->overlaps ? sizeof gaps / sizeof *gaps : 1); gap++) {
                int *a = memory + ROOM / 2;
                for (int at = 0; at < 3 * ROOM; at++) memory[at] = (int)mixed(at, n + 1000);
                touched = 0;
                hash = mixed(hash, it->run(a, a + gaps[gap][0], a + gaps[gap][1], n, 12345));
                for (int at = 0; at < 3 * ROOM; at++) hash = mixed(hash, memory[at]);
                hash = mixed(hash, touched);
            }
            printf("%016llx ", (unsigned long long)hash);
        }
        puts("");
    }
}
