// Loops for the hardware counter. Each is called with every count in `counts`, and `main` prints what it did.

typedef unsigned char u8;
typedef unsigned u32;
typedef unsigned long long u64;

int printf(const char *, ...);

#define SUBJECT(name) __attribute__((noinline)) u32 name(u32 *p, u32 n)
#define WORDS 1024
// `main` puts it at index 600, so a search ends there whatever its count.
#define SENTINEL 0xdeadbeef

static u32 calls;
__attribute__((noinline, optnone)) static u32 callee(u32 x) { return x + calls++; }

SUBJECT(up) { for (u32 i = 0; i < n; i++) p[i] += i; return 0; }
SUBJECT(down) { while (n--) *p++ ^= 5; return 0; }
SUBJECT(signed_from) { for (int i = -3; i < (int)n - 9; i++) p[i + 3] += i; return 0; }
SUBJECT(inclusive) { for (int i = 0; i <= (int)n; i++) p[i] *= 3; return 0; }
SUBJECT(by_three) { for (int i = 0; i < (int)n; i += 3) p[i] += 7; return 0; }
SUBJECT(down_by_four) { for (int i = n; i > 0; i -= 4) p[i] += 7; return 0; }
SUBJECT(pointers) { for (u32 *end = p + n; p != end; p++) *p += 2; return 0; }
__attribute__((noinline)) u32 pointers_apart(u8 *p, u8 *end) { u32 x = 1; while (p != end) x = x * 33 + *p++; return x; }
SUBJECT(bytes) { return pointers_apart((u8 *)p, (u8 *)p + n); }
SUBJECT(at_least_once) { u32 i = 5; do p[i] += 1; while (++i < n); return i; }
SUBJECT(byte_wraps) { u8 z = n; u32 x = 1; do x = x * 33 + 1; while (--z); return x; }
SUBJECT(byte_up) { u32 x = 1; for (u8 z = 250; z != (u8)n; z++) x = x * 33 + z; return x; }
SUBJECT(constant) { for (u32 i = 0; i < 255; i++) n = n * 33 + i; return n; }
SUBJECT(constant_256) { for (u32 i = 0; i < 256; i++) n = n * 33 + i; return n; }
SUBJECT(masked) { u32 x = 1; for (u32 i = 0; i < (n & 63); i++) x = x * 33 + i; return x; }
SUBJECT(wide) { u32 x = 1; for (u64 i = 0; i < (u64)n * 3; i++) x = x * 33 + i; return x; }
SUBJECT(wide_guarded) { u32 x = 1; u64 m = (u64)n * n; if (m < 200) while (m--) x = x * 33 + 1; return x; }
SUBJECT(search) { for (u32 i = 0; i < n; i++) if (p[i] == SENTINEL) return i; return -1; }
SUBJECT(diamond) { for (u32 i = 0; i < n; i++) if (p[i] & 4) p[i + 1] = i; return 0; }
SUBJECT(calling) { for (u32 i = 0; i < n; i++) p[i] = callee(i); return 0; }
SUBJECT(nest) {
    for (u32 i = 0; i < (n & 7); i++)
        for (u32 j = 0; j < n; j++) p[j] = p[j] * 3 + i;
    return 0;
}
SUBJECT(triangle) {
    for (int i = 0; i < (int)n; i++)
        for (int j = i; j < (int)n; j++) p[j] = p[j] * 3 + i;
    return 0;
}

// Leaves the loop within 1,024 trips. The store keeps this exit apart from the counted one.
#define STIR(x) if ((x = (x * 5 + 1) & 1023) == 0) break; p[x]++

// With `n` zero, these count 2^32 trips and leave early.
SUBJECT(search_from_zero) { u32 *q = p; do { if (*q == SENTINEL) break; ++*q++; } while (--n); return q - p; }
SUBJECT(spin_from_zero) { u32 x = 1; do { STIR(x); } while (--n); return x; }
// With `n` odd, this steps over its bound.
SUBJECT(misses) { u32 x = 1; do { STIR(x); } while (n -= 2); return x; }
// With `n` at 255, this wraps and never passes its bound.
SUBJECT(never_passes) { u32 x = 1; for (u8 z = 0; z <= (u8)n; z++) { STIR(x); } return x; }
SUBJECT(unknown_step) { u32 x = 1; for (u32 i = 0; i < n; i += p[0] % 4 + 1) x = x * 33 + i; return x; }

#define ROW(name) {#name, name}
static const struct { const char *name; u32 (*run)(u32 *, u32); } subjects[] = {
    ROW(up), ROW(down), ROW(signed_from), ROW(inclusive), ROW(by_three), ROW(down_by_four), ROW(pointers),
    ROW(at_least_once), ROW(byte_wraps), ROW(byte_up), ROW(constant), ROW(constant_256), ROW(masked),
    ROW(wide), ROW(wide_guarded), ROW(search), ROW(diamond), ROW(calling), ROW(nest), ROW(triangle),
    ROW(bytes), ROW(search_from_zero), ROW(spin_from_zero), ROW(misses), ROW(never_passes), ROW(unknown_step),
};
static const u32 counts[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 14, 15, 63, 64, 85, 86, 249, 250, 254, 255, 256, 257, 700};
static u32 words[WORDS];

__attribute__((noinline, optnone)) int main(void) {
    for (u32 s = 0; s < sizeof subjects / sizeof *subjects; s++) {
        for (u32 c = 0; c < sizeof counts / sizeof *counts; c++) {
            for (u32 i = 0; i < WORDS; i++) words[i] = i == 600 ? SENTINEL : i * 2654435761u;
            u32 result = subjects[s].run(words, counts[c]), sum = 0;
            for (u32 i = 0; i < WORDS; i++) sum = sum * 31 + words[i];
            printf("%s(%u): %x %x\n", subjects[s].name, counts[c], result, sum);
        }
    }
    return 0;
}
