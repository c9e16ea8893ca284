/* Folders that an operator names. */
#pragma once

#include <ckclient.h>

/* Opens a folder for reading. It creates it and its parents if need be, durably. */
ck_status path_open_folder(const char *path, int *out, ck_error *err);
