#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause

# Install Weft into a scratch directory, build the example driver against that
# alone, and run a test program on the result.
# Usage: out_of_tree.sh BUILD_DIR EXAMPLE_DIR COMMAND...
set -euo pipefail

build=$1
example=$2
shift 2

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

WEFT_TEST_PLUGIN=$scratch/driver/weft_unix.so "$@"
