/* Things that a client does, each with its result checked. They stop at the first failure, and
 * leave what they have made to the client. */
#pragma once

#include <ckclient.h>

typedef ck_status errand(ck_client *client, ck_error *err);

errand errand_single_ops, errand_network, errand_publishing, errand_onnx, errand_questions,
    errand_explaining;
