/* Packs a text and unpacks it. */
#include <zlib.h>

#include "common.h"

enum { MOST_BYTES = 40000 };

static void run(void) {
    static unsigned char text[MOST_BYTES + 16], packed[2 * MOST_BYTES];
    uLongf bytes = is_training ? 15000 : MOST_BYTES, size = sizeof packed;
    make_text((char *)text, bytes);
    job_start();
    if (compress(packed, &size, text, bytes) || uncompress(text, &bytes, packed, size)) exit(1);
    checksum = crc32(0, text, bytes);
    job_end();
    add_to_checksum(packed, size);
}
