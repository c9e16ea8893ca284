/* Stands in for libFuzzer in ordinary builds: tries a target's seeds, and then each file named. */
#include "tests/fuzz/require.h"
#include "tests/fuzz/target.h"

static void try_seed(const ProtobufCMessage *input)
{
    uint8_t *packed = malloc(protobuf_c_message_get_packed_size(input) + 1);
    REQUIRE(packed);
    target_try(packed, protobuf_c_message_pack(input, packed));
    free(packed);
}

int main(int argc, char **argv)
{
    target_seed(try_seed);
    for (int i = 1; i < argc; i++) {
        static uint8_t input[1 << 20];
        fprintf(stderr, "%s\n", argv[i]);
        FILE *file = fopen(argv[i], "rbe");
        REQUIRE(file);
        target_try(input, fread(input, 1, sizeof input, file));
        fclose(file);
    }
    return 0;
}
