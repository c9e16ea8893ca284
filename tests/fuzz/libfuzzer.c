/* libFuzzer's entry points. With --seeds FOLDER, the program writes the target's seeds there. */
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/target.h"

#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t room, unsigned seed);

static void write_seed(const ProtobufCMessage *input)
{
    static unsigned count;
    char name[32];
    snprintf(name, sizeof name, "seed-%u", count++);
    uint8_t *packed = malloc(protobuf_c_message_get_packed_size(input));
    FILE *file = fopen(name, "wbe");
    REQUIRE(packed && file);
    REQUIRE(fwrite(packed, protobuf_c_message_pack(input, packed), 1, file) == 1);
    REQUIRE(fclose(file) == 0);
    free(packed);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    if (*argc != 3 || strcmp((*argv)[1], "--seeds") != 0)
        return 0;
    REQUIRE(chdir((*argv)[2]) == 0);
    target_seed(write_seed);
    exit(EXIT_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_try(data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    const ProtobufCBinaryData input = {size, data};
    return mutate(target_input, input, input, (ProtobufCBinaryData){room, data}, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t room, unsigned seed)
{
    return mutate(target_input, (ProtobufCBinaryData){one_size, (uint8_t *)one},
                  (ProtobufCBinaryData){other_size, (uint8_t *)other},
                  (ProtobufCBinaryData){room, out}, seed);
}
