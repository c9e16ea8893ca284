/* Sixteen cameras, a process each, send 30 frames a second to one classifier:
 *
 *     cc cameras.c -lckclient -o cameras && ./cameras resnet50.onnx [SECONDS]
 *
 * The model takes f32 [batch, 3, 224, 224], normalised as for ImageNet, and gives [batch, classes].
 * Frames go to the GPU as they were captured, and are resized and normalised there. One that has
 * not started when the next is due is dropped. Replace capture() to use real cameras. */
#include <ckclient.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CAMERAS = 16, FRAMES_PER_SECOND = 30, SIDE = 224 };
enum { WIDTH = 640, HEIGHT = 480, PITCH = 2048 }; /* a row's bytes: RGB pixels, then padding */
enum { FRAME, SCORES, TENSORS };

static const int64_t second_us = 1000000, period_us = second_us / FRAMES_PER_SECOND;

static ck_client *ck;
static ck_error error;

static void must(ck_status status)
{
    if (status != CK_OK)
        errx(1, "%s", error.message);
}

/* ---- The program ---- */

static ck_value resize(ck_builder *builder, ck_value frames)
{
    ck_op op = ck_op_of(CK_OP_PERMUTE);
    op.with.permute = (ck_permute_attributes){{0, 3, 1, 2}};
    const ck_value planes = ck_builder_op(builder, &op, &frames, 1);

    op = ck_op_of(CK_OP_RESIZE);
    op.type = CK_F32;
    op.with.resize.mode = CK_RESIZE_LINEAR;
    op.with.resize.size[0] = op.with.resize.size[1] = SIDE;
    return ck_builder_op(builder, &op, &planes, 1);
}

static ck_value for_each_channel(ck_builder *builder, const float values[3])
{
    ck_tensor tensor;
    must(ck_tensor_create_constant(ck, values, CK_F32, 3, (int64_t[]){3, 1, 1}, &tensor, &error));
    return ck_builder_constant(builder, &tensor);
}

static ck_value normalise(ck_builder *builder, ck_value images)
{
    static const float mean[3] = {0.485f * 255, 0.456f * 255, 0.406f * 255};
    static const float deviation[3] = {0.229f * 255, 0.224f * 255, 0.225f * 255};
    const ck_op subtract = ck_op_map(CK_FN_SUBTRACT), divide = ck_op_map(CK_FN_DIVIDE);
    images =
        ck_builder_op(builder, &subtract, (ck_value[]){images, for_each_channel(builder, mean)}, 2);
    return ck_builder_op(builder, &divide,
                         (ck_value[]){images, for_each_channel(builder, deviation)}, 2);
}

static ck_program build(const char *path)
{
    ck_info *info;
    must(ck_info_get(ck, &info, &error));
    ck_onnx_options options = ck_onnx_defaults();
    if (strcmp(info->devices[0]->backend, "cpu") != 0)
        options.float_type = CK_F16;
    ck_info_free(info);
    ck_program classifier, whole;
    must(ck_program_load_onnx(ck, path, &options, &classifier, NULL, &error));

    ck_builder *builder = ck_builder_create();
    const int64_t shape[] = {1, HEIGHT, WIDTH, 3};
    const ck_value frame = ck_builder_input(builder, "frame", CK_U8, 4, shape);
    ck_value values[TENSORS] = {normalise(builder, resize(builder, frame))};
    must(ck_builder_call(builder, ck, classifier, values, TENSORS, &error));
    ck_builder_output(builder, "scores", values[SCORES]);
    must(ck_program_create(ck, builder, &whole, &error));
    ck_builder_free(builder);
    must(ck_program_free(ck, classifier, &error));
    return whole;
}

/* ---- A camera's process ---- */

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * second_us + now.tv_nsec / 1000;
}

