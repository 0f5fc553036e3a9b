/* Packs a text quickly and thoroughly, each in a frame with a checksum, and unpacks it. */
#include <lz4frame.h>

#include "common.h"

enum { MOST_BYTES = 40000 };

static void run(void) {
    static char text[MOST_BYTES + 16], packed[2 * MOST_BYTES];
    size_t bytes = is_training ? 15000 : MOST_BYTES;
    make_text(text, bytes);
    job_start();
    for (int level = 0; level <= 6; level += 6) {
        LZ4F_preferences_t preferences = {.compressionLevel = level, .frameInfo.contentChecksumFlag = 1};
        LZ4F_dctx *decoder;
        size_t size = LZ4F_compressFrame(packed, sizeof packed, text, bytes, &preferences);
        LZ4F_createDecompressionContext(&decoder, LZ4F_VERSION);
        if (LZ4F_isError(size) || LZ4F_decompress(decoder, text, &bytes, packed, &size, NULL)) exit(1);
    }
    job_end();
    add_to_checksum(packed, sizeof packed);
    add_to_checksum(text, bytes);
}
