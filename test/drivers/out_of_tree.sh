#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause

# Install Weft into a scratch directory, build the example driver against that
# alone, and run its own tests and the conformance suite on the result.
# Usage: out_of_tree.sh BUILD_DIR EXAMPLE_DIR DRIVER_TESTS CONFORMANCE
set -euo pipefail

build=$1
example=$2
driver_tests=$3
conformance=$4

if ! command -v make >/dev/null; then
	echo "skipped: make is not installed"
	exit 77
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

meson install -C "$build" --quiet --destdir "$scratch/root"
description=$(find "$scratch/root" -name libweft.pc)
sed -i "s|^prefix=|&$scratch/root|" "$(dirname "$description")"/*.pc

cp -r "$example" "$scratch/driver"
PKG_CONFIG_PATH=$(dirname "$description")${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH} \
	make -B -s -C "$scratch/driver" CFLAGS="-O2 -Wall -Wextra -Werror"

plugin=$scratch/driver/weft_unix.so
WEFT_TEST_PLUGIN=$plugin "$driver_tests" plugin.the_example
# No other test runs meanwhile, so those that sit out timeouts are left to the test "plug-in".
"$conformance" --client-device "$plugin" --client-address localhost:0 \
	--server-device "$plugin" --server-address localhost:0 \
	connect. data. messages. rma. tags. promise1 promise2 promise4 promise5 ^2_s_late
