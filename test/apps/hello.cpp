/* SPDX-License-Identifier: BSD-3-Clause */

/* The first example, and with it weft.h, must also be valid C++. */
#include "../../examples/hello.c" /* NOLINT(bugprone-suspicious-include) */
