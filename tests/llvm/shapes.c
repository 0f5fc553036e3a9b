/* Loops as people write them. `main` prints what each function gives for counts from 0 to 12. */
int printf(const char *, ...);

#define KERNEL __attribute__((noinline)) unsigned
#define MIX(value) (h = (h ^ h >> 11) * 2654435761u + (unsigned)(value))

struct padded { char tag; long long wide; short tail; };
int data[64];
struct padded records[16];
volatile unsigned device;

KERNEL constant(unsigned h) { for (int i = 0; i < 5; i++) MIX(data[i] + i); return h; }
KERNEL up(unsigned h) { for (int i = 0, n = h; i < n; i++) MIX(data[i]); return h; }
KERNEL down(unsigned h) { for (int i = h; i >= 2; i -= 3) MIX(i); return h; }
KERNEL wraps(unsigned h) { unsigned char z = h; do MIX(z); while (--z); return h; }
KERNEL wide(unsigned h) { for (long long i = (1ll << 32) - h; i <= 1ll << 32; i++) MIX(i >> 3); return h; }
KERNEL touches_device(unsigned h) { for (unsigned n = h; n; n--) { device = h; MIX(device); } return h; }

KERNEL pointers(unsigned h) {
    for (struct padded *p = records, *end = p + h; p != end; p++) MIX(p->tail += h);
    return h;
}

KERNEL triangle(unsigned h) {
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < i; j++) MIX(data[i] * j);
    return h;
}

KERNEL searches(unsigned h) {
    int i, n = h;
    for (i = 0; i < n; i++) {
        MIX(i);
        if (h % 7 == 0) goto found;
        if (h % 11 == 0) return h + i;
        if (h & 16) continue;
        data[i] += h;
    }
    MIX(99);
found:
    for (; i < 14; i++) MIX(data[i]);
    return h;
}

KERNEL switches(unsigned h) {
    for (int i = 0; i < 6; i++)
        switch ((h + i) % 5) {
        case 0: MIX(1);
        case 1: case 4: MIX(i); break;
        case 2: if (h & 64) return h;
        }
    return h;
}

KERNEL duff(unsigned h) {
    int n = h + 1;
    for (int i = 0; i < 3; i++) MIX(data[i]);
    switch (n % 2) {
        do { case 0: MIX(n); case 1: MIX(device); } while ((n -= 2) > 0);
    }
    return h;
}

unsigned (*kernels[])(unsigned) = {
    constant, up, down, wraps, wide, touches_device, pointers, triangle, searches, switches, duff,
};

int main(void) {
    for (int i = 0; i < 64; i++) data[i] = i * i - 40;
    for (unsigned k = 0; k < sizeof kernels / sizeof *kernels; k++)
        for (unsigned n = 0; n <= 12; n++) printf("%u %u %u\n", k, n, kernels[k](n));
    return 0;
}
