# SPDX-License-Identifier: BSD-3-Clause

rig_sources = files('rig.c')
rig_include = include_directories('.')
