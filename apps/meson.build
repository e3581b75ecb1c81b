# SPDX-License-Identifier: BSD-3-Clause

subdir('weft-perf')
