/* SPDX-License-Identifier: BSD-3-Clause */

/* The files that an EAL leaves behind when its process ends. */
#ifndef APPS_LEFTOVERS_H
#define APPS_LEFTOVERS_H

#include <stdbool.h>

/* Unlink this process's hugepage and runtime files. Its memory stays mapped. */
void leftovers_remove(bool keep_hugepages);

#endif