static void sleep_until(int64_t us)
{
    const struct timespec time = {us / second_us, us % second_us * 1000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* The cameras see red, green and blue by turns. */
static void capture(uint8_t *pixels, int camera)
{
    for (size_t at = 0; at < (size_t)WIDTH * 3; at++)
        pixels[at] = at % 3 == (size_t)camera % 3 ? 200 : 50;
    for (size_t row = 1; row < HEIGHT; row++)
        memcpy(pixels + row * PITCH, pixels, (size_t)WIDTH * 3);
}

static void allocate(ck_program program, ck_tensor tensors[TENSORS])
{
    ck_tensor *frame = &tensors[FRAME], *scores = &tensors[SCORES];
    *frame = (ck_tensor){.type = CK_U8,
                         .rank = 4,
                         .shape = {1, HEIGHT, WIDTH, 3},
                         .strides = {(int64_t)HEIGHT * PITCH, PITCH, 3, 1}};
    must(ck_buffer_create(ck, CK_SHARED, (uint64_t)HEIGHT * PITCH, &frame->buffer, &error));
    must(ck_program_outputs(ck, program, tensors, TENSORS, &error));
    if (scores->type != CK_F32 || scores->rank != 2 || scores->shape[0] != 1 || !scores->shape[1])
        errx(1, "the model must give f32 scores of the shape [batch, classes]");
    const ck_tensor like = *scores;
    must(ck_tensor_create(ck, CK_SHARED, like.type, like.rank, like.shape, scores, &error));
}

static int best_class(const ck_tensor *scores)
{
    const float *each = ck_tensor_data(ck, scores);
    int best = 0;
    for (int i = 1; i < scores->shape[1]; i++)
        best = each[i] > each[best] ? i : best;
    return best;
}

static bool classify_by(int64_t deadline, ck_program program, const ck_tensor *tensors)
{
    const int64_t left_us = deadline - now_us();
    if (left_us <= 0)
        return false;
    ck_policy policy = ck_policy_defaults();
    policy.deadline_us = (uint64_t)left_us;
    ck_ticket ticket;
    must(ck_submit_with(ck, &policy, program, tensors, TENSORS, &ticket, &error));
    const ck_status status = ck_wait(ck, ticket, CK_FOREVER, &error);
    if (status != CK_ERR_DEADLINE)
        must(status);
    return status == CK_OK;
}

static void be_camera(ck_program program, int camera, int frames)
{
    ck_tensor tensors[TENSORS];
    allocate(program, tensors);
    uint8_t *pixels = ck_tensor_data(ck, &tensors[FRAME]);

    /* The first run sends the program again, in this process, so it gets no deadline. */
    capture(pixels, camera);
    must(ck_run(ck, program, tensors, TENSORS, &error));
    int class = best_class(&tensors[SCORES]), classified = 0;
    printf("camera %2d is on\n", camera);

    int64_t due = (now_us() / period_us + 1) * period_us; /* all in step, for full batches */
    for (int frame = 0; frame < frames; frame++, due += period_us) {
        sleep_until(due);
        capture(pixels, camera);
        if (classify_by(due + period_us, program, tensors)) {
            class = best_class(&tensors[SCORES]);
            classified++;
        }
    }
    printf("camera %2d saw class %d: %d frames classified, %d dropped\n", camera, class, classified,
           frames - classified);
}

int main(int argc, char **argv)
{
    char *rest = "";
    const long seconds = argc == 3 ? strtol(argv[2], &rest, 10) : 5;
    if (argc < 2 || argc > 3 || *rest || seconds < 1 || seconds > 86400)
        errx(2, "usage: cameras MODEL.onnx [SECONDS, from 1 to 86400]");
    setvbuf(stdout, NULL, _IOLBF, 0);
    must(ck_connect(NULL, &ck, &error));
    const ck_program program = build(argv[1]);

    for (int camera = 0; camera < CAMERAS; camera++) {
        const pid_t pid = fork();
        if (pid < 0)
            err(1, "fork");
        if (pid == 0) { /* the child connects by itself, and shares the parent's weights */
            be_camera(program, camera, (int)seconds * FRAMES_PER_SECOND);
            ck_disconnect(ck);
            return 0;
        }
    }
    bool failed = false;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    ck_disconnect(ck);
    return failed;
}
