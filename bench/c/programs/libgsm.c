/* Codes speech and decodes it. */
#include <gsm.h>

#include "common.h"

enum { MOST_FRAMES = 30, SAMPLES = 160 };

static void run(void) {
    static short sound[MOST_FRAMES * SAMPLES];
    int frames = is_training ? 12 : MOST_FRAMES;
    make_sound(sound, frames * SAMPLES, 8000, 1);
    job_start();
    gsm encoder = gsm_create(), decoder = gsm_create();
    for (int i = 0; i < frames; i++) {
        gsm_frame packet;
        gsm_encode(encoder, sound + i * SAMPLES, packet);
        if (gsm_decode(decoder, packet, sound + i * SAMPLES)) exit(1);
    }
    job_end();
    add_to_checksum(sound, sizeof sound);
}
