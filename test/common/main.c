/* SPDX-License-Identifier: BSD-3-Clause */

/* The entry point of a program that is only tests. */
#include "harness.h"

int main(int argc, char **argv)
{
	return harness_main(argc, argv);
}
