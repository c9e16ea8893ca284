/* The activations of GEMMs and convolutions. */
#pragma once

#include <ckclient.h>

void activation_apply(ck_activation activation, double *y, int64_t count);
