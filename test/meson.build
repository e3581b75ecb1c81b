# SPDX-License-Identifier: BSD-3-Clause
subdir('apps')
subdir('sim')
subdir('unit')
subdir('fuzz')
