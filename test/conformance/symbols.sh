#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# symbols.sh LIBRARY HEADER-DIR: the shared library exports, with a version, exactly
# the functions that the public headers declare.
set -euo pipefail

library=$1
headers=$2

declared=$(grep -hoP '^(?!typedef)[a-z].*\b\Kweft_\w+(?=\()' "$headers"/*.h | sed 's/$/@@WEFT/' | sort -u)
exported=$(nm --dynamic --defined-only "$library" |
	awk '$2 != "A" { sub(/_[0-9.]+$/, "", $3); print $3 }' | sort -u)
diff --label declared --label exported -u <(echo "$declared") <(echo "$exported")
