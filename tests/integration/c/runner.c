/* Calls every subject over many counts and placements of its buffers, and prints a record of each call.
 *
 *     runner LEAST_COUNT DISJOINT_ONLY [IS_HASTY SUBJECT...]
 *
 * Subjects that are named are called in that order, and no others. A hasty run soon takes a call for endless.
 * For each subject it prints its name with a zero byte, the number of records in two bytes, and the records.
 *
 * The buffers lie at the same addresses in every program, so two programs' records can be compared even where
 * a result is a pointer.
 */
#include <stdlib.h>
#include <string.h>

#include "machine.h"
#include "subject.h"

enum { POOL_WORDS = 1 << 12, MARGIN_BYTES = 64, MOST_RECORDS = 2048 };

enum placement { AT_END, AT_START, OVER_A, OVER_B };

struct record {
    uint64_t count, placement, distance, signal, memory, outcome[3];
};

static const short counts[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14,  15,  16,  17,  18, 19,
                               20, 23, 24, 25, 31, 32, 33, 40, 47, 64, 65, 70, 97, 128, 131, 255, 256, 257, 300};
/* In elements. Overlapped iterations go wrong within a few trips, and a trip can take 16 elements or more. */
static const short distances[] = {0, 1, -1, 2, -2, 3, -3, 4, -4, 5, 7, -7, 8, -8, 12, 16, -16,
                                  20, 33, -33, 48, 64, 100};
#define LENGTH(array) (long)(sizeof(array) / sizeof *(array))

extern const struct subject __start_subjects[], __stop_subjects[];
void checked_call(void (*function)(void), const uint64_t *arguments, uint64_t *outcome);

static uint64_t pools[3][POOL_WORDS];
static struct record records[MOST_RECORDS];
static long record_count;
static const struct subject *current;
static long least_count, disjoint_only, is_hasty;

static uint64_t scramble(uint64_t value) {
    value = (value + 0x632be59bd9b4e019u) * 0xd1342543de82ef95u;
    return value ^ value >> 31;
}

/* Mostly moderate numbers, so that a sum depends on all its terms. The last eighth also has the values that raise
 * exceptions and those whose payload shows which operand came first. */
static void fill_pools(void) {
    static const uint32_t odd_floats[] = {0x7f800000, 0xff800000, 0x7fc01234, 0xff801234, 0x00000123, 0x80000000};
    for (long i = 0; i < POOL_WORDS; i++) {
        uint64_t random = pools[INTEGERS][i] = scramble(scramble(i));
        float pair[2] = {(int32_t)random * 0x1p-30f, (int32_t)(random >> 32) * 0x1p-30f};
        double single = (int64_t)random * 0x1p-62;
        if (i >= POOL_WORDS * 7 / 8 && random % 8 == 0) memcpy(pair, &odd_floats[random / 8 % LENGTH(odd_floats)], 4);
        memcpy(&pools[FLOATS][i], pair, 8);
        memcpy(&pools[DOUBLES][i], &single, 8);
    }
}

/* The words of a buffer and a margin around it, as far as they are mapped. */
struct window {
    uint64_t *first, *end;
};

static struct window window_on(char *buffer, long bytes) {
    char *start = area((buffer - AREAS) / (2 * AREA_BYTES)), *first = buffer - MARGIN_BYTES;
    char *end = buffer + bytes + MARGIN_BYTES;
    if (first < start) first = start;
    if (end > start + AREA_BYTES) end = start + AREA_BYTES;
    return (struct window){(uint64_t *)((uintptr_t)first & -8), (uint64_t *)((uintptr_t)end & -8)};
}

static void place(char **buffers, const long *bytes, enum placement placement, long distance) {
    for (int i = 0; i < 3; i++) buffers[i] = placement == AT_START ? area(i) : area(i) + AREA_BYTES - bytes[i];
    if (placement == OVER_A || placement == OVER_B) {
        char *input = buffers[placement == OVER_A ? 1 : 2] = area(0) + AREA_BYTES / 2;
        buffers[0] = input + distance;
    }
}

static void call(const struct subject *subject, long n, const long *bytes, enum placement placement, long distance) {
    struct record *record = &records[record_count++];
    *record = (struct record){n, placement, distance};
    char *buffers[3];
    place(buffers, bytes, placement, distance);
    struct window windows[] = {window_on(buffers[0], bytes[0]), window_on(buffers[1], bytes[1]),
                               window_on(buffers[2], bytes[2]), window_on(area(3), NOTES_BYTES)};
    uint64_t seed = scramble(scramble(n * 4 + placement) + distance);
    for (int i = 0; i < 4; i++) {
        uint64_t next = scramble(seed + i);
        for (uint64_t *word = windows[i].first; word < windows[i].end; word++)
            *word = pools[subject->contents][next++ % POOL_WORDS];
    }
    const uint64_t arguments[] = {(uintptr_t)buffers[0], (uintptr_t)buffers[1], (uintptr_t)buffers[2], n, seed,
                                  (uintptr_t)area(3)};
    wind_watchdog(is_hasty);
    checked_call(subject->function, arguments, record->outcome);
    uint64_t memory = 0;
    for (int i = 0; i < 4; i++)
        for (uint64_t *word = windows[i].first; word < windows[i].end; word++) memory = scramble(memory ^ *word);
    record->memory = memory;
}

static void call_with_count(const struct subject *subject, long n) {
    long bytes[3], size = subject->element_bytes;
    subject->lengths(n, bytes);
    for (int i = 0; i < 3; i++) {
        bytes[i] *= size;
        if (bytes[i] < 0 || bytes[i] > AREA_BYTES / 4) give_up("a buffer has a bad length");
    }
    call(subject, n, bytes, AT_END, 0);
    call(subject, n, bytes, AT_START, 0);
    if (disjoint_only) return;
    for (int input = 1; input <= 2; input++) {
        enum placement placement = input == 1 ? OVER_A : OVER_B;
        if (!bytes[0] || !bytes[input]) continue;
        /* Each count takes a third of the distances, so that neighbouring counts cover them all. */
        for (long i = (n + input) % 3; i < LENGTH(distances); i += 3)
            call(subject, n, bytes, placement, distances[i] * size);
        /* The ranges share only their last or their first element. */
        call(subject, n, bytes, placement, bytes[input] - size);
        call(subject, n, bytes, placement, size - bytes[0]);
    }
}

static void call_with_every_count(void) {
    for (long i = 0; i < LENGTH(counts); i++)
        if (counts[i] >= least_count) call_with_count(current, counts[i]);
}

static void run_current(void) {
    record_count = 0;
    int signal = attempt(call_with_every_count);
    if (signal) records[record_count - 1].signal = signal;
    print(current->name, strlen(current->name) + 1);
    print(&(uint16_t){record_count}, 2);
    print(records, record_count * sizeof *records);
}

/* A null name stands for all. */
static void run_named(const char *name) {
    for (current = __start_subjects; current < __stop_subjects; current++)
        if (!name || !strcmp(current->name, name)) run_current();
}

int main(int count, char **arguments) {
    if (count < 3) return 2;
    least_count = atol(arguments[1]), disjoint_only = atol(arguments[2]);
    is_hasty = count > 3 && atol(arguments[3]);
    prepare_machine();
    fill_pools();
    if (count == 3) run_named(NULL);
    for (int i = 4; i < count; i++) run_named(arguments[i]);
    return 0;
}
